"""What `pyiqa.create_metric("iqagl")` returns."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from pyiqa.losses.loss_util import weight_reduce_loss
from pyiqa.models.inference_model import InferenceModel
from torch import Tensor

from iqagl_plugin.data.images import ImageSource
from iqagl_plugin.errors import ImageError
from iqagl_plugin.metric.metric import Metric, Prepared


class IqaglInference(InferenceModel):
    """pyiqa's interface and conventions, with our reader, checks and weights format."""

    net: Metric

    def __init__(self, metric_name: str, *arguments: Any, **options: Any) -> None:
        super().__init__(metric_name, *arguments, **options)
        self.net.options = replace(self.net.options, check_input_range=self.check_input_range)
        self.requires_grad_(False)

    def forward(self, target: ImageSource, ref: ImageSource | Prepared | None = None) -> Tensor:
        """The (B, 1) scores; with `as_loss`, their mean, which is still higher for better."""
        if ref is None:
            raise ImageError("iqagl needs a reference: call metric(distorted, reference)")
        with torch.set_grad_enabled(self.as_loss and torch.is_grad_enabled()):
            scores: Tensor = self.net(target, ref)
        if self.as_loss:
            scores = weight_reduce_loss(scores, self.loss_weight, self.loss_reduction)
        return scores

    def prepare(self, reference: ImageSource) -> Prepared:
        """Encode a reference once, to pass as `ref` many times."""
        with torch.no_grad():
            return self.net.prepare(reference)

    def load_weights(self, weights_path: str | Path, weight_keys: object = None) -> None:
        """Switch to another weights file. Unlike pyiqa's method, this unpickles nothing."""
        options = replace(self.net.options, pretrained_model_path=Path(weights_path), network={})
        self.net = Metric(**vars(options)).to(self.net.network.device)

"""The metric: any two images in, a checked score out."""

import json
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from iqagl_plugin.data.images import ImageSource, check_range, read_image
from iqagl_plugin.errors import ImageError
from iqagl_plugin.metric.options import MetricOptions
from iqagl_plugin.model.config import PATCH, configure
from iqagl_plugin.model.deformable import Backend, choose_backend
from iqagl_plugin.model.network import Encoding, Network
from iqagl_plugin.model.pixels import luma
from iqagl_plugin.model.pooling import Assessment
from iqagl_plugin.options import parse
from iqagl_plugin.weights import file


@dataclass(frozen=True)
class Prepared:
    """One reference, encoded by `Metric.prepare` for that metric's use."""

    encoding: Encoding
    network: Network


class Metric(nn.Module):
    """IQA-GL. Scores run from 0 to 1, and higher is better. Options are `MetricOptions`' fields.

    Its weights are frozen. A gradient flows to images that require one.
    """

    def __init__(self, **options: Any) -> None:
        super().__init__()
        self.options = parse(MetricOptions, options, "iqagl")
        self.weights: file.Weights | None = None
        if self.options.trained:
            self.weights = file.load(self.options.pretrained_model_path or file.SHIPPED)
            self.network = self.weights.build(self.options)
        else:
            self.network = Network(configure(**self.options.network), self.options)
        self.requires_grad_(False).eval()

    def forward(self, distorted: ImageSource, reference: ImageSource | Prepared) -> Tensor:
        """Return the (B, 1) scores."""
        return self.assess(distorted, reference).score

    def assess(self, distorted: ImageSource, reference: ImageSource | Prepared) -> Assessment:
        """Return the scores with their patch maps."""
        images = self.read(distorted, "distorted image")
        if isinstance(reference, Prepared):
            if reference.network is not self.network:
                raise ImageError("this reference was prepared by another metric object")
            self._check_sizes(images, reference.encoding.size)
        else:
            reference = self.read(reference, "reference")
            self._check_sizes(images, (reference.shape[2], reference.shape[3]))
            if len(images) != len(reference):
                raise ImageError(
                    f"the batches differ: {len(images)} distorted images and {len(reference)} "
                    "references. For one reference against many, pass metric.prepare(reference)"
                )
        step, parts = self.batch_size(images.shape[2] * images.shape[3]), []
        with torch.autocast(self.network.device.type, enabled=False):
            for start in range(0, len(images), step):
                if isinstance(reference, Prepared):
                    encoding = reference.encoding
                else:
                    encoding = self.network.encode(reference[start : start + step])
                parts.append(self.network.assess(images[start : start + step], encoding))
        return Assessment(*(torch.cat(values) for values in zip(*parts, strict=True)))

    def prepare(self, reference: ImageSource) -> Prepared:
        """Encode one reference, to score many images against it at about half the cost."""
        image = self.read(reference, "reference")
        if len(image) != 1:
            raise ImageError(f"prepare takes one reference, not a batch of {len(image)}")
        with torch.autocast(self.network.device.type, enabled=False):
            # The copy keeps later changes to the caller's tensor out of the encoding.
            return Prepared(self.network.encode(image.clone()), self.network)

    def read(self, source: ImageSource, role: str) -> Tensor:
        """An image as the network sees it: checked, cropped and on the network's device."""
        image = read_image(source)
        if self.options.channel_order == "bgr" and isinstance(source, np.ndarray):
            image = image.flip(1)
        border, (batch, _, height, width) = self.options.crop_border, image.shape
        if batch == 0:
            raise ImageError(f"the {role} is an empty batch")
        if min(height, width) < PATCH + 2 * border:
            cropped = f" after {border} are cropped from each border" if border else ""
            raise ImageError(
                f"the {role} is {width}×{height}, and {PATCH}×{PATCH} pixels are needed{cropped}"
            )
        if self.options.check_input_range:
            check_range(image, f"the {role}")
        image = image[..., border : height - border, border : width - border]
        if self.options.test_y_channel:
            image = luma(image).expand(-1, 3, -1, -1)
        return image.to(self.network.device)

    def batch_size(self, pixels: int) -> int:
        """How many images of this many pixels are best run at once."""
        return self.options.batch_on(self.network.device, pixels)

    @property
    def backend(self) -> Backend:
        """The back end that the deformable convolution uses on the present device."""
        return choose_backend(self.options.backend, self.network.device)

    @property
    def record(self) -> dict[str, Any]:
        """All that decides a score besides the images, to be stored with results."""
        weights = self.weights
        return {
            "weights_version": weights.provenance.version if weights else "untrained",
            "weights_sha256": weights.sha256 if weights else None,
            "precision": self.options.precision,
            "crop_border": self.options.crop_border,
            "test_y_channel": self.options.test_y_channel,
        }

    @property
    def identity(self) -> str:
        """Equal for two metrics only if they give the same scores."""
        return json.dumps([self.record, asdict(self.network.config)])

    def _check_sizes(self, distorted: Tensor, size: tuple[int, int]) -> None:
        if distorted.shape[2:] != size:
            grown = 2 * self.options.crop_border
            found, wanted = (f"{w + grown}×{h + grown}" for h, w in (distorted.shape[2:], size))
            raise ImageError(
                f"the sizes differ: the distorted image is {found} and the reference {wanted}"
            )

"""pyiqa's other metrics, as the scorer takes them."""

import hashlib
import json
from typing import Any

import pyiqa
import torch
from torch import Tensor

# The rated sets on which peers' default weights were trained, by their papers or their names.
TRAINED_ON = {
    "topiq_fr": "kadid10k",
    "wadiqam_fr": "kadid10k",
    "maniqa-kadid": "kadid10k",
    "arniqa-kadid": "kadid10k",
    "arniqa-csiq": "csiq",
    "arniqa-live": "live",
    "arniqa-tid": "tid2013",
    "dists": "kadid10k",
    "ahiq": "pipal",
    "topiq_fr-pipal": "pipal",
    "maniqa-pipal": "pipal",
}


def names() -> list[str]:
    """Every metric that pyiqa knows, ours included."""
    return list(pyiqa.list_models())


class Peer:
    """A full-reference or no-reference metric. It is given pixels from our reader."""

    def __init__(self, name: str, device: torch.device, **options: Any) -> None:
        self.metric = pyiqa.create_metric(name, device=device, **options)
        self.lower_better: bool = self.metric.lower_better
        weights = hashlib.sha256()
        for tensor in self.metric.state_dict().values():
            weights.update(tensor.cpu().contiguous().flatten().view(torch.uint8).numpy())
        parts = [name, options, pyiqa.__version__, weights.hexdigest()]
        self.identity = json.dumps(parts, sort_keys=True, default=str)

    def prepare(self, reference: Tensor) -> Tensor:
        """pyiqa's metrics keep nothing of a reference."""
        return reference.contiguous()

    def batch_size(self, pixels: int) -> int:
        """One: some of pyiqa's metrics score a batch differently from its images."""
        return 1

    def __call__(self, distorted: Tensor, prepared: Tensor) -> Tensor:
        """One score for each image. The copies guard against a metric that writes to its input."""
        scores = [
            self.metric(image.clone(memory_format=torch.contiguous_format), prepared.clone())
            for image in distorted.split(1)
        ]
        return torch.cat([score.reshape(1) for score in scores])

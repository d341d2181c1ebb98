"""Scoring the validation pairs with a network in training: whole, as users will score theirs."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import batched

import torch
from torch import Tensor

from iqagl_plugin import parallel
from iqagl_plugin.data.pairs import Pair
from iqagl_plugin.errors import ImageError
from iqagl_plugin.evaluation.scorer import score_pairs
from iqagl_plugin.model.network import Encoding, Network
from iqagl_plugin.model.runtime import Runtime
from iqagl_plugin.training.cache import EvidenceCache, Sample
from iqagl_plugin.training.learner import predict


@torch.no_grad()
def score_cached(cache: EvidenceCache, samples: Sequence[Sample]) -> list[float]:
    """From the frozen views' stored evidence. Processes share the work."""
    scores = []
    for batch in batched(parallel.share(samples), 16, strict=False):
        scores += predict(cache.network.head, [cache.read(sample) for sample in batch]).tolist()
    return parallel.gather(scores)


def score_files(network: Network, runtime: Runtime, pairs: Sequence[Pair]) -> list[float]:
    """From the images. A pair that cannot be scored is an error."""
    (outcomes,) = score_pairs(pairs, {"network": _Judge(network, runtime)}).values()
    if errors := [outcome.error for outcome in outcomes if outcome.error]:
        raise ImageError(f"{len(errors)} validation pairs cannot be scored. The first: {errors[0]}")
    return [outcome.score for outcome in outcomes]


@dataclass(frozen=True)
class _Judge:
    network: Network
    runtime: Runtime
    identity = ""  # Its weights change at every step, so its scores are never stored.

    def prepare(self, reference: Tensor) -> Encoding:
        return self.network.encode(reference.to(self.network.device))

    def batch_size(self, pixels: int) -> int:
        return self.runtime.batch_on(self.network.device, pixels)

    def __call__(self, distorted: Tensor, prepared: Encoding) -> Tensor:
        return self.network.assess(distorted.to(self.network.device), prepared).score

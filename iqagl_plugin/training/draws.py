"""The training pairs as a torch dataset whose every draw follows from the seed and the epoch."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch.utils.data import Dataset

from iqagl_plugin.data.images import read_image
from iqagl_plugin.data.pairs import Pair
from iqagl_plugin.errors import ImageError


class Draws(Dataset[dict[str, Any]]):
    """Items hold a pair's index and, with a `crop`, the same random crop of both its images.

    No draw depends on workers, processes or earlier draws, so a resumed or distributed run sees
    what a plain one does. The length is rounded up to whole batches by repeating pairs.
    """

    def __init__(self, pairs: Sequence[Pair], crop: int | None, batch: int) -> None:
        self.pairs, self.crop = pairs, crop
        self.steps = -(-len(pairs) // batch)
        self.length = self.steps * batch
        self.begin(0, 0)

    def begin(self, seed: int, epoch: int) -> None:
        """Choose the draws of the next pass."""
        self.seed, self.epoch = seed, epoch
        self.order = np.random.default_rng([seed, epoch]).permutation(len(self.pairs))

    def __len__(self) -> int:
        return self.length

    def __getitem__(self, position: int) -> dict[str, Any]:
        index = int(self.order[position % len(self.pairs)])
        if self.crop is None:
            return {"index": index}
        pair = self.pairs[index]
        distorted, reference = read_image(pair.distorted), read_image(pair.reference)
        if distorted.shape != reference.shape or min(reference.shape[2:]) < self.crop:
            raise ImageError(
                f"{pair.distorted} and {pair.reference} must have one size, with room for a crop "
                f"of {self.crop}"
            )
        rng = np.random.default_rng([self.seed, self.epoch, position])
        top, left = rng.integers(0, np.subtract(reference.shape[2:], self.crop), endpoint=True)
        window = np.s_[..., top : top + self.crop, left : left + self.crop]
        both = torch.cat([distorted[window], reference[window]])
        both = both.flip(3) if rng.random() < 0.5 else both
        return {"index": index, "distorted": both[0], "reference": both[1]}

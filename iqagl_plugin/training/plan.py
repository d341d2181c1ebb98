"""Which pairs a run trains, validates and tests on, and what scores their ratings stand for."""

import random
from dataclasses import dataclass
from pathlib import Path

from iqagl_plugin.data.datasets import Fetch, RatedSet, load_set
from iqagl_plugin.data.pairs import Pair, Split
from iqagl_plugin.data.splits import reference_hashes, split_pairs
from iqagl_plugin.errors import ConfigError, TableError
from iqagl_plugin.options import refuse_unknown
from iqagl_plugin.training.settings import DataSettings


@dataclass(frozen=True)
class Scale:
    """The line on which the rating `worst` is the score 0, and `best` the score 1."""

    worst: float
    best: float

    @classmethod
    def of(cls, rated: RatedSet, pristine: float | None = None) -> Scale:
        """From a set's declared range and direction."""
        if rated.range is None:
            raise ConfigError(f"{rated.name} must declare its ratings' range, as in range: [1, 5]")
        worst, best = reversed(rated.range) if rated.lower_better else rated.range
        if pristine is not None and not 0 < (pristine - worst) / (best - worst) <= 1:
            raise ConfigError(f"pristine must be within the range {list(rated.range)}")
        return cls(worst, best if pristine is None else pristine)

    def score(self, rating: float) -> float:
        """The score that a rating stands for."""
        return (rating - self.worst) / (self.best - self.worst)

    def rating(self, score: float) -> float:
        """The rating that a score predicts."""
        return self.worst + score * (self.best - self.worst)


@dataclass(frozen=True)
class Plan:
    """A set, divided."""

    rated: RatedSet
    scale: Scale
    parts: dict[Split, list[Pair]]
    hashes: dict[Path, str]
    """Each reference's pixel hash."""

    def references(self, side: Split) -> dict[str, Path]:
        """One file for each picture on a side, by pixel hash, in the hashes' order."""
        return dict(sorted((self.hashes[p.reference], p.reference) for p in self.parts[side]))


def make_plan(settings: DataSettings, fetch: Fetch | None = None) -> Plan:
    """Load, check and split the set."""
    rated = load_set(settings, fetch)
    scale = Scale.of(rated, settings.pristine)
    kinds = {pair.distortion for pair in rated.pairs if pair.distortion}
    refuse_unknown(settings.leave_out + settings.only, kinds, f"{rated.name}'s distortion types")
    hashes = reference_hashes(rated.pairs)
    parts = split_pairs(rated.pairs, hashes, settings.split)
    for side, part in parts.items():
        unwanted = () if side == "test" else settings.leave_out
        kept = [p for p in part if p.distortion not in unwanted]
        kept = [p for p in kept if p.distortion in settings.only or not settings.only]
        if not kept:
            raise TableError(f"leave_out and only leave no pairs in {side}")
        limit = min(getattr(settings.limit, side) or len(kept), len(kept))
        drawn = random.Random(settings.split.seed).sample(range(len(kept)), limit)
        parts[side] = [kept[index] for index in sorted(drawn)]
    return Plan(rated, scale, parts, hashes)

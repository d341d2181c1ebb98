"""Splitting pairs by their references' pixels, so that no picture is on two sides."""

import random
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, get_args

from iqagl_plugin.data import kadid
from iqagl_plugin.data.images import pixel_hash
from iqagl_plugin.data.pairs import Pair, Split
from iqagl_plugin.errors import ConfigError, TableError


@dataclass(frozen=True)
class SplitConfig:
    """How references are divided. A table's own `split` column overrides all of it."""

    by: Literal["seed", "number"] = "seed"
    """At random, or by KADID-10k's reference numbers as for the shipped weights."""
    seed: int = 0
    val: float = 0.2
    test: float = 0.2
    folds: int | None = None
    """Grouped k-fold: `fold` is tested, the next validates, and the others are trained on."""
    fold: int = 0

    def __post_init__(self) -> None:
        if not (self.val > 0 and self.test > 0 and self.val + self.test < 1):
            raise ConfigError("val and test must be shares above 0 that add up to less than 1")
        if self.folds is not None and not (self.folds >= 3 and 0 <= self.fold < self.folds):
            raise ConfigError("folds must be 3 or more, and fold from 0 to folds - 1")


def reference_hashes(pairs: Iterable[Pair]) -> dict[Path, str]:
    """The pixel hash of each reference."""
    return {path: pixel_hash(path) for path in dict.fromkeys(pair.reference for pair in pairs)}


def split_pairs(
    pairs: Sequence[Pair], hashes: dict[Path, str], config: SplitConfig
) -> dict[Split, list[Pair]]:
    """Divide `pairs`. A split that puts one picture on two sides, under any name, is refused."""
    if pairs[0].split:
        sides = [pair.split or "train" for pair in pairs]
    elif config.by == "number":
        sides = [kadid.split_of(pair.reference) for pair in pairs]
    else:
        drawn = _draw(sorted(set(hashes.values())), config)
        sides = [drawn[hashes[pair.reference]] for pair in pairs]
    parts: dict[Split, list[Pair]] = {side: [] for side in get_args(Split)}
    places: dict[str, dict[Split, Path]] = defaultdict(dict)
    for pair, side in zip(pairs, sides, strict=True):
        parts[side].append(pair)
        places[hashes[pair.reference]][side] = pair.reference
    if leaks := [place for place in places.values() if len(place) > 1]:
        lines = (", ".join(f"{path} in {side}" for side, path in leak.items()) for leak in leaks)
        raise TableError("the split leaks; keep each reference on one side:\n" + "\n".join(lines))
    if empty := [side for side, part in parts.items() if not part]:
        raise TableError(f"the split has no pairs in {' or '.join(empty)}")
    return parts


def _draw(references: list[str], config: SplitConfig) -> dict[str, Split]:
    count = len(references)
    if count < (config.folds or 3):
        raise TableError(f"the split needs {config.folds or 3} different references, not {count}")
    random.Random(config.seed).shuffle(references)
    if config.folds:
        test = references[config.fold :: config.folds]
        val = references[(config.fold + 1) % config.folds :: config.folds]
    else:
        tested, validated = (max(1, round(share * count)) for share in (config.test, config.val))
        test, val = references[:tested], references[tested : tested + validated]
    sides: dict[str, Split] = dict.fromkeys(references, "train")
    sides.update(dict.fromkeys(val, "val"))
    sides.update(dict.fromkeys(test, "test"))
    return sides

"""Model-labelled pairs, made from the training references, for what a rated set does not cover.

No person rated them. Most are labelled by classical metrics, and the rest by two rules.
"""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.random import Generator
from scipy import optimize

from iqagl_plugin import parallel
from iqagl_plugin.data import ladders, scenes
from iqagl_plugin.data.distortions import Pixels, from_tensor, png_bytes
from iqagl_plugin.data.images import read_image
from iqagl_plugin.data.pairs import Pair
from iqagl_plugin.errors import TrainingError
from iqagl_plugin.evaluation.scorer import Judge, score_pairs
from iqagl_plugin.evaluation.statistics import Values
from iqagl_plugin.files import file_hash, write_atomically
from iqagl_plugin.training.plan import Plan

TEACHERS = {"fsim": 1.0, "vsi": 1.0, "gmsd": 0.0}
"""The classical metrics, each with its score for identical images."""

_SHIFT_COST = 0.9
"""A shift of one pixel multiplies a score by this."""

_KINDS = ("ladder",) * 14 + ("shifted pair",) * 3 + ("shifted",) * 2 + ("ruined",)
# Classical metrics are dependable on blur, compression and noise, so they are calibrated there.
_DEPENDABLE = ("blur", "jpeg", "noise")
_CALIBRATION_PAIRS, _SCENES = 300, 8


def make_pairs(plan: Plan, count: int, cache: Path, teachers: Mapping[str, Judge]) -> list[Pair]:
    """Make `count` pairs, rated on the plan's scale. Files and labels are kept in `cache`."""
    folder = cache / "synthetic"
    folder.mkdir(parents=True, exist_ok=True)
    references = [*plan.references("train").values(), *_scenes(folder)]
    pairs = []
    with parallel.progress("synthesising", count) as bar:
        for pair in parallel.ahead(lambda i: _make(i, plan, references, folder), range(count)):
            pairs.append(pair)
            bar.update()
    unlabelled = [pair for pair in pairs if pair.rating is None]
    labels = iter(_consensus(unlabelled, plan, teachers, cache / "scores").tolist())
    return [
        replace(
            pair, rating=plan.scale.rating(next(labels) if pair.rating is None else pair.rating)
        )
        for pair in pairs
    ]


def _scenes(folder: Path) -> list[Path]:
    paths = [folder / f"scene-{number}.png" for number in range(_SCENES)]
    for number, path in enumerate(paths):
        if not path.exists():
            draw = scenes.screen if number % 4 else scenes.dead_leaves
            write_atomically(path, png_bytes(draw(384, 512, np.random.default_rng(number))))
    return paths


def _make(index: int, plan: Plan, references: Sequence[Path], folder: Path) -> Pair:
    """Pair number `index`, with its score, or None if the teachers are to give one."""
    rng, kind = np.random.default_rng(index), _KINDS[index % len(_KINDS)]
    reference = source = references[int(rng.integers(len(references)))]
    score = {"shifted": _SHIFT_COST, "ruined": 0.0}.get(kind)
    if kind == "shifted pair":
        rated = plan.parts["train"][rng.integers(len(plan.parts["train"]))]
        reference, source = rated.reference, rated.distorted
        score = _SHIFT_COST * plan.scale.score(rated.score)
    name = hashlib.sha256(f"{index} {file_hash(source)}".encode()).hexdigest()[:24]
    path = folder / f"{name}.png"
    if not path.exists():
        write_atomically(path, png_bytes(_distort(kind, from_tensor(read_image(source)), rng)))
    return Pair(reference, path, score, kind)


def _distort(kind: str, image: Pixels, rng: Generator) -> Pixels:
    if kind == "ladder":
        distort, strengths = list(ladders.LADDERS.values())[rng.integers(len(ladders.LADDERS))]
        strength = np.interp(rng.uniform(0, len(strengths) - 1), range(len(strengths)), strengths)
        return distort(image, float(strength), rng)
    if kind == "ruined":
        unrelated = np.roll(image[::-1], image.shape[1] // 2, 1)
        flat = np.full_like(image, rng.uniform(0.2, 0.8))
        return (unrelated, flat, rng.random(image.shape), 1 - image)[rng.integers(4)]
    return ladders.shift(image, *((0, 1), (1, 0), (1, 1))[rng.integers(3)])


def _consensus(pairs: list[Pair], plan: Plan, teachers: Mapping[str, Judge], store: Path) -> Values:
    """The teachers' mean, after each has been put on the ratings' scale by exp(−a · distanceᵖ)."""
    rated = plan.parts["train"]
    rated = [p for p in rated if any(w in (p.distortion or "") for w in _DEPENDABLE)] or rated
    drawn = np.random.default_rng(0).permutation(len(rated))[:_CALIBRATION_PAIRS]
    rated = [rated[index] for index in drawn]
    targets = [plan.scale.score(pair.score) for pair in rated]
    opinions = []
    for name, outcomes in score_pairs(rated + pairs, teachers, store).items():
        distances = np.abs([outcome.score - TEACHERS[name] for outcome in outcomes])
        if not np.isfinite(distances).all():
            error = next((outcome.error for outcome in outcomes if outcome.error), "it gave NaN")
            raise TrainingError(f"{name} cannot label the synthetic pairs: {error}")
        distances /= distances[: len(rated)].mean()
        fit, _ = optimize.curve_fit(_decay, distances[: len(rated)], targets, bounds=(0.01, 10))
        opinions.append(_decay(distances[len(rated) :], *fit))
    return np.asarray(np.mean(opinions, 0))


def _decay(distance: Values, rate: float, power: float) -> Values:
    return np.exp(-rate * distance**power)

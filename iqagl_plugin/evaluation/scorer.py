"""The one scorer: a score or an error for each pair and metric."""

import math
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import groupby, islice
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import torch
from torch import Tensor

from iqagl_plugin import parallel
from iqagl_plugin.data.images import read_image
from iqagl_plugin.data.pairs import Pair
from iqagl_plugin.errors import ImageError
from iqagl_plugin.evaluation.store import ScoreStore, score_key
from iqagl_plugin.files import file_hash


class Judge(Protocol):
    """What the scorer needs of a metric."""

    @property
    def identity(self) -> str:
        """Equal for two metrics only if they give the same scores."""

    def prepare(self, reference: Tensor) -> Any:
        """Do the work that depends on the reference alone."""

    def batch_size(self, pixels: int) -> int:
        """How many images of this many pixels to pass at once."""

    def __call__(self, distorted: Tensor, prepared: Any) -> Tensor:
        """One score for each image."""


class Outcome(NamedTuple):
    """A score and the time that it took, or NaN and the reason."""

    score: float = math.nan
    seconds: float = math.nan
    error: str | None = None


class _Job(NamedTuple):
    position: int
    pair: Pair
    keys: dict[str, str | None]
    """For each metric still to run, its key in the store."""


_Loaded = Tensor | ImageError


def score_pairs(
    pairs: Sequence[Pair],
    judges: Mapping[str, Judge],
    store: Path | None = None,
    wanted: Callable[[str, Pair], bool] = lambda name, pair: True,
    multiple: int = 1,
) -> dict[str, list[Outcome]]:
    """Score every pair that is `wanted` of each metric, in the order given.

    Each file is decoded once for all metrics, and each reference is prepared once.
    Scores go into the folder `store` as they come, and are taken from it if they are there.
    Under `torchrun` the pairs are shared out, and every process returns all results.
    References are cropped at the bottom and right to a `multiple` of pixels.
    """
    ordered = sorted(enumerate(pairs), key=lambda item: item[1].reference)
    mine = parallel.share(ordered)
    stored = ScoreStore(store) if store else None
    hashes = _hashes([pair for _, pair in mine]) if stored else {}
    identities = {name: f"{judge.identity} {multiple}" for name, judge in judges.items()}
    done: list[tuple[str, int, Outcome]] = []
    jobs = []
    for position, pair in mine:
        keys: dict[str, str | None] = {}
        for name in (name for name in judges if wanted(name, pair)):
            key = None
            if pair.reference in hashes and pair.distorted in hashes:
                key = score_key(identities[name], hashes[pair.reference], hashes[pair.distorted])
            if stored and key and key in stored.known:
                done.append((name, position, Outcome(*stored.known[key])))
            else:
                keys[name] = key
        if keys:
            jobs.append(_Job(position, pair, keys))
    with parallel.progress("scoring", sum(len(job.keys) for job in jobs), "score") as bar:
        for name, job, outcome in _run(jobs, judges, multiple):
            done.append((name, job.position, outcome))
            if stored and (key := job.keys[name]) and outcome.error is None:
                stored.add(key, outcome.score, outcome.seconds)
            bar.update()
    results = {name: [Outcome(error="not asked for")] * len(pairs) for name in judges}
    for name, position, outcome in parallel.gather(done):
        results[name][position] = outcome
    return results


def _hashes(pairs: list[Pair]) -> dict[Path, str]:
    hashes = {}
    for path in {path for pair in pairs for path in (pair.reference, pair.distorted)}:
        with suppress(OSError):  # The reader reports it, in this pair's outcome.
            hashes[path] = file_hash(path)
    return hashes


def _load(path: Path) -> _Loaded:
    try:
        return read_image(path)
    except ImageError as error:
        return error


def _run(
    jobs: list[_Job], judges: Mapping[str, Judge], multiple: int
) -> Iterator[tuple[str, _Job, Outcome]]:
    groups = [(path, list(group)) for path, group in groupby(jobs, lambda job: job.pair.reference)]
    files = [file for path, group in groups for file in (path, *(j.pair.distorted for j in group))]
    images = parallel.in_bursts(_load, files)
    for _, group in groups:
        reference, step = next(images), 1
        if isinstance(reference, Tensor):
            height, width = (side - side % multiple for side in reference.shape[2:])
            reference = reference[..., :height, :width]
            step = max(judge.batch_size(max(height * width, 1)) for judge in judges.values())
        prepared: dict[str, Any] = {}
        for start in range(0, len(group), step):
            chunk, usable = group[start : start + step], []
            for job, image in zip(chunk, islice(images, len(chunk)), strict=True):
                if problem := _problem(job.pair, image, reference):
                    yield from ((name, job, Outcome(error=problem)) for name in job.keys)
                else:
                    usable.append((job, image))
            for name, judge in judges.items():
                todo = [(job, image) for job, image in usable if name in job.keys]
                for job, outcome in _score(name, judge, todo, reference, prepared):
                    yield name, job, outcome


def _problem(pair: Pair, distorted: _Loaded, reference: _Loaded) -> str | None:
    if isinstance(distorted, ImageError):
        return str(distorted)
    if isinstance(reference, ImageError):
        return str(reference)
    if distorted.shape != reference.shape:
        sizes = [f"{image.shape[3]}×{image.shape[2]}" for image in (distorted, reference)]
        return f"the sizes differ: {pair.distorted} is {sizes[0]} and {pair.reference} {sizes[1]}"
    return None


def _score(
    name: str, judge: Judge, todo: list[tuple[_Job, Any]], reference: Any, prepared: dict[str, Any]
) -> list[tuple[_Job, Outcome]]:
    if not todo:
        return []
    jobs, images = zip(*todo, strict=True)
    start = time.perf_counter()
    try:
        with torch.no_grad():
            if name not in prepared:
                prepared[name] = judge.prepare(reference)
            batch = torch.cat(images) if len(images) > 1 else images[0]
            scores = judge(batch, prepared[name]).reshape(len(jobs)).tolist()
    except Exception as error:  # One metric's failure on one image must not end a long run.
        cause = error if isinstance(error, ImageError) else repr(error)
        return [(job, Outcome(error=f"{job.pair.distorted}: {cause}")) for job in jobs]
    seconds = (time.perf_counter() - start) / len(jobs)
    return [(job, Outcome(score, seconds)) for job, score in zip(jobs, scores, strict=True)]

"""How far SRCC would move with other references. Pairs of one reference are not independent."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from numpy.typing import NDArray
from scipy import stats

from iqagl_plugin.evaluation.statistics import Values

LEAST_REFERENCES = 8
CONFIDENCE = 0.95


@dataclass(frozen=True)
class Uncertainty:
    """Each metric's interval of SRCC, and for each two the Holm-corrected p-value of a tie."""

    intervals: dict[str, tuple[float, float]]
    p_values: dict[tuple[str, str], float]


def bootstrap(
    scores: Mapping[str, Values],
    ratings: Values,
    references: Sequence[str],
    resamples: int = 2000,
    seed: int = 0,
) -> Uncertainty | None:
    """Resample whole references, the same ones for every metric. None if there are too few.

    Percentile intervals are too narrow for the few dozen references of a rated set. So the
    bootstrap gives the standard error of atanh(SRCC), and Student's t the interval and the test.
    """
    _, owner = np.unique(references, return_inverse=True)
    count = len(set(references))
    if count < LEAST_REFERENCES or not scores:
        return None
    drawn = np.random.default_rng(seed).multinomial(count, np.full(count, 1 / count), resamples)
    draws = np.vstack([np.ones(count), drawn])  # The first row is the sample itself.
    parts = [_spearman(scores, ratings, block[:, owner]) for block in _blocks(draws, len(owner))]
    z = dict(zip(scores, np.arctanh(np.hstack(parts).clip(-1 + 1e-9, 1 - 1e-9)), strict=True))
    student = stats.t(count - 1)

    def error(values: Values) -> float:
        return max(float(np.nanstd(values[1:])) * (count / (count - 1)) ** 0.5, 1e-12)

    intervals = {}
    for name, values in z.items():
        low, high = np.tanh(values[0] + np.array(student.interval(CONFIDENCE)) * error(values))
        intervals[name] = float(low), float(high)
    duels = list(combinations(z, 2))
    raw = [2 * student.sf(abs(z[a][0] - z[b][0]) / error(z[a] - z[b])) for a, b in duels]
    p_values = {}
    for (a, b), p in zip(duels, _holm(np.array(raw)), strict=True):
        p_values[a, b] = p_values[b, a] = float(p)
    return Uncertainty(intervals, p_values)


def _blocks(draws: Values, pairs: int) -> list[Values]:
    """Runs of draws, each small enough for the processor's cache."""
    step = max(1, 500_000 // pairs)
    return [draws[start : start + step] for start in range(0, len(draws), step)]


def _spearman(scores: Mapping[str, Values], ratings: Values, repeats: Values) -> Values:
    """(metrics, draws) of SRCC, where a draw holds each pair `repeats` times."""
    y = _centred_ranks(ratings, repeats)
    rows = []
    for values in scores.values():
        x = _centred_ranks(values, repeats)
        spread = np.sqrt((repeats * x * x).sum(1) * (repeats * y * y).sum(1))
        rows.append((repeats * x * y).sum(1) / np.where(spread > 0, spread, np.nan))
    return np.array(rows)


def _centred_ranks(values: Values, repeats: Values) -> Values:
    """Mid-ranks less their mean, by counting: one sort serves every draw."""
    _, level, sizes = np.unique(values, return_inverse=True, return_counts=True)
    tied = np.add.reduceat(repeats[:, np.argsort(level)], sizes.cumsum() - sizes, axis=1)
    below = tied.cumsum(1)
    return np.asarray((below - tied / 2 - below[:, -1:] / 2)[:, level])


def _holm(p_values: Values) -> NDArray[np.float64]:
    order = np.argsort(p_values)
    corrected = np.empty_like(p_values)
    corrected[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return np.minimum(corrected, 1)

"""Agreement between scores and ratings, both turned so that higher is better."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import optimize, special, stats

Values = NDArray[np.float64]


@dataclass(frozen=True)
class Logistic:
    """low + rise / (1 + exp(−slope · (x − middle))), with rise and slope positive."""

    low: float
    rise: float
    middle: float
    slope: float

    def __call__(self, scores: Values) -> Values:
        """The ratings that `scores` predict."""
        return np.asarray(self.low + self.rise * special.expit(self.slope * (scores - self.middle)))


@dataclass(frozen=True)
class Agreement:
    """Correlations keep their sign. A figure that does not exist is None, with the `problem`."""

    n: int
    srcc: float | None = None
    krcc: float | None = None
    plcc: float | None = None
    plcc_fitted: float | None = None
    rmse_fitted: float | None = None
    curve: Logistic | None = None
    problem: str | None = None


def agreement(scores: ArrayLike, ratings: ArrayLike, fit: bool = True) -> Agreement:
    """SRCC, KRCC, PLCC, and PLCC and RMSE after a rising logistic. No pair is ever left out."""
    x, y = np.asarray(scores, float), np.asarray(ratings, float)
    if failed := int((~np.isfinite(x)).sum()):
        return Agreement(len(x), problem=f"{failed} of {len(x)} scores are missing or not finite")
    if len(x) < 3:
        return Agreement(len(x), problem="fewer than 3 pairs")
    for name, values in (("score", x), ("rating", y)):
        if np.ptp(values) == 0:
            return Agreement(len(x), problem=f"every {name} is the same")
    tests = (stats.spearmanr, stats.kendalltau, stats.pearsonr)
    srcc, krcc, plcc = (float(test(x, y).statistic) for test in tests)
    if not fit:
        return Agreement(len(x), srcc, krcc, plcc)
    curve = _fit(x, y) if srcc > 0 and len(x) > 4 else None
    if curve is None:
        cause = "runs against the ratings" if srcc < 0 else "has no logistic fit"
        return Agreement(len(x), srcc, krcc, plcc, problem=f"it {cause}")
    fitted = curve(x)
    return Agreement(
        len(x), srcc, krcc, plcc, float(stats.pearsonr(fitted, y).statistic), rmse(fitted, y), curve
    )


def rmse(predictions: Values, ratings: Values) -> float:
    """The root of the mean squared error."""
    return float(np.sqrt(np.mean((predictions - ratings) ** 2)))


def _fit(x: Values, y: Values) -> Logistic | None:
    """Least squares in standard units. The bounds keep the curve rising, and the search finite."""
    u, v = stats.zscore(x), stats.zscore(y)
    result = optimize.least_squares(
        lambda parameters: Logistic(*parameters)(u) - v,
        [v.min(), np.ptp(v), np.median(u), 1],
        bounds=([-1e3, 1e-6, -1e2, 1e-3], [1e3, 2e3, 1e2, 1e3]),
        max_nfev=2000,
    )
    low, rise, middle, slope = map(float, result.x)
    centre, spread, level, scale = map(float, (x.mean(), x.std(), y.mean(), y.std()))
    curve = Logistic(level + low * scale, rise * scale, centre + middle * spread, slope / spread)
    return curve if result.success and np.ptp(curve(x)) > 1e-6 * scale else None

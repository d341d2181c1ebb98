import itertools

import numpy as np
import pytest
from scipy import optimize, stats

from iqagl_plugin.evaluation.bootstrap import _holm, _spearman, bootstrap
from iqagl_plugin.evaluation.statistics import agreement


def sample(rng, references, each=12):
    """Ratings, and two equally good metrics whose errors partly depend on the reference."""
    ratings = rng.normal(size=references * each)
    errors = rng.normal(0, 0.3, (2, references)).repeat(each, 1) + rng.normal(
        0, 0.3, (2, len(ratings))
    )
    return (
        dict(zip("ab", ratings + errors, strict=True)),
        ratings,
        np.arange(references).repeat(each),
    )


def test_figures_match_their_definitions():
    rng = np.random.default_rng(0)
    x = rng.uniform(20, 45, 60)
    y = 1 + 4 / (1 + np.exp(-(x - 30) / 3)) + rng.normal(0, 0.2, 60)
    found, gaps = agreement(x, y), x.argsort().argsort() - y.argsort().argsort()
    assert found.srcc == pytest.approx(1 - 6 * (gaps**2).sum() / (60 * (60**2 - 1)))
    signs = [
        np.sign((x[i] - x[j]) * (y[i] - y[j])) for i, j in itertools.combinations(range(60), 2)
    ]
    assert found.krcc == pytest.approx(np.mean(signs))
    assert found.plcc == pytest.approx(np.corrcoef(x, y)[0, 1])

    def logistic(x, a, b, c, d):
        return b + (a - b) / (1 + np.exp(-(x - c) / d))

    fitted = logistic(x, *optimize.curve_fit(logistic, x, y, [5, 1, 30, 3])[0])
    assert found.plcc_fitted == pytest.approx(np.corrcoef(fitted, y)[0, 1])
    assert found.rmse_fitted == pytest.approx(np.sqrt(np.mean((fitted - y) ** 2)))


def test_a_wrong_sign_a_constant_and_a_nan_are_shown():
    y = np.arange(9.0)
    backwards = agreement(-y, y)
    assert (backwards.srcc, backwards.plcc_fitted) == (pytest.approx(-1), None)
    assert "against" in backwards.problem
    assert agreement(0 * y, y).problem == "every score is the same"
    missing = agreement([np.nan, *y[1:]], y)
    assert missing.srcc is None and missing.problem.startswith("1 of 9")


def test_counting_repeats_gives_the_srcc_of_the_resample():
    rng = np.random.default_rng(0)
    (x, y), repeats = rng.integers(0, 9, (2, 50)).astype(float), rng.integers(0, 4, (3, 50))
    expected = [stats.spearmanr(x.repeat(row), y.repeat(row)).statistic for row in repeats]
    assert _spearman({"x": x}, y, repeats)[0] == pytest.approx(expected)


@pytest.mark.parametrize("references", [8, 16])
def test_intervals_cover_the_truth_and_ties_are_seldom_called_wins(references):
    rng = np.random.default_rng(0)
    scores, ratings, _ = sample(rng, 20_000)
    truth = stats.spearmanr(scores["a"], ratings).statistic
    trials = [bootstrap(*sample(rng, references), resamples=200) for _ in range(400)]
    assert (
        0.91 < np.mean([t.intervals["a"][0] < truth < t.intervals["a"][1] for t in trials]) < 0.99
    )
    assert np.mean([trial.p_values["a", "b"] < 0.05 for trial in trials]) < 0.08


def test_a_real_win_is_found_and_few_references_give_no_interval():
    rng = np.random.default_rng(0)
    scores, ratings, references = sample(rng, 16)
    scores |= {"poor": ratings + rng.normal(0, 2, len(ratings)), "copy": scores["a"]}
    p_values = bootstrap(scores, ratings, references).p_values
    assert p_values["a", "poor"] < 0.001 and p_values["a", "copy"] == 1
    assert bootstrap(*sample(rng, 7)) is None


def test_holms_correction():
    assert _holm(np.array([0.04, 0.01, 0.03])) == pytest.approx([0.06, 0.03, 0.06])

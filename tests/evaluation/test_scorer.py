import pytest
from support import noisy, save

from iqagl_plugin.data.pairs import Pair
from iqagl_plugin.data.tables import read_pairs
from iqagl_plugin.evaluation.scorer import score_pairs


class Counting:
    """Mean absolute error, with a count of its work."""

    def __init__(self, identity="mae", stop_after=None):
        self.identity, self.stop_after, self.prepared, self.scored = identity, stop_after, 0, 0

    def prepare(self, reference):
        self.prepared += 1
        return reference

    def batch_size(self, pixels):
        return 1

    def __call__(self, distorted, prepared):
        if self.scored == self.stop_after:
            raise KeyboardInterrupt
        self.scored += len(distorted)
        return (distorted - prepared).abs().mean((1, 2, 3))


@pytest.fixture
def pairs(tmp_path, photo):
    references = [save(tmp_path / f"r{n}.png", photo[n:]) for n in range(2)]
    return [
        Pair(references[n % 2], save(tmp_path / f"{n}.png", noisy(photo[n % 2 :], n / 50)))
        for n in range(6)
    ]


def test_batched_scores_are_those_of_single_calls_in_the_order_given(metric, small_set):
    pairs = read_pairs(small_set)[::-5]
    found = [outcome.score for outcome in score_pairs(pairs, {"m": metric})["m"]]
    assert found == pytest.approx(
        [metric(p.distorted, p.reference).item() for p in pairs], abs=1e-5
    )


def test_a_bad_pair_costs_only_itself(pairs):
    pairs[0].distorted.write_text("junk")
    pairs[2] = Pair(pairs[1].reference, pairs[2].distorted)
    judge = Counting()
    errors = [outcome.error for outcome in score_pairs(pairs, {"m": judge})["m"]]
    assert "0.png" in errors[0] and "sizes differ" in errors[2] and errors.count(None) == 4
    assert judge.prepared == 2


def test_stored_scores_are_reused_but_never_stale(pairs, photo, tmp_path):
    store = tmp_path / "store"
    with pytest.raises(KeyboardInterrupt):
        score_pairs(pairs, {"m": Counting(stop_after=4)}, store)
    with next(store.iterdir()).open("a") as file:
        file.write('["cut short')
    judges = {"m": Counting(), "added": Counting("other")}
    first = score_pairs(pairs, judges, store)
    assert (judges["m"].scored, judges["added"].scored) == (2, 6)

    save(pairs[4].distorted, noisy(photo, 0.001))
    second = score_pairs(pairs, {"m": (judge := Counting())}, store)["m"]
    assert (judge.scored, second[:4]) == (1, first["m"][:4]) and second[4].score < 0.001

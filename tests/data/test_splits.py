from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from iqagl_plugin.data.pairs import Pair
from iqagl_plugin.data.splits import SplitConfig, split_pairs
from iqagl_plugin.errors import TableError


def references(count, config, copies=1):
    """The pictures on each side. With `copies`, each is stored under several names."""
    hashes = {Path(f"I{n + 1:02}.png"): f"picture {n % count}" for n in range(count * copies)}
    pairs = [Pair(path, Path(f"{level}.png"), 1.0) for path in hashes for level in range(2)]
    parts = split_pairs(pairs, hashes, config)
    assert sum(map(len, parts.values())) == len(pairs)
    return {side: {hashes[pair.reference] for pair in part} for side, part in parts.items()}


@given(st.integers(3, 40), st.integers(0, 999))
def test_no_picture_is_on_two_sides_under_any_name(count, seed):
    sides = references(count, SplitConfig(seed=seed), copies=2)
    assert sum(map(len, sides.values())) == count and all(sides.values())
    assert sides == references(count, SplitConfig(seed=seed))


def test_the_default_is_60_20_20_and_the_seed_matters():
    sides = references(30, SplitConfig())
    assert [len(side) for side in sides.values()] == [18, 6, 6]
    assert sides != references(30, SplitConfig(seed=1))


def test_folds_test_each_reference_once():
    tested = [references(7, SplitConfig(folds=3, fold=fold))["test"] for fold in range(3)]
    assert sum(map(len, tested)) == len(set.union(*tested)) == 7


def test_the_split_by_number():
    sides = references(10, SplitConfig(by="number"))
    assert (sides["test"], sides["val"]) == ({"picture 4", "picture 9"}, {"picture 0", "picture 5"})


def test_a_given_split_that_leaks_is_refused():
    a, b, copy = map(Path, "abc")
    pairs = [Pair(a, a, split="train"), Pair(b, b, split="val"), Pair(copy, a, split="test")]
    with pytest.raises(TableError, match="a in train, c in test"):
        split_pairs(pairs, {a: "x", b: "y", copy: "x"}, SplitConfig())


def test_too_few_references_are_refused():
    with pytest.raises(TableError, match="needs 3 different references, not 2"):
        references(2, SplitConfig())

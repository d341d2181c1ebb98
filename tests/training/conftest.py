import pytest
from support import iqagl, settings


@pytest.fixture(scope="module")
def arguments(small_set):
    """The quickstart config, cut to 3 epochs of 9 steps."""
    root = small_set.parents[1]
    data = [f"datasets.train.root={root}", f"datasets.train.cache={root / 'cache'}"]
    data.append("datasets.train.twins=12")
    return ["train", "quickstart", *settings(*data, "train.total_epoch=3", "num_gpu=0")]


@pytest.fixture(scope="module")
def train(arguments):
    def run(output, *overrides, flags=()):
        return iqagl(*arguments, "--output", output, *settings(*overrides), *flags)

    return run

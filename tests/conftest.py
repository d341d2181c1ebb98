import os
from pathlib import Path

import hypothesis
import pytest
from skimage import data
from support import iqagl

from iqagl_plugin import Metric
from iqagl_plugin.data import quickstart

hypothesis.settings.register_profile("quick", derandomize=True, deadline=None, max_examples=20)
hypothesis.settings.load_profile("quick")


@pytest.fixture(scope="session")
def metric():
    return Metric()


@pytest.fixture(scope="session")
def photo():
    """128×160 of a photograph that no shipped weights were trained on."""
    return data.astronaut()[60:188, 150:310] / 255


@pytest.fixture(scope="session")
def small_set(tmp_path_factory):
    """The table of ten references, each with three distortions at four strengths."""
    return quickstart.make(tmp_path_factory.mktemp("datasets") / "quickstart")


@pytest.fixture(scope="session")
def onnx_model(tmp_path_factory):
    path = tmp_path_factory.mktemp("export") / "model.onnx"
    assert iqagl("export", path).status == 0
    return path


@pytest.fixture(scope="session")
def rated_images():
    if "IQAGL_TEST_DATA" not in os.environ:
        pytest.skip("IQAGL_TEST_DATA does not name a folder of rated images")
    return Path(os.environ["IQAGL_TEST_DATA"])

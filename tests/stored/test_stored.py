"""Files that release 0.1.0 wrote. They must never be regenerated."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from support import save

from iqagl_plugin import Metric
from iqagl_plugin.data.pairs import Pair
from iqagl_plugin.evaluation.scorer import score_pairs
from iqagl_plugin.training.learner import Learner, look_at
from iqagl_plugin.training.settings import TrainSettings

V1 = Path(__file__).with_name("v1")
EXPECTED = json.loads((V1 / "expected.json").read_bytes())


def make_pair(folder):
    """Two files whose bytes depend on no encoder."""
    y, x, channel = np.mgrid[:70, :90, :3]
    reference = (x * y // 7 + 40 * channel) % 256
    images = {"reference.ppm": reference, "distorted.ppm": reference // 16 * 16}
    return Pair(*(save(folder / name, image / 255) for name, image in images.items()))


def take_step(learner, metric, pair):
    items = {role: metric.read(getattr(pair, role), role) for role in ("distorted", "reference")}
    return learner.step(look_at(metric.network, items), 0.5)


@pytest.fixture
def stored():
    return Metric(pretrained_model_path=V1 / "weights.safetensors")


def test_weights_give_the_score_that_they_gave(stored, tmp_path):
    pair = make_pair(tmp_path)
    assert stored(pair.distorted, pair.reference) == pytest.approx(EXPECTED["score"], abs=1e-4)
    assert len(stored.weights.provenance.seen) == EXPECTED["seen"]


def test_a_training_state_goes_on_as_it_did(stored, tmp_path):
    learner = Learner(stored.network.requires_grad_(), TrainSettings(), 40)
    learner.restore(V1 / "state.safetensors")
    losses = [take_step(learner, stored, make_pair(tmp_path)) for _ in range(3)]
    assert losses == pytest.approx(EXPECTED["losses"], rel=1e-2)
    assert learner.history.step == EXPECTED["step"]


def test_stored_scores_are_served(stored, tmp_path):
    store = shutil.copytree(V1 / "scores", tmp_path / "scores")
    (outcome,) = score_pairs([make_pair(tmp_path)], {"stored": stored}, store)["stored"]
    assert outcome.seconds == EXPECTED["seconds"]  # Scoring again would take another time.

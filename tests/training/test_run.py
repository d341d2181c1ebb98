import csv
import json
import shutil
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

import numpy as np
import pyiqa
import pytest
import safetensors.torch
import torch
from PIL import Image
from scipy import stats
from support import settings, torchrun

from iqagl_plugin import Metric
from iqagl_plugin.data.images import pixel_hash
from iqagl_plugin.training import learner, run
from iqagl_plugin.training.plan import make_plan
from iqagl_plugin.training.settings import DataSettings
from iqagl_plugin.weights import file

CROPS = ("datasets.train={crop: 64, twins: 0}", "datasets.train.limit={train: 24, val: 8, test: 8}")


def results(folder):
    return json.loads((folder / "results.json").read_text())


def predictions(folder):
    return list(csv.DictReader((folder / "predictions.csv").read_text().splitlines()))


def state(folder):
    return safetensors.torch.load_file(folder / "state.safetensors")


def assert_same_run(one, other):
    for name in ("state.safetensors", "weights.safetensors"):
        assert (one / name).read_bytes() == (other / name).read_bytes()


@pytest.fixture(scope="module")
def finished(train, tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    result = train(folder)
    assert result.status == 0, result.err
    return folder


def test_a_run_learns_and_leaves_what_it_promises(finished):
    found = results(finished)
    assert found["epochs"][-1]["val_loss"] < found["epochs"][0]["val_loss"] / 2
    assert found["validation"]["val_srcc"] == max(e["val_srcc"] for e in found["epochs"][1:])
    assert {"seed", "protocol", "versions", "config"} < found.keys()
    assert Image.open(finished / "loss.png").width > 500
    assert list(finished.rglob("events.out.tfevents*"))
    assert not any("backbone" in key for key in state(finished))

    rows = predictions(finished)
    ratings, scores = ([float(row[key]) for row in rows] for key in ("rating", "prediction"))
    assert found["test"][0]["srcc"] == pytest.approx(stats.spearmanr(ratings, scores).statistic)
    assert {row["reference"] for row in rows} == set(found["split"]["test"])

    metric = pyiqa.create_metric("iqagl", pretrained_model_path=finished / "weights.safetensors")
    score = metric(rows[0]["distorted"], rows[0]["reference"]).item()
    assert score == pytest.approx(scores[0], abs=1e-3)
    seen = found["split"]["train"] + found["split"]["val"]
    assert metric.net.weights.provenance.seen == set(map(pixel_hash, seen))


def test_a_run_never_overwrites_another(train, finished, tmp_path):
    before = (finished / "weights.safetensors").stat().st_mtime_ns
    assert "holds another run" in train(finished).err
    assert "differs" in train(finished, "manual_seed=1", flags=["--resume"]).err
    assert train(finished, flags=["--resume"]).status == 0
    assert (finished / "weights.safetensors").stat().st_mtime_ns == before
    (tmp_path / "notes.txt").touch()
    assert "not a run's" in train(tmp_path, flags=["--resume"]).err


def test_a_run_from_before_a_setting_existed_resumes(train, finished, tmp_path):
    path = shutil.copytree(finished, tmp_path / "run") / "config.json"
    config = json.loads(path.read_text())
    del config["datasets"]["train"]["corner"]
    path.write_text(json.dumps(config))
    assert train(path.parent, flags=["--resume"]).status == 0


def test_a_run_on_corners_learns_from_them_and_validates_whole(train, small_set, tmp_path):
    assert train(tmp_path, "datasets.train={corner: 48, twins: 0}").status == 0
    found = results(tmp_path)
    assert found["epochs"][-1]["train_loss"] < found["epochs"][1]["train_loss"]
    cached = Path(found["config"]["datasets"]["train"]["cache"]).glob("pixels-*/*")
    sizes = Counter(safetensors.torch.load_file(path)["size"][0].item() for path in cached)
    assert sizes[48] == 72
    metric = Metric(pretrained_model_path=tmp_path / "weights.safetensors")
    plan = make_plan(DataSettings("mine", small_set, range=(0, 1)))
    errors = [metric(p.distorted, p.reference).item() - p.score for p in plan.parts["val"]]
    assert found["validation"]["val_loss"] == pytest.approx(np.mean(np.square(errors)), rel=0.02)


def test_a_killed_run_resumes_to_the_same_weights(train, arguments, finished, tmp_path):
    often = "logger.save_latest_freq=2"
    command = [
        sys.executable,
        "-m",
        "iqagl_plugin",
        *arguments,
        "--output",
        tmp_path,
        "--set",
        often,
    ]
    path = tmp_path / "state.safetensors"
    with subprocess.Popen(command) as process:
        while not (path.exists() and learner.read_history(path).step > 9):
            assert process.poll() is None
            time.sleep(0.005)
        process.kill()
    assert not (tmp_path / "results.json").exists()
    assert train(tmp_path, often, flags=["--resume"]).status == 0
    assert_same_run(tmp_path, finished)


def fail_at(monkeypatch, step, failure):
    real = learner.Learner.step

    def step_or_fail(self, batch, targets, twins):
        return real(self, batch, failure(targets) if self.history.step == step else targets, twins)

    monkeypatch.setattr(learner.Learner, "step", step_or_fail)


def test_random_crops_resume_to_the_same_weights_with_other_workers(train, tmp_path, monkeypatch):
    def interrupt(targets):
        raise KeyboardInterrupt

    options = *CROPS, "logger.save_latest_freq=2"
    assert train(tmp_path / "whole", *options, "datasets.train.num_worker_per_gpu=1").status == 0
    with monkeypatch.context() as patch:
        fail_at(patch, 5, interrupt)
        assert train(tmp_path / "broken", *options).status == 130
    assert train(tmp_path / "broken", *options, flags=["--resume"]).status == 0
    assert_same_run(tmp_path / "whole", tmp_path / "broken")


def test_a_nan_stops_the_run_and_keeps_the_last_good_state(train, tmp_path, monkeypatch):
    fail_at(monkeypatch, 12, lambda targets: targets * torch.nan)
    assert "not finite at step 13" in train(tmp_path).err
    assert all(tensor.isfinite().all() for tensor in state(tmp_path).values())
    assert file.load(tmp_path / "weights.safetensors").provenance.version == "quickstart"


def test_two_processes_learn_what_one_does(arguments, finished, tmp_path):
    torchrun(*arguments, "--output", tmp_path, *settings("datasets.train.batch_size_per_gpu=4"))
    two, one = results(tmp_path), results(finished)
    # AdamW enlarges rounding errors in gradients near 0, so the runs drift apart a little.
    assert two["epochs"][1] == pytest.approx(one["epochs"][1], rel=1e-3)
    assert two["test"][0]["rmse"] == pytest.approx(one["test"][0]["rmse"], rel=0.02)
    assert two["test"][0]["n"] == one["test"][0]["n"]


def test_several_seeds_and_folds_give_a_median_and_a_spread(train, tmp_path):
    options = "train.total_epoch=1", "datasets.train.split.folds=5", CROPS[1]
    assert train(tmp_path, *options, flags=["--seeds", "0,1", "--splits", "0,3"]).status == 0
    entry = json.loads((tmp_path / "summary.json").read_text())[-1]
    values = [results(tmp_path / name)["test"][0]["rmse"] for name in entry["runs"]]
    assert len(set(values)) == 4 and entry["min"] == min(values) < entry["median"] < max(values)


def test_fine_tuning_reports_before_and_after_and_inherits_what_was_seen(
    train, finished, tmp_path, monkeypatch
):
    # On so few pairs luck decides whether an epoch beats the parent, so the last one is kept.
    monkeypatch.setattr(run, "_merit", lambda entry: entry["epoch"])
    start = f"train.start_from={finished / 'weights.safetensors'}"
    assert train(tmp_path, start, "network=null", "datasets.train.split.seed=4").status == 0
    parent, child = (file.load(folder / "weights.safetensors") for folder in (finished, tmp_path))
    assert child.provenance.seen >= parent.provenance.seen
    assert child.provenance.parents == (parent.sha256,)
    test = results(tmp_path)["test"][0]
    assert test["pairs_left_out_as_seen"] == 12 and test["before"]["rmse"] != test["rmse"]
    for weights, figures in ((parent, test["before"]), (child, test)):
        metric, rows = Metric(pretrained_model_path=weights.path), predictions(tmp_path)
        errors = [metric(r["distorted"], r["reference"]).item() - float(r["rating"]) for r in rows]
        assert figures["rmse"] == pytest.approx(np.sqrt(np.mean(np.square(errors))), abs=1e-5)


def test_ratings_that_run_against_the_model_stop_the_run(train, small_set, tmp_path):
    mine = f"datasets.train={{name: mine, table: {small_set}, range: [0, 1], lower_better: true}}"
    assert "Set datasets.train.lower_better: false" in train(tmp_path, mine).err
    assert train(tmp_path, mine, "datasets.train.lower_better=false", CROPS[1]).status == 0


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("train.learning_rat=1", "did you mean 'learning_rate'"),
        ("datasets.train.augment={hflip: true}", "unknown option 'augment'"),
        ("network.gate=maybe", "gate must be of type bool"),
        ("train.total_epoch=0", "above 0"),
        ("train.total_epoch=2.5", "must be of type int"),
        ("train.total_epoch", "KEY=VALUE"),
        ("train.start_from=shipped", "fixes the network"),
        ("datasets.train.leave_out=[jpg]", "did you mean 'jpeg'"),
        ("datasets.train={crop: 128, twins: 0}", "room for a crop"),
        ("datasets.train.crop=64", "twins need whole images"),
        ("datasets.train.corner=64", "remove corner"),
        ("datasets.train={crop: 64, corner: 64}", "choose crop or corner"),
        ("datasets.train={corner: 0, twins: 0}", "corner must be at least 32"),
        ("train.test_on=[{name: other, table: absent.csv}]", "cannot read absent.csv"),
    ],
)
def test_a_mistake_stops_the_run_before_any_step(train, tmp_path, override, message):
    result = train(tmp_path, override)
    assert result.status == 1 and message in result.err
    assert not (tmp_path / "state.safetensors").exists()

"""Training and leaderboard throughput, each beside the way it is done with pyiqa alone.

    python tools/benchmark_jobs.py training
    python tools/benchmark_jobs.py leaderboard

Both use KADID-10k from datasets/. Run them on a quiet machine.
"""

import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import pyiqa
import torch
import typer
from pyiqa.models import build_model, general_iqa_model
from timing import interleave

from iqagl_plugin import Metric
from iqagl_plugin.cli.common import print_table
from iqagl_plugin.data.datasets import DataConfig, load_set
from iqagl_plugin.data.pairs import Pair
from iqagl_plugin.devices import choose_device
from iqagl_plugin.evaluation.bootstrap import bootstrap
from iqagl_plugin.evaluation.scorer import Judge, score_pairs
from iqagl_plugin.evaluation.statistics import agreement
from iqagl_plugin.model.config import configure
from iqagl_plugin.model.network import Network
from iqagl_plugin.model.runtime import Runtime
from iqagl_plugin.toolbox.peers import Peer
from iqagl_plugin.toolbox.unweighted import build_for_cost
from iqagl_plugin.training.draws import Draws
from iqagl_plugin.training.learner import Learner, look_at
from iqagl_plugin.training.settings import TrainSettings

app, DEVICE, BATCH = typer.Typer(add_completion=False), choose_device(), 4


@app.command()
def training() -> None:
    """Pairs a second over optimiser steps on the same four 224×224 crops, with random weights."""
    draws = Draws(load_set(DataConfig("kadid10k")).pairs, 224, BATCH)
    items = torch.utils.data.default_collate([draws[position] for position in range(BATCH)])
    targets = torch.rand(BATCH, device=DEVICE)
    steps = {"ahiq": _stock_step(items, targets)}
    for preset in ("paper", "default"):
        network = Network(configure(preset), Runtime(pretrained_backbones=False)).to(DEVICE)
        learner = Learner(network, TrainSettings(), 1000)
        steps[preset] = partial(lambda n, it: it.step(look_at(n, items), targets), network, learner)
    times = interleave(steps, rounds=5, seconds=20)
    rows = [
        (k, BATCH / t.median, times["ahiq"].median / t.median, str(t)) for k, t in times.items()
    ]
    print_table(("model", "pairs/s", "× ahiq", "ms a step"), rows)


def _stock_step(items: dict[str, Any], targets: torch.Tensor) -> Callable[[], object]:
    """A step of pyiqa's own training model."""
    network = build_for_cost("ahiq", DEVICE).get_submodule("net")
    train = {
        "optim": {"type": "AdamW", "lr": 1e-4},
        "scheduler": {"type": "CosineAnnealingLR", "T_max": 250},
        "mos_loss_opt": {"type": "MSELoss"},
    }
    opt = {"model_type": "GeneralIQAModel", "is_train": True, "dist": False, "train": train}
    opt |= {"num_gpu": int(DEVICE.type == "cuda"), "network": {}, "path": {}}
    opt["val"] = {"metrics": {}}
    with mock.patch.object(general_iqa_model, "build_network", lambda _: network):
        model = build_model(opt)
    batch = {
        "img": items["distorted"],
        "ref_img": items["reference"],
        "mos_label": targets[:, None],
    }

    def step() -> None:
        model.feed_data(batch)
        model.optimize_parameters(1)

    return step


@app.command()
def leaderboard() -> None:
    """The scorer with an empty store beside a loop over files, and the statistics beside PSNR."""
    pairs = load_set(DataConfig("kadid10k")).pairs[125:250:6][:20]
    judges: dict[str, Judge] = {"iqagl": Metric().to(DEVICE)}
    judges |= {name: Peer(name, DEVICE) for name in ("psnr", "ssim", "gmsd")}
    rows = []
    for name, judge in judges.items():
        loop = partial(_loop, pyiqa.create_metric(name), pairs)
        times = interleave({"loop": loop, "ours": partial(_scorer, judge, pairs)}, 5, 12)
        loop_ms, our_ms = (1000 * t.median / len(pairs) for t in times.values())
        rows.append((name, loop_ms, our_ms, loop_ms / our_ms))
    print_table(("metric", "loop, ms a pair", "leaderboard", "speed-up"), rows)

    rng, start = np.random.default_rng(0), time.perf_counter()
    ratings = rng.normal(size=10_000)
    scores = {str(number): rng.normal(ratings, 0.5) for number in range(10)}
    for values in scores.values():
        agreement(values, ratings)
    bootstrap(scores, ratings, [str(index // 125) for index in range(10_000)])
    print(f"Statistics of 10,000 pairs and 10 metrics: {time.perf_counter() - start:.1f} s")
    print(f"PSNR on 10,000 pairs, at the rate above: {10 * rows[1][2]:.0f} s")


def _loop(metric: Any, pairs: list[Pair]) -> list[float]:
    return [metric(str(pair.distorted), str(pair.reference)).item() for pair in pairs]


def _scorer(judge: Judge, pairs: list[Pair]) -> None:
    with tempfile.TemporaryDirectory() as store:
        score_pairs(pairs, {"metric": judge}, Path(store))


if __name__ == "__main__":
    app()

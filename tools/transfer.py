"""A validation that predicts transfer: KADID-10k's validation references, on unseen distortions.

Three heads are trained, each without a third of the distortion families, and each scores only the
families that it never saw rated. Their scores are then ranked together, so a head that misplaces
one kind of distortion against another loses. Some pairs are scored again at other viewing scales,
and some references along ladders of strengths beyond KADID-10k's. No test reference, TID2013 or
CSIQ pair is used.

    python tools/transfer.py runs/transfer --set network.hidden=96
"""

from collections import defaultdict
from itertools import pairwise
from pathlib import Path

import numpy as np
import torch
import typer
from torch.nn import functional as F

from iqagl_plugin import Metric
from iqagl_plugin.cli.common import OverridesOption, print_table
from iqagl_plugin.config_files import read_config
from iqagl_plugin.data import kadid
from iqagl_plugin.data.datasets import load_set
from iqagl_plugin.data.distortions import from_tensor, to_bytes
from iqagl_plugin.data.images import read_image
from iqagl_plugin.data.ladders import LADDERS, rungs
from iqagl_plugin.data.pairs import Pair
from iqagl_plugin.devices import choose_device
from iqagl_plugin.evaluation.statistics import agreement
from iqagl_plugin.options import parse
from iqagl_plugin.toolbox import launcher
from iqagl_plugin.toolbox.config import RunConfig
from iqagl_plugin.training import cache
from iqagl_plugin.training.learner import predict
from iqagl_plugin.training.run import WEIGHTS

FOLDS = {
    "blur-and-tone": (1, 2, 3, 16, 17, 18, 25, 20),
    "codecs-and-colour": (9, 10, 4, 5, 7, 8, 19, 21, 23),
    "noise-and-quantisation": (11, 12, 13, 14, 15, 6, 22, 24),
}
BUDGET = [
    "datasets.train.limit={train: 2000, val: 200}",
    "datasets.train.synthetic=700",
    "datasets.train.twins=0",
    "train={total_epoch: 5, test: false}",
]
SCALES, EVERY = (1, 0.5, 1.5), 7


def rescaled(metric: Metric, pair: Pair, scale: float) -> float:
    """The score with both images as they look from further away, or from nearer."""
    both = torch.cat([read_image(pair.distorted), read_image(pair.reference)])
    both = F.interpolate(both, scale_factor=scale, mode="bilinear", antialias=True).clamp(0, 1)
    return float(metric(both[0], both[1]))


def falling_steps(metric: Metric, reference: Path) -> list[bool]:
    """For each step of each ladder, whether the score falls."""
    image, prepared = from_tensor(read_image(reference)), metric.prepare(reference)
    steps = []
    for name in LADDERS:
        scores = [metric(to_bytes(rung), prepared).item() for rung in rungs(name, image).values()]
        steps += [later < earlier for earlier, later in pairwise(scores)]
    return steps


def main(output: Path, overrides: OverridesOption = None) -> None:
    """Print each figure. Higher is better."""
    scores: dict[Pair, float] = {}
    scaled: dict[float, list[tuple[float, float]]] = defaultdict(list)
    steps: list[bool] = []
    for place, (fold, types) in enumerate(FOLDS.items()):
        names = [kadid.TYPES[number][0].__name__ for number in types]
        changes = [*BUDGET, f"datasets.train.leave_out={names}", *(overrides or ())]
        config = parse(RunConfig, read_config("default", changes), "config")
        launcher.train(config, output / fold, resume=True)
        data = config.datasets.train
        pairs = [
            pair
            for pair in load_set(data).pairs
            if pair.distortion in names and kadid.split_of(pair.reference) == "val"
        ]
        metric = Metric(pretrained_model_path=output / fold / WEIGHTS).to(choose_device())
        network = metric.network
        store, samples = cache.EvidenceCache(network, data.cache), cache.samples(pairs, flip=False)
        store.fill(samples)
        with torch.no_grad():
            scores |= {s.pair: predict(network.head, [store.read(s)]).item() for s in samples}
        for scale in SCALES:
            scaled[scale] += [(rescaled(metric, p, scale), p.score) for p in pairs[::EVERY]]
        steps += falling_steps(metric, sorted({pair.reference for pair in pairs})[place])
    conditions = defaultdict(list)
    for pair, score in scores.items():
        conditions[kadid.parse_name(pair.distorted)[1:]].append((score, pair.score))
    series = {
        "pairs": np.concatenate(list(conditions.values())),
        "types and levels": np.array([np.mean(values, 0) for values in conditions.values()]),
    } | {f"every {EVERY}th pair, at scale {k}": np.array(values) for k, values in scaled.items()}
    rows = [(f"SRCC over {k}", agreement(v[:, 0], v[:, 1]).srcc) for k, v in series.items()]
    print_table(("figure", "value"), [*rows, ("share of steps that fall", float(np.mean(steps)))])


if __name__ == "__main__":
    typer.run(main)

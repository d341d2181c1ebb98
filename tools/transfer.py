"""A validation that predicts transfer: KADID-10k's validation references, on unseen distortions.

Three heads are trained, each without a third of the distortion families, and each scores only the
families that it never saw rated. Their scores are then ranked together, so a head that misplaces
one kind of distortion against another loses. No test reference, TID2013 or CSIQ pair is used.

    python tools/transfer.py runs/transfer --set network.hidden=96
"""

from collections import defaultdict
from pathlib import Path

import numpy as np
import torch
import typer

from iqagl_plugin import Metric
from iqagl_plugin.cli.common import OverridesOption, print_table
from iqagl_plugin.config_files import read_config
from iqagl_plugin.data import kadid
from iqagl_plugin.data.datasets import load_set
from iqagl_plugin.data.pairs import Pair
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


def main(output: Path, overrides: OverridesOption = None) -> None:
    """Print SRCC over the pairs, and over the mean of each type and level."""
    scores: dict[Pair, float] = {}
    for fold, types in FOLDS.items():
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
        network = Metric(pretrained_model_path=output / fold / WEIGHTS).network
        store, samples = cache.EvidenceCache(network, data.cache), cache.samples(pairs, flip=False)
        store.fill(samples)
        with torch.no_grad():
            scores |= {s.pair: predict(network.head, [store.read(s)]).item() for s in samples}
    conditions = defaultdict(list)
    for pair, score in scores.items():
        conditions[kadid.parse_name(pair.distorted)[1:]].append((score, pair.score))
    each = np.concatenate(list(conditions.values()))
    means = np.array([np.mean(values, 0) for values in conditions.values()])
    row = [agreement(values[:, 0], values[:, 1]).srcc for values in (each, means)]
    print_table(("pairs", "types and levels"), [row])


if __name__ == "__main__":
    typer.run(main)

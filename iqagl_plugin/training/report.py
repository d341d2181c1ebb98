"""The test phase, and the files that a finished run leaves."""

import io
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from iqagl_plugin import parallel
from iqagl_plugin.data.datasets import RatedSet
from iqagl_plugin.data.splits import reference_hashes
from iqagl_plugin.data.tables import csv_bytes
from iqagl_plugin.evaluation.scorer import score_pairs
from iqagl_plugin.evaluation.statistics import agreement, rmse
from iqagl_plugin.files import write_atomically, write_json
from iqagl_plugin.metric.metric import Metric
from iqagl_plugin.training.plan import Scale
from iqagl_plugin.training.run import WEIGHTS, Run
from iqagl_plugin.versions import versions

RESULTS = "results.json"
_PROTOCOL = (
    "The weights with the best validation SRCC score whole images in float32. References that "
    "they or their parents were trained or selected on are left out. plcc and rmse use the raw "
    "scores, placed linearly on the set's rating scale; the fitted figures follow a logistic."
)


def finish(run: Run, others: Sequence[RatedSet], test: bool, config: Mapping[str, Any]) -> None:
    """Test the best weights, and a parent's beside them. results.json is written last."""
    parallel.gather([])  # The first process has written the weights.
    paths = {"after": run.output / WEIGHTS} | ({"before": run.parent.path} if run.parent else {})
    metrics = {k: Metric(pretrained_model_path=p).to(run.network.device) for k, p in paths.items()}
    own = replace(run.plan.rated, pairs=run.plan.parts["test"]), run.plan.scale
    sets = [own, *((rated, Scale.of(rated)) for rated in others)] if test else []
    tests, rows = [], []
    for rated, scale in sets:
        hashes = reference_hashes(rated.pairs)
        pairs = [pair for pair in rated.pairs if hashes[pair.reference] not in run.provenance.seen]
        outcomes = score_pairs(pairs, metrics, run.output / "scores")
        ratings = np.array([pair.score for pair in pairs])
        entry: dict[str, Any] = {"dataset": rated.name, "caveat": rated.caveat}
        entry["pairs_left_out_as_seen"] = len(rated.pairs) - len(pairs)
        for name, found in outcomes.items():
            predicted = np.array([scale.rating(outcome.score) for outcome in found])
            figures = asdict(agreement(predicted, ratings))
            figures["rmse"] = rmse(predicted, ratings) if figures["srcc"] is not None else None
            figures["errors"] = [outcome.error for outcome in found if outcome.error]
            entry |= figures if name == "after" else {"before": figures}
        tests.append(entry)
        for pair, outcome in zip(pairs, outcomes["after"], strict=True):
            files = [str(pair.reference), str(pair.distorted)]
            rows.append([rated.name, *files, pair.distortion, pair.score, outcome.score])
    if parallel.rank() > 0:
        return
    history = run.learner.history
    header = ["dataset", "reference", "distorted", "distortion", "rating", "prediction"]
    write_atomically(run.output / "predictions.csv", csv_bytes(header, rows))
    write_atomically(run.output / "loss.png", _curves(history.epochs, history.best_epoch))
    results = {
        "format_version": 1,
        "test": tests,
        "validation": next(e for e in history.epochs if e["epoch"] == history.best_epoch),
        "protocol": _PROTOCOL,
        "seed": run.seed,
        "weights": metrics["after"].record,
        "versions": versions(),
        "config": {**config, "network": asdict(run.network.config)},
        "split": {
            side: sorted({str(pair.reference) for pair in pairs})
            for side, pairs in run.plan.parts.items()
        },
        "epochs": history.epochs,
    }
    write_json(run.output / RESULTS, results)


def summarise(results: Mapping[str, Mapping[str, Any]]) -> list[dict[str, Any]]:
    """The median and the spread of each figure, over runs of one config."""
    runs = list(results.values())
    series: dict[tuple[str, str], list[float | None]] = {
        ("validation", "srcc"): [run["validation"]["val_srcc"] for run in runs]
    }
    for position, first in enumerate(runs[0]["test"]):
        for figure in ("srcc", "krcc", "plcc", "plcc_fitted", "rmse"):
            series[first["dataset"], figure] = [run["test"][position][figure] for run in runs]
    summary = []
    for (dataset, figure), values in series.items():
        known = [value for value in values if value is not None]
        spread = np.percentile(known, [50, 0, 100]).tolist() if known == values else [None] * 3
        summary.append(
            {"dataset": dataset, "figure": figure, "runs": dict(zip(results, values, strict=True))}
            | dict(zip(("median", "min", "max"), spread, strict=True))
        )
    return summary


def _curves(epochs: list[dict[str, Any]], best: int | None) -> bytes:
    figure = Figure((6.4, 4), layout="constrained")
    axes = figure.subplots()
    for key, label in (("train_loss", "training"), ("val_loss", "validation")):
        points = [(entry["epoch"], entry[key]) for entry in epochs if entry[key] is not None]
        axes.plot(*zip(*points, strict=True), marker=".", label=label)
    axes.axvline(best or 0, color="grey", linestyle=":", label="weights kept")
    axes.set(xlabel="epoch", ylabel="mean squared error", yscale="log")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.legend()
    stream = io.BytesIO()
    figure.savefig(stream, format="png", dpi=120)
    return stream.getvalue()

"""The scores of a batch job: its summary, and its CSV or JSON file."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from iqagl_plugin.data.pairs import Pair
from iqagl_plugin.data.tables import csv_bytes
from iqagl_plugin.evaluation.scorer import Outcome
from iqagl_plugin.files import write_atomically, write_json

Scored = Sequence[tuple[Pair, Outcome]]


def summarise(scored: Scored) -> list[dict[str, Any]]:
    """For each folder of distorted images: the mean, the 5th percentile and the worst image."""
    folders: dict[Path, list[tuple[float, str]]] = defaultdict(list)
    for pair, outcome in scored:
        if outcome.error is None:
            folders[pair.distorted.parent].append((outcome.score, pair.distorted.name))
    return [
        {
            "folder": str(folder),
            "images": len(found),
            "mean": float(np.mean([score for score, _ in found])),
            "p5": float(np.percentile([score for score, _ in found], 5)),
            "worst": min(found)[0],
            "worst_image": min(found)[1],
        }
        for folder, found in folders.items()
    ]


def write(path: Path, scored: Scored, unmatched: Sequence[str], record: Mapping[str, Any]) -> None:
    """Write JSON or CSV, by the extension, with the metric's `record`."""
    header = ["distorted", "reference", "score", "error"]
    rows: list[list[object]] = [
        [str(pair.distorted), str(pair.reference), None if o.error else o.score, o.error]
        for pair, o in scored
    ]
    if path.suffix.lower() == ".json":
        scores = [dict(zip(header, row, strict=True)) for row in rows]
        content = {"summary": summarise(scored), "scores": scores, "unmatched": unmatched}
        write_json(path, {"format_version": 1, **record, **content})
    else:
        rows += [[None, None, None, message] for message in unmatched]
        write_atomically(
            path, csv_bytes([*header, *record], [[*r, *record.values()] for r in rows])
        )

"""From a leaderboard's config to its folder of reports."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from iqagl_plugin import parallel
from iqagl_plugin.data.datasets import load_set
from iqagl_plugin.devices import choose_device
from iqagl_plugin.files import write_atomically, write_json
from iqagl_plugin.leaderboard import page, tables
from iqagl_plugin.leaderboard.board import Board, rank_set
from iqagl_plugin.leaderboard.config import parse_board
from iqagl_plugin.leaderboard.contestants import load_contestants
from iqagl_plugin.metric.metric import Metric
from iqagl_plugin.toolbox.downloads import fetch
from iqagl_plugin.versions import versions

Described = Sequence[str | Mapping[str, Any]]


def rank(
    metrics: Described,
    datasets: Described,
    output: str | os.PathLike[str],
    device: str | None = None,
    **settings: Any,
) -> list[Board]:
    """Rank `metrics` on `datasets`, given as in a leaderboard config, and write to `output`.

    Scores are kept in `output`, so calling it again computes only what is new.
    """
    config = parse_board({"metrics": metrics, "datasets": datasets, **settings})
    sets, folder = [load_set(dataset, fetch) for dataset in config.datasets], Path(output)
    contestants = load_contestants(config.metrics, chosen := choose_device(device))
    boards = [rank_set(rated, contestants, config, folder / "cache") for rated in sets]
    if parallel.rank() == 0:
        judges = {name: judge for c in contestants for name, judge in c.judges.items()}
        record = {name: judge.record for name, judge in judges.items() if isinstance(judge, Metric)}
        record["software"] = versions() | {"device": str(chosen)}
        texts = {"md": tables.markdown(boards), "tex": tables.latex(boards)}
        for name, content in tables.csv_files(boards).items():
            write_atomically(folder / name, content)
        for extension, text in (texts | {"html": page.html(boards, record)}).items():
            write_atomically(folder / f"leaderboard.{extension}", text.encode(errors="replace"))
        write_json(folder / "run.json", {"config": asdict(config), "record": record})
    return boards

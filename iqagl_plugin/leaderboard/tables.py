"""The rankings as CSV, Markdown and LaTeX. Names stay text in each."""

import re
from collections.abc import Sequence
from typing import Any

from iqagl_plugin.data.tables import csv_bytes
from iqagl_plugin.leaderboard.board import Board, Standing

HEADER = (
    "metric",
    "SRCC",
    "95% interval",
    "KRCC",
    "PLCC",
    "PLCC fitted",
    "RMSE",
    "ms/pair",
    "notes",
)

_LATEX = {char: f"\\{char}" for char in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",
    "*": "{*}",
    "×": r"$\times$",
}


def cells(standing: Standing) -> list[str]:
    """A row under `HEADER`."""
    f = standing.figures
    numbers = [_number(value) for value in (f.krcc, f.plcc, f.plcc_fitted, f.rmse_fitted)]
    interval = "{:.3f} to {:.3f}".format(*standing.interval) if standing.interval else "-"
    time = _number(standing.milliseconds, 1)
    return [standing.metric, _number(f.srcc), interval, *numbers, time, "; ".join(standing.notes)]


def caption(board: Board) -> str:
    """What was ranked, and the board's notes."""
    size = f"{len(board.rated.pairs)} pairs of {board.references} references."
    return " ".join([f"{board.title}: {size}", *board.notes])


def records(boards: Sequence[Board]) -> list[dict[str, Any]]:
    """One for each metric and set: the rows of leaderboard.csv."""
    return [
        {
            "metric": s.metric,
            "dataset": board.rated.name,
            "caveat": board.rated.caveat,
            "n": s.figures.n,
            "srcc": s.figures.srcc,
            "srcc_low": s.interval and s.interval[0],
            "srcc_high": s.interval and s.interval[1],
            "krcc": s.figures.krcc,
            "plcc": s.figures.plcc,
            "plcc_fitted": s.figures.plcc_fitted,
            "rmse": s.figures.rmse_fitted,
            "ms_per_pair": s.milliseconds,
            "notes": "; ".join([*s.notes, *board.notes]),
        }
        for board in boards
        for s in board.standings
    ]


def csv_files(boards: Sequence[Board]) -> dict[str, bytes]:
    """Each CSV file's content, by name."""
    ranking = records(boards)
    scores, kinds, duels = [], [], []
    for board in boards:
        name = board.rated.name
        for metric, outcomes in board.outcomes.items():
            for p, o in outcomes:
                files = [str(p.reference), str(p.distorted)]
                scores.append([metric, name, *files, p.distortion, p.rating, o.score, o.error])
        for s in board.standings:
            kinds += [[s.metric, name, *item] for item in (s.by_distortion or {}).items()]
        duels += [[a, name, b, p] for (a, b), p in board.p_values.items()]
    key, pair = ["metric", "dataset"], ["reference", "distorted", "distortion", "rating"]
    return {
        "leaderboard.csv": csv_bytes(list(ranking[0]), [list(row.values()) for row in ranking]),
        "scores.csv": csv_bytes([*key, *pair, "score", "error"], scores),
        "distortions.csv": csv_bytes([*key, "distortion", "srcc"], kinds),
        "significance.csv": csv_bytes([*key, "against", "p_value"], duels),
    }


def markdown(boards: Sequence[Board]) -> str:
    """A captioned table for each set."""
    lines = []
    for board in boards:
        rows = [HEADER, ["---"] * len(HEADER), *map(cells, board.standings)]
        lines += [_markdown(caption(board)), ""]
        lines += ["| " + " | ".join(map(_markdown, row)) + " |" for row in rows] + [""]
    return "\n".join(lines)


def latex(boards: Sequence[Board]) -> str:
    """A table environment for each set, which needs no package."""
    lines = []
    for board in boards:
        header, *rows = (
            " & ".join(map(_latex, row)) + r" \\" for row in (HEADER, *map(cells, board.standings))
        )
        lines += [r"\begin{table*}", r"\small", rf"\caption{{{_latex(caption(board))}}}"]
        lines += [r"\begin{tabular}{lrcrrrrrp{3cm}}", r"\hline", header, r"\hline", *rows]
        lines += [r"\hline", r"\end{tabular}", r"\end{table*}", ""]
    return "\n".join(lines)


def _number(value: float | None, digits: int = 4) -> str:
    return "-" if value is None else f"{value:.{digits}f}"


def _markdown(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|#~$&!]", r"\\\g<0>", " ".join(text.split()))


def _latex(text: str) -> str:
    return "".join(_LATEX.get(char, char) for char in " ".join(text.split()))

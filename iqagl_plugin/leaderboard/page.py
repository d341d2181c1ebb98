"""The rankings as one HTML page that needs no other file."""

import base64
import io
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jinja2
import matplotlib
import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator
from PIL import Image

from iqagl_plugin.data.distortions import from_tensor, to_bytes
from iqagl_plugin.data.images import read_image
from iqagl_plugin.evaluation.bootstrap import CONFIDENCE
from iqagl_plugin.leaderboard import tables
from iqagl_plugin.leaderboard.board import Board, Standing, direction, upright

_MISSES, _THUMBNAIL = 3, 384


def html(boards: Sequence[Board], record: dict[str, Any]) -> str:
    """Render the page. `record` says what was run."""
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    helpers = {"tables": tables, "scatter": _scatter, "speed": _speed, "misses": _misses}
    # Dollar signs in names must not start matplotlib's formulas.
    with matplotlib.rc_context({"text.parse_math": False}):
        return environment.get_template("page.html").render(
            boards=boards, record=record, level=1 - CONFIDENCE, shade=_shade, **helpers
        )


def _scatter(board: Board, standing: Standing) -> str:
    """On the metric's and the set's own scales."""
    figure = Figure((3.4, 2.9), layout="constrained")
    axes, scores = figure.subplots(), np.asarray(standing.scores)
    sign = direction(standing.lower_better)
    ratings = [pair.score for pair in board.rated.pairs]
    opacity = min(0.8, 12 / len(scores) ** 0.5)
    axes.scatter(sign * scores, ratings, 7, "#0072B2", alpha=opacity, linewidths=0)
    if curve := standing.figures.curve:
        x = np.linspace(scores.min(), scores.max(), 200)
        axes.plot(sign * x, curve(x) * direction(board.rated.lower_better), color="#D55E00")
    axes.set(xlabel="score", ylabel="rating")
    return _figure_address(figure)


def _speed(board: Board) -> str:
    figure = Figure((6.4, 3.6), layout="constrained")
    axes = figure.subplots()
    for s in board.standings:
        if s.milliseconds and s.figures.srcc is not None:
            point = s.milliseconds, s.figures.srcc
            axes.plot(*point, "o", color="#0072B2")
            axes.annotate(s.metric[-30:], point, (5, 3), textcoords="offset points")
    axes.set(xscale="log", xlabel="milliseconds a pair", ylabel="SRCC")
    axes.margins(0.15)
    axes.xaxis.set_major_formatter("{x:g}")
    axes.xaxis.set_minor_formatter("")
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    return _figure_address(figure)


def _misses(board: Board, standing: Standing) -> list[dict[str, Any]]:
    """The pairs whose ratings lie furthest from the fitted curve."""
    if standing.figures.curve is None or standing.scores is None:
        return []
    predicted = standing.figures.curve(standing.scores)
    errors = np.abs(predicted - upright(board.rated, board.rated.pairs))
    return [
        {
            "pair": (pair := board.rated.pairs[index]),
            "predicted": predicted[index] * direction(board.rated.lower_better),
            "reference": _thumbnail(pair.reference),
            "distorted": _thumbnail(pair.distorted),
        }
        for index in np.argsort(-errors)[:_MISSES]
    ]


def _shade(srcc: float) -> str:
    """A heat-map cell's style, on a scale from 0.5 to 1."""
    level = min(max(2 * srcc - 1, 0.0), 1.0)
    background = matplotlib.colors.to_hex(matplotlib.colormaps["viridis"](level))
    return f"background:{background};color:{'#000' if level > 0.55 else '#fff'}"


def _thumbnail(path: Path) -> str:
    image, stream = Image.fromarray(to_bytes(from_tensor(read_image(path)))), io.BytesIO()
    image.thumbnail((_THUMBNAIL, _THUMBNAIL))
    image.save(stream, "JPEG", quality=92, subsampling=0)
    return _address("jpeg", stream)


def _figure_address(figure: Figure) -> str:
    stream = io.BytesIO()
    figure.savefig(stream, format="png", dpi=130)
    return _address("png", stream)


def _address(kind: str, stream: io.BytesIO) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(stream.getvalue()).decode()}"

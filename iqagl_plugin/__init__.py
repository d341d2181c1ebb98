"""IQA-GL, a full-reference image quality metric. Importing this registers it with pyiqa.

Python imports this at every start, through iqagl.pth, so the public names load on first use.
"""

from iqagl_plugin import hook

TYPE_CHECKING = False  # Importing `typing` for its own would cost milliseconds.
if TYPE_CHECKING:
    from iqagl_plugin.leaderboard.run import rank
    from iqagl_plugin.metric.explanation import explain
    from iqagl_plugin.metric.loss import Loss
    from iqagl_plugin.metric.metric import Metric

__all__ = ["Loss", "Metric", "explain", "rank"]

_MODULES = {
    "Loss": "metric.loss",
    "Metric": "metric.metric",
    "explain": "metric.explanation",
    "rank": "leaderboard.run",
}


def __getattr__(name: str) -> object:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(__import__(f"{__name__}.{_MODULES[name]}", fromlist=[name]), name)


hook.install()

"""What a leaderboard ranks, and on what."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from iqagl_plugin.data.datasets import DataConfig
from iqagl_plugin.errors import ConfigError
from iqagl_plugin.options import parse


@dataclass(frozen=True)
class Entry:
    """A pyiqa metric's name, a weights file, a run's folder, or a folder of runs."""

    name: str
    label: str | None = None
    options: dict[str, Any] = field(default_factory=dict)

    @property
    def title(self) -> str:
        """What the reports call it."""
        return self.label or self.name


@dataclass(frozen=True)
class BoardConfig:
    """A leaderboard config. A bare name may stand for a metric or a public set."""

    metrics: tuple[Entry, ...]
    datasets: tuple[DataConfig, ...]
    include_seen: bool = False
    """True also ranks on references that our weights were trained or selected on."""
    resamples: int = 2000

    def __post_init__(self) -> None:
        for names, remedy in (
            ([entry.title for entry in self.metrics], "label"),
            ([dataset.name for dataset in self.datasets], "name"),
        ):
            if not names:
                raise ConfigError("at least one metric and one dataset are needed")
            if repeated := [name for name, count in Counter(names).items() if count > 1]:
                raise ConfigError(f"{repeated[0]} is listed twice: give each its own {remedy}")
        if self.resamples < 100:
            raise ConfigError("resamples must be at least 100")


def parse_board(content: Mapping[str, Any]) -> BoardConfig:
    """Check a config's content."""
    spelled_out = {
        key: [{"name": item} if isinstance(item, str) else item for item in content[key]]
        for key in ("metrics", "datasets")
        if isinstance(content.get(key), list | tuple)
    }
    return parse(BoardConfig, {**content, **spelled_out}, "leaderboard")

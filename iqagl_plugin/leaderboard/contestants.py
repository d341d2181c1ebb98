"""The metrics on a leaderboard, loaded, with what they are known to have seen."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import torch

from iqagl_plugin.errors import ConfigError
from iqagl_plugin.evaluation.scorer import Judge
from iqagl_plugin.leaderboard.config import Entry
from iqagl_plugin.metric.metric import Metric
from iqagl_plugin.options import refuse_unknown
from iqagl_plugin.toolbox import peers
from iqagl_plugin.training.run import WEIGHTS
from iqagl_plugin.weights.file import Provenance


@dataclass(frozen=True)
class Contestant:
    """One row of each ranking. Checkpoints from several splits make one row together."""

    entry: Entry
    judges: dict[str, Judge] = field(default_factory=dict)
    provenance: dict[str, Provenance] = field(default_factory=dict)
    """For each judge that is ours."""
    lower_better: bool = False
    unavailable: str | None = None


def load_contestants(entries: Sequence[Entry], device: torch.device) -> list[Contestant]:
    """A mistaken entry is an error. One that cannot be loaded here is marked unavailable."""
    known = peers.names()
    for entry in entries:
        if entry.name not in known and not _checkpoints(Path(entry.name)):
            refuse_unknown([entry.name], known, "metrics (or a weights file, or a run's folder)")
        if entry.options.get("pretrained", True) is False:
            raise ConfigError(f"{entry.title}: accuracy is never measured with random weights")
    return [_load(entry, entry.name in known, device) for entry in entries]


def _checkpoints(path: Path) -> list[Path]:
    path = path.expanduser()
    return [path] if path.is_file() else sorted([*path.glob(WEIGHTS), *path.glob(f"*/{WEIGHTS}")])


def _load(entry: Entry, named: bool, device: torch.device) -> Contestant:
    try:
        if named and entry.name != "iqagl":
            peer = peers.Peer(entry.name, device, **entry.options)
            return Contestant(entry, {entry.title: peer}, lower_better=peer.lower_better)
        paths = [None] if named else _checkpoints(Path(entry.name))
        metrics = {
            entry.title if len(paths) == 1 else f"{entry.title} #{number}": Metric(
                **{"pretrained_model_path": path, **entry.options}
            ).to(device)
            for number, path in enumerate(paths, 1)
        }
    except ConfigError:
        raise
    except Exception as error:  # Peers fail to download in many ways; the others must still run.
        cause = str(error).strip().splitlines()[:1]
        return Contestant(entry, unavailable=": ".join([type(error).__name__, *cause]))
    provenance = {name: m.weights.provenance for name, m in metrics.items() if m.weights}
    return Contestant(entry, dict(metrics), provenance)

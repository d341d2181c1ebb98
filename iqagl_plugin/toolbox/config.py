"""A training config as pyiqa's loop takes it, checked in full."""

from dataclasses import dataclass, field
from typing import Any, Literal

from iqagl_plugin.errors import ConfigError
from iqagl_plugin.model.config import configure
from iqagl_plugin.options import require_positive
from iqagl_plugin.training.settings import DataSettings, TrainSettings


@dataclass(frozen=True)
class Logger:
    """pyiqa's `logger`. Frequencies are in steps; every epoch also ends with a checkpoint."""

    print_freq: int = 50
    save_latest_freq: int = 200
    use_tb_logger: bool = True

    def __post_init__(self) -> None:
        require_positive(self, "print_freq", "save_latest_freq")


@dataclass(frozen=True)
class Datasets:
    """One set, whose split gives the validation and test pairs too."""

    train: DataSettings


@dataclass(frozen=True)
class RunConfig:
    """The whole file. The stock launcher needs every key but `network`; ours has defaults."""

    name: str
    """Recorded as the weights' version."""
    datasets: Datasets
    network: dict[str, Any] = field(default_factory=dict)
    """A `preset`, and changes to it."""
    train: TrainSettings = field(default_factory=TrainSettings)
    manual_seed: int = 0
    num_gpu: Literal[0, 1] = 1
    """For each process: 1 uses a GPU if there is one. `torchrun` starts one process a GPU."""
    logger: Logger = field(default_factory=Logger)
    model_type: Literal["IqaglModel"] = "IqaglModel"
    path: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        configure(**self.network)
        if self.manual_seed < 0:
            raise ConfigError(f"manual_seed must be 0 or more, not {self.manual_seed}")
        if self.path:
            raise ConfigError("path must be empty: use --output, --resume and train.start_from")

"""A run's settings. Their defaults are what the shipped configs leave unsaid."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from iqagl_plugin.data.datasets import DataConfig
from iqagl_plugin.data.splits import SplitConfig
from iqagl_plugin.errors import ConfigError
from iqagl_plugin.model.config import PATCH
from iqagl_plugin.model.runtime import Precision
from iqagl_plugin.options import require_positive


@dataclass(frozen=True)
class Limits:
    """At most this many pairs on each side of the split, drawn by the split's seed."""

    train: int | None = None
    val: int | None = None
    test: int | None = None

    def __post_init__(self) -> None:
        require_positive(self, "train", "val", "test")


@dataclass(frozen=True)
class DataSettings(DataConfig):
    """A config's `datasets.train`: the set, its split, and how pyiqa's loader serves it."""

    split: SplitConfig = field(default_factory=SplitConfig)
    pristine: float | None = None
    """The rating of an unaltered image, which becomes the score 1. By default the range's best."""
    limit: Limits = field(default_factory=Limits)
    leave_out: tuple[str, ...] = ()
    """Distortion types that are neither trained nor validated on."""
    only: tuple[str, ...] = ()
    """If given, the only distortion types that are used at all."""
    synthetic: int = 0
    """How many model-labelled pairs to make from the training references, and add."""
    twins: int = 0
    """How many pairs are also shown in a second orientation, to be given the same score."""
    crop: int | None = None
    """The side of random crops. None trains on whole images, whose features are cached."""
    corner: int | None = None
    """The side of one fixed corner of each pair to train on. Unlike random crops, it is cached."""
    cache: Path = Path("datasets/cache")
    batch_size_per_gpu: int = 16
    num_worker_per_gpu: int = 0
    pin_memory: bool = False
    type: Literal["IqaglDataset"] = "IqaglDataset"
    phase: Literal["train"] = "train"

    def __post_init__(self) -> None:
        super().__post_init__()
        require_positive(self, "batch_size_per_gpu")
        if self.crop is not None and self.corner is not None:
            raise ConfigError("choose crop or corner, and set the other to null")
        name, side = ("crop", self.crop) if self.corner is None else ("corner", self.corner)
        if side is not None and side < PATCH:
            raise ConfigError(f"{name} must be at least {PATCH}, not {side}")
        if min(self.synthetic, self.twins, self.num_worker_per_gpu) < 0:
            raise ConfigError("synthetic, twins and num_worker_per_gpu must be 0 or more")
        if self.twins and side:
            raise ConfigError(f"twins need whole images: remove {name}, or set twins to 0")


@dataclass(frozen=True)
class TrainSettings:
    """A config's `train`: mean squared error, AdamW, a linear warm-up and cosine annealing."""

    total_epoch: int = 10
    learning_rate: float = 6e-3
    weight_decay: float = 0.05
    warmup: float = 0.2
    """The share of the steps that the warm-up takes."""
    start_from: str | None = None
    """"shipped", or a weights file, to fine-tune."""
    precision: Precision = "float32"
    """Of the frozen backbones while training. Testing is in float32."""
    test: bool = True
    """False skips the test phase, so that a search sees validation figures alone."""
    test_on: tuple[DataConfig, ...] = ()
    """Other rated sets to test on, besides the test split."""

    def __post_init__(self) -> None:
        require_positive(self, "total_epoch", "learning_rate")
        if not (self.weight_decay >= 0 and 0 <= self.warmup < 1):
            raise ConfigError("weight_decay must be 0 or more, and warmup from 0 to below 1")

"""The metric's options."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from iqagl_plugin.errors import ConfigError
from iqagl_plugin.model.runtime import Runtime


@dataclass(frozen=True)
class MetricOptions(Runtime):
    """Which weights to use, and what to do to the images first."""

    pretrained: bool = True
    """False gives an untrained head, unless a path is given."""
    pretrained_model_path: Path | None = None
    network: dict[str, Any] = field(default_factory=dict)
    """For an untrained head: a `preset`, and changes to it."""
    check_input_range: bool = True
    crop_border: int = 0
    test_y_channel: bool = False
    channel_order: Literal["rgb", "bgr"] = "rgb"
    """Of NumPy arrays. Files, PIL images and tensors are always RGB."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.crop_border < 0:
            raise ConfigError(f"crop_border must be 0 or more, not {self.crop_border}")
        if self.trained and (self.network or not self.pretrained_backbones):
            raise ConfigError(
                "trained weights fix the network and its backbones: change them only together "
                "with pretrained=False"
            )

    @property
    def trained(self) -> bool:
        """Whether the head comes from a file."""
        return self.pretrained or self.pretrained_model_path is not None

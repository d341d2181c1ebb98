"""How a network runs, as opposed to what it computes."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import torch

from iqagl_plugin.model.config import PATCH
from iqagl_plugin.model.deformable import Backend
from iqagl_plugin.model.tiling import round_up
from iqagl_plugin.options import require_positive

Precision = Literal["float32", "bfloat16"]


@dataclass(frozen=True)
class Runtime:
    """Of these options only `precision` changes a trained score by more than rounding."""

    precision: Precision = "float32"
    """Of the backbones. All else is float32."""
    backend: Backend = "auto"
    """Of the deformable convolution."""
    tile: int | None = None
    """The side in pixels of what is computed at once. It bounds memory."""
    backbone_dir: Path | None = None
    pretrained_backbones: bool = True
    """False gives random backbones, to measure cost where nothing can be downloaded."""

    def __post_init__(self) -> None:
        require_positive(self, "tile")

    def tile_on(self, device: torch.device) -> int:
        """The tile's side. A CPU is fastest on maps that are small enough to be reused."""
        return round_up(self.tile or (448 if device.type == "cpu" else 2048), PATCH)

    def batch_on(self, device: torch.device, pixels: int) -> int:
        """How many images of this many pixels are best run at once: a tile's worth."""
        return max(1, self.tile_on(device) ** 2 // pixels)

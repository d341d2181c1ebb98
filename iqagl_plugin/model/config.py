"""Everything that decides a score, apart from the learned weights: one config, two presets."""

import dataclasses
from dataclasses import dataclass, field
from typing import Any, Literal

from iqagl_plugin.errors import ConfigError
from iqagl_plugin.options import merge, parse, refuse_unknown, require_positive

PATCH = 32
"""The side of a patch in pixels, and so the least side of an image."""


@dataclass(frozen=True)
class BackboneConfig:
    """A frozen timm model, and how an image is shown to it."""

    name: str
    layers: tuple[int, ...]
    """timm's `out_indices`. Nothing past the last one is run."""
    window: int | None = None
    """The side in pixels of the squares that it sees one by one; None if it is convolutional."""
    window_input: int | None = None
    """The side to which a window is scaled first."""
    positions: bool = True
    """False hides from a ViT where in its window a token lies, which would show as seams."""
    channels: int | None = None
    """How many principal components stand for its features; None keeps every channel."""
    groups: tuple[int, ...] = ()
    """For each layer, into how many groups its channels' moment ratios are averaged."""
    options: dict[str, Any] = field(default_factory=dict)
    """Further arguments of `timm.create_model`."""
    # These four are filled in when the backbone is loaded, and are stored with a head.
    revision: str | None = None
    sha256: str | None = None
    mean: tuple[float, ...] | None = None
    std: tuple[float, ...] | None = None

    def __post_init__(self) -> None:
        require_positive(self, "window", "window_input", "channels", "groups")
        if not self.layers or min(self.layers) < 0 or list(self.layers) != sorted({*self.layers}):
            raise ConfigError(f"layers must rise from 0 or more, not {list(self.layers)}")
        if self.groups and len(self.groups) != len(self.layers):
            raise ConfigError("groups must be empty, or have one entry for each of the layers")
        if self.window and self.window % PATCH:
            raise ConfigError(f"window must be a multiple of {PATCH}, not {self.window}")


@dataclass(frozen=True)
class NetworkConfig:
    """The network's modules and sizes. The defaults are the default preset's."""

    global_backbone: BackboneConfig | None = BackboneConfig(
        "vit_tiny_patch16_224.augreg_in21k_ft_in1k", (3,), 256, 128, positions=False, channels=16
    )
    local_backbone: BackboneConfig | None = BackboneConfig(
        "resnet50.tv_in1k", (0, 1), channels=32, groups=(8, 16)
    )
    pixels: bool = True
    """Whether distances between pixels join those between features."""
    cell: Literal[8, 16, 32] = 16
    """The side in pixels of a cell of the grid on which global and local features are fused."""
    deformable: bool = True
    max_offset: float = 2.0
    """The bound on the deformable convolution's offsets, in cells of the local map."""
    local_channels: int = 8
    fused_channels: int = 8
    interaction: Literal["bilinear", "difference"] = "bilinear"
    softness: float = 1e-4
    """Bilinear features much smaller than this are not enlarged by Eq. 2."""
    hidden: int = 48
    gate: bool = True
    weighting: Literal["gru", "uniform"] = "gru"
    gru_hidden: int = 16
    gru_order: Literal["rows", "raster"] = "rows"
    """Each row of patches on its own, from both ends; or all patches as one sequence."""

    def __post_init__(self) -> None:
        sizes = ("local_channels", "fused_channels", "hidden", "gru_hidden")
        require_positive(self, "max_offset", "softness", *sizes)
        if not (self.global_backbone or self.local_backbone):
            raise ConfigError("at least one of global_backbone and local_backbone is needed")


PRESETS = {
    "default": NetworkConfig(),
    "paper": NetworkConfig(
        global_backbone=BackboneConfig("vit_base_patch8_224", (0, 1, 2, 3, 4), window=224),
        local_backbone=BackboneConfig("resnet50.a1_in1k", (4,), window=224),
        pixels=False,
        cell=8,
        local_channels=256,
        fused_channels=32,
        softness=1e-10,
        hidden=256,
        gate=False,
        gru_hidden=64,
        gru_order="raster",
    ),
}


def configure(preset: str = "default", **changes: Any) -> NetworkConfig:
    """A preset with changes. A mapping changes only the backbone's options that it names."""
    refuse_unknown([preset], PRESETS, "network.preset")
    return parse(NetworkConfig, merge(dataclasses.asdict(PRESETS[preset]), changes), "network")

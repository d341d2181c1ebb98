"""Fusing global and local features, up to the compressed maps D′ and R′."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from iqagl_plugin.model.config import NetworkConfig
from iqagl_plugin.model.deformable import Backend, deformable_convolution
from iqagl_plugin.model.tiling import Layout, regrid


class LocalBranch(nn.Module):
    """Deformable convolution of a local map, then alignment to the fusion grid."""

    def __init__(
        self, config: NetworkConfig, local: Layout, guide: Layout | None, backend: Backend
    ) -> None:
        super().__init__()
        width = config.local_channels
        self.local, self.guide, self.backend = local, guide, backend
        self.max_offset, self.cell = config.max_offset, config.cell
        # The deformable convolution's cost grows with its channels, so they are cut first.
        self.reduce = nn.Conv2d(local.channels, width, 1)
        self.convolution = nn.Conv2d(width, width, 3, padding=1, bias=False)
        self.align = nn.Conv2d(width, config.fused_channels, 3, padding=1)
        self.offset: nn.Conv2d | None = None
        if config.deformable:
            self.offset = nn.Conv2d((guide or local).channels, 18, 1)
            for parameter in self.offset.parameters():
                nn.init.zeros_(parameter)
        self.reach = (math.ceil(config.max_offset) + 2) * local.stride + config.cell

    def offsets(self, reference: Tensor) -> Tensor | None:
        """Each tap's (dy, dx), from the reference's global map, or its local one if it has none."""
        if self.offset is None:
            return None
        stride = (self.guide or self.local).stride
        return regrid(self.max_offset * self.offset(reference).tanh(), stride, self.local.stride)

    def forward(self, local: Tensor, offsets: Tensor | None) -> Tensor:
        """Return (B, fused_channels, H / cell, W / cell)."""
        reduced = self.reduce(local)
        if offsets is None:
            sampled = self.convolution(reduced)
        else:
            weight = self.convolution.weight
            sampled = deformable_convolution(reduced, offsets, weight, self.backend)
        aligned: Tensor = self.align(regrid(F.gelu(sampled), self.local.stride, self.cell))
        return aligned


class Fusion(nn.Module):
    """The distorted image's and the reference's maps to D′ and R′, with the same weights."""

    def __init__(self, config: NetworkConfig, layouts: dict[str, Layout], backend: Backend) -> None:
        super().__init__()
        self.names = [name for name in ("vit", "cnn") if name in layouts]
        self.guide, local = layouts.get("vit"), layouts.get("cnn")
        width, self.cell = config.fused_channels, config.cell
        self.local = LocalBranch(config, local, self.guide, backend) if local else None
        self.project = nn.Conv2d(self.guide.channels, width, 1) if self.guide else None
        self.compress = nn.Conv2d(width * len(self.names), width, 1)
        self.reach = self.local.reach if self.local else 0

    def forward(self, *maps: Tensor) -> tuple[Tensor, Tensor]:
        """`maps` are the distorted image's, in the order of `names`, then the reference's."""
        distorted, reference = maps[: len(self.names)], maps[len(self.names) :]
        offsets = self.local.offsets(reference[0]) if self.local else None
        return self._fuse(distorted, offsets), self._fuse(reference, offsets)

    def _fuse(self, maps: tuple[Tensor, ...], offsets: Tensor | None) -> Tensor:
        parts = []
        if self.guide and self.project:
            parts.append(regrid(self.project(maps[0]), self.guide.stride, self.cell))
        if self.local:
            parts.append(self.local(maps[-1], offsets))
        compressed: Tensor = self.compress(torch.cat(parts, 1))
        return compressed

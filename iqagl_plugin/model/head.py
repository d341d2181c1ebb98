"""All that is learned: from the evidence about a pair to its score."""

from collections.abc import Iterable

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from iqagl_plugin.model.bilinear import bilinear_pool, normalise
from iqagl_plugin.model.config import PATCH, NetworkConfig
from iqagl_plugin.model.fusion import Fusion
from iqagl_plugin.model.gate import Gate, Responses, pattern_and_level
from iqagl_plugin.model.pixels import SQUARED_ERROR
from iqagl_plugin.model.pooling import (
    Assessment,
    QualityBranch,
    WeightBranch,
    bounded_exp,
    weighted_sum,
)
from iqagl_plugin.model.runtime import Runtime
from iqagl_plugin.model.tiling import Layout, Size, cell_mean, regrid, round_up, tiled

Evidence = dict[str, dict[str, Tensor]]
"""What each frozen view says of a pair: maps named "distorted", "reference" and "distances"."""


class Head(nn.Module):
    """Fusion, bilinear pooling, the quality and weight branches, and the gate."""

    def __init__(
        self, config: NetworkConfig, layouts: dict[str, Layout], distances: int, runtime: Runtime
    ) -> None:
        super().__init__()
        self.config, self.runtime = config, runtime
        self.fusion = Fusion(config, layouts, runtime.backend)
        width = config.fused_channels
        features = width**2 if config.interaction == "bilinear" else width
        # The energy of each channel of Dif is a distance too, so the gate works with no others.
        responses = distances + width if config.gate or distances else 0
        self.responses = Responses(responses) if responses else None
        context = layouts["pixels"].channels if config.pixels else 0
        features += (responses + 1 if responses else 0) + context
        self.quality = QualityBranch(config, features)
        self.weight = WeightBranch(config, features) if config.weighting == "gru" else None
        self.guide = layouts[self.fusion.names[0]]
        self.gate = Gate(responses, context + self.guide.channels) if config.gate else None

    def forward(self, evidence: Evidence, size: Size) -> Assessment:
        """Assess pairs of `size` pixels, before padding."""
        maps = [
            evidence[name][role]
            for role in ("distorted", "reference")
            for name in self.fusion.names
        ]
        padded = round_up(size[0], PATCH), round_up(size[1], PATCH)
        tile, margin = self.runtime.tile_on(maps[0].device), round_up(self.fusion.reach, PATCH)
        interaction, energy = tiled(self._interact, maps, padded, tile, margin)
        parts, responses = [interaction.movedim(1, 3)], None
        if self.responses:
            responses = self.responses(torch.cat([*_distances(evidence), energy], 1).movedim(1, 3))
            parts += pattern_and_level(responses)
        context = [evidence["pixels"]["reference"].movedim(1, 3)] if self.config.pixels else []
        features = torch.cat(parts + context, 3)
        quality, weight = self.quality(features), self.weight(features) if self.weight else None
        coverage = _coverage(size, quality)
        if self.gate is None:
            weight = torch.ones_like(quality) if weight is None else bounded_exp(weight)
            return weighted_sum(quality, weight * coverage)
        guide = regrid(evidence[self.fusion.names[0]]["reference"], self.guide.stride, PATCH)
        reference = torch.cat([*context, guide.movedim(1, 3)], 3)
        error = torch.zeros_like(quality)
        if self.config.pixels:
            error = evidence["pixels"]["distances"][:, SQUARED_ERROR].sum(1)
        assessment: Assessment = self.gate(quality, weight, responses, reference, error, coverage)
        return assessment

    def calibrate(self, examples: Iterable[Evidence]) -> None:
        """Measure each frozen distance in units of its mean over some training pairs."""
        if self.responses is None:
            return
        means = [torch.cat(found, 1).mean((0, 2, 3)) for e in examples if (found := _distances(e))]
        if means:
            self.responses.typical[: len(means[0])] = torch.stack(means).mean(0).clamp_min(1e-6)

    def _interact(self, *maps: Tensor) -> tuple[Tensor, Tensor]:
        """FFea′, and the mean of Dif², as (B, C, h, w) maps of patches."""
        distorted, reference = self.fusion(*maps)
        difference, cells = distorted - reference, PATCH // self.config.cell
        energy = cell_mean(difference.square(), cells)
        if self.config.interaction == "difference":
            return F.avg_pool2d(difference, cells), energy
        pooled = bilinear_pool(difference, distorted, cells)
        return normalise(pooled, self.config.softness).movedim(3, 1), energy


def _distances(evidence: Evidence) -> list[Tensor]:
    views = (evidence[name] for name in sorted(evidence))
    return [view["distances"] for view in views if "distances" in view]


def _coverage(size: Size, patches: Tensor) -> Tensor:
    """The share of each patch that is image and not padding, as (h, w)."""
    rows, columns = (
        (side - PATCH * torch.arange(count, device=patches.device)).clamp_max(PATCH) / PATCH
        for side, count in zip(size, patches.shape[1:], strict=True)
    )
    return rows[:, None] * columns

"""The frozen ways of looking at an image. Each encodes one image, and compares two encodings."""

from collections.abc import Iterable

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from iqagl_plugin.errors import ConfigError
from iqagl_plugin.model import pixels
from iqagl_plugin.model.backbone import Backbone
from iqagl_plugin.model.config import PATCH, BackboneConfig
from iqagl_plugin.model.runtime import Runtime
from iqagl_plugin.model.tiling import Layout, pad, regrid, round_up, tiled

_FINEST_STRIDE = 8


class PixelView(nn.Module):
    """The pixels themselves."""

    layout = Layout(pixels.CONTEXT, PATCH)
    distances = pixels.DISTANCES

    def __init__(self, runtime: Runtime) -> None:
        super().__init__()
        self.runtime = runtime

    def encode(self, image: Tensor) -> list[Tensor]:
        """Nothing is computed ahead: padded or filtered copies would multiply the memory."""
        return [image]

    def compare(self, distorted: list[Tensor], reference: list[Tensor]) -> dict[str, Tensor]:
        """The pixel distances, and the reference's contrast and brightness."""
        height, width = (round_up(side, PATCH) for side in distorted[0].shape[2:])
        distances, context = tiled(
            lambda d, r: pixels.compare_pixels(pad(d), pad(r), PATCH),
            [*distorted, *reference],
            (height, width),
            self.runtime.tile_on(distorted[0].device),
            round_up(pixels.REACH, PATCH),
        )
        return {"distances": distances, "reference": context}


class FeatureView(nn.Module):
    """A backbone's features, cut down to a map for fusion and each channel's patch moments."""

    power: Tensor
    projection: Tensor
    centre: Tensor

    def __init__(self, config: BackboneConfig, cell: int, runtime: Runtime) -> None:
        super().__init__()
        self.runtime = runtime
        self.backbone = Backbone(config, runtime)
        self.config = self.backbone.config
        total = sum(self.backbone.channels)
        uneven = any(c % g for c, g in zip(self.backbone.channels, config.groups, strict=False))
        if uneven or (config.channels or 0) > total:
            raise ConfigError(
                f"the layers of {config.name} have {self.backbone.channels} channels: groups must "
                "divide them, and channels must not exceed their sum"
            )
        self.stride = max(_FINEST_STRIDE, *self.backbone.strides)
        self.layout = Layout(config.channels or total, max(cell, self.stride))
        self.distances = 2 * sum(config.groups) + (config.channels or 0) if config.groups else 0
        if config.groups:
            self.register_buffer("power", torch.ones(total, 1, 1))
        if config.channels:
            self.register_buffer("projection", torch.randn(config.channels, total) / total**0.5)
            self.register_buffer("centre", torch.zeros(config.channels))

    def encode(self, image: Tensor) -> list[Tensor]:
        """The map and, if there are groups, each channel's mean and mean square in each patch."""
        return self._tiled(image, project=True)

    def compare(self, distorted: list[Tensor], reference: list[Tensor]) -> dict[str, Tensor]:
        """Both maps on the fusion's grid and, if there are groups, the distances."""
        found = {
            role: regrid(encoding[0], self.stride, self.layout.stride)
            for role, encoding in (("distorted", distorted), ("reference", reference))
        }
        if self.config.groups:
            distances = self._moment_ratios(distorted[1:], reference[1:])
            if self.config.channels:
                distances.append(self._masked_errors(distorted[0], reference[0]))
            found["distances"] = torch.cat(distances, 1)
        return found

    @torch.no_grad()
    def calibrate(self, images: Iterable[Tensor]) -> None:
        """Fit the channels' scales, and the whitening projection on their principal components."""
        if not (self.config.groups or self.config.channels):
            return
        cells, powers = [], []
        for image in images:
            merged, *moments = self._tiled(image, project=False)
            flat = merged.movedim(1, 3).flatten(0, 2)
            cells.append(flat[:: 1 + len(flat) // 1024].cpu().double())
            powers += [square.mean((0, 2, 3)) for square in moments[1:]]
        if self.config.groups:
            self.power[:, 0, 0] = torch.stack(powers).mean(0) + 1e-6
        if self.config.channels:
            samples = torch.cat(cells)
            scale = (samples.square().mean(0) + 1e-6).rsqrt()
            variances, axes = torch.linalg.eigh(torch.cov((samples * scale).T, correction=0))
            leading = (axes * (variances.abs() + 1e-3).rsqrt())[:, -self.config.channels :]
            self.projection.copy_(leading.T * scale)
            self.centre.copy_(-(leading.T * scale) @ samples.mean(0))

    def _tiled(self, image: Tensor, project: bool) -> list[Tensor]:
        tile = round_up(self.runtime.tile_on(image.device), self.config.window or PATCH)
        padded = pad(image)
        size = padded.shape[2], padded.shape[3]
        margin = self.backbone.margin
        return tiled(lambda part: self._encode(part, project), [padded], size, tile, margin)

    def _encode(self, image: Tensor, project: bool) -> list[Tensor]:
        layers = list(zip(self.backbone(image), self.backbone.strides, strict=True))
        merged = torch.cat([regrid(grid, step, self.stride) for grid, step in layers], 1)
        moments = []
        if self.config.groups:
            # Fresh memory of this size costs more than the arithmetic, so it is reused.
            square = Tensor.square if merged.requires_grad else Tensor.square_
            squares = [regrid(square(grid), stride, PATCH) for grid, stride in layers]
            moments = [regrid(merged, self.stride, PATCH), torch.cat(squares, 1)]
        if project and self.config.channels:
            merged = F.conv2d(merged, self.projection[..., None, None], self.centre)
        return [merged, *moments]

    def _masked_errors(self, distorted: Tensor, reference: Tensor) -> Tensor:
        """Each principal component's squared error in a patch, over its variance there."""

        def mean(grid: Tensor) -> Tensor:
            return regrid(grid, self.stride, PATCH)

        squares = mean(distorted.square() + reference.square())
        variance = squares - mean(distorted).square() - mean(reference).square()
        return mean((distorted - reference).square()) / (variance.clamp_min(0) + 0.1)

    def _moment_ratios(self, distorted: list[Tensor], reference: list[Tensor]) -> list[Tensor]:
        """(x − y)² / (x² + y² + c) of the channels' patch means, then of their deviations.

        These are SSIM's luminance and contrast terms, taken from 1. They ignore where in a patch a
        feature lies, so a texture that is moved or redrawn costs little.
        """
        ratios = []
        for x, y in zip(self._moments(*distorted), self._moments(*reference), strict=True):
            ratio = (x - y).square() / (x.square() + y.square() + 0.05 * self.power)
            layers = ratio.split(self.backbone.channels, 1)
            for layer, groups in zip(layers, self.config.groups, strict=True):
                ratios.append(layer.unflatten(1, (groups, -1)).mean(2))
        return ratios

    def _moments(self, mean: Tensor, square: Tensor) -> tuple[Tensor, Tensor]:
        # The floor keeps the root's gradient finite, and its rounding errors small, on flat areas.
        return mean, ((square - mean.square()).clamp_min(0) + 1e-4 * self.power).sqrt()


View = PixelView | FeatureView

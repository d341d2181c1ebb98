"""Maps of an image at several strides: changing the stride, and computing them tile by tile."""

from collections.abc import Callable, Sequence
from itertools import product
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from iqagl_plugin.model.config import PATCH

Size = tuple[int, int]


class Layout(NamedTuple):
    """A map's number of channels, and the side of its cells in pixels."""

    channels: int
    stride: int


def round_up(value: int, step: int) -> int:
    """The least multiple of `step` that is at least `value`."""
    return (value + step - 1) // step * step


def pad(image: Tensor) -> Tensor:
    """Mirror the bottom and right edges outward to whole patches."""
    height, width = image.shape[2:]
    padding = (0, round_up(width, PATCH) - width, 0, round_up(height, PATCH) - height)
    if not torch.compiler.is_exporting() and not any(padding):
        return image
    return F.pad(image, padding, "reflect")


def tiled(
    function: Callable[..., Sequence[Tensor]],
    maps: Sequence[Tensor],
    size: Size,
    tile: int,
    margin: int = 0,
) -> list[Tensor]:
    """Return `function(*maps)`, computed on tiles and stitched.

    Every input and output is a (B, C, h, w) map of one image of `size` pixels, each at a stride
    of its own. `tile` and `margin` are in pixels, and multiples of every stride. The result is
    exact if no output depends on anything further than `margin` away. An export is not tiled,
    because its graph cannot branch on the size.
    """
    if torch.compiler.is_exporting() or size[0] * size[1] <= tile * tile:
        return list(function(*maps))
    results: list[Tensor] = []
    # The margins come out of the tile, unless they would then be most of it.
    step = max(tile - 2 * margin, min(tile, 4 * margin))
    for (top, bottom), (left, right) in product(_spans(size[0], step), _spans(size[1], step)):
        y0, y1 = max(top - margin, 0), min(bottom + margin, size[0])
        x0, x1 = max(left - margin, 0), min(right + margin, size[1])
        parts = function(*(_crop(whole, size[0], y0, y1, x0, x1) for whole in maps))
        for index, part in enumerate(parts):
            if index == len(results):
                stride = (y1 - y0) // part.shape[2]
                results.append(part.new_empty(*part.shape[:2], *(side // stride for side in size)))
            core = _crop(part, y1 - y0, top - y0, bottom - y0, left - x0, right - x0)
            _crop(results[index], size[0], top, bottom, left, right).copy_(core)
    return results


def _spans(length: int, tile: int) -> list[tuple[int, int]]:
    return [(start, min(start + tile, length)) for start in range(0, length, tile)]


def _crop(grid: Tensor, height: int, top: int, bottom: int, left: int, right: int) -> Tensor:
    """Cut a box, given in pixels, from a map of an image that is `height` pixels high."""
    stride = height // grid.shape[2]
    return grid[..., top // stride : bottom // stride, left // stride : right // stride]


def cell_mean(grid: Tensor, cell: int) -> Tensor:
    """Average a (B, C, H, W) map over squares of `cell`, which divides H and W.

    On maps of few channels this is several times faster than `avg_pool2d`.
    """
    rows = grid.unflatten(2, (-1, cell)).sum(3)
    return rows.unflatten(3, (-1, cell)).sum(4) / cell**2


def regrid(grid: Tensor, stride: int, wanted: int) -> Tensor:
    """Bring a map from one stride to another, by averaging cells or by repeating them."""
    if wanted > stride:
        return F.avg_pool2d(grid, wanted // stride)
    if wanted < stride:
        repeated: Tensor = F.interpolate(grid, scale_factor=stride // wanted)
        return repeated
    return grid

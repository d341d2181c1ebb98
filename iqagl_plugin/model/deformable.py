"""Deformable convolution (Dai et al., 2017): one interface, three back ends, the same weights."""

import importlib.util
import math
from collections.abc import Callable
from functools import cache
from typing import Literal

import torch
import torchvision
from torch import Tensor
from torch.nn import functional as F

from iqagl_plugin.errors import ConfigError

Backend = Literal["auto", "grid_sample", "torchvision", "mmcv"]


def deformable_convolution(
    features: Tensor, offsets: Tensor, weight: Tensor, backend: Backend = "auto"
) -> Tensor:
    """y(p) = Σₖ weightₖ · features(p + k + offsetₖ(p)), sampled bilinearly, zero outside the map.

    `features` is (B, C, H, W), `weight` (O, C, 3, 3), the result (B, O, H, W). `offsets` is
    (B, 18, H, W): dy and dx for each tap, row by row, in cells.
    """
    # Sampling positions need float32: half precision cannot tell apart the cells of a wide map.
    with torch.autocast(features.device.type, enabled=False):
        operation = _BACKENDS[choose_backend(backend, features.device)]
        return operation(features.float(), offsets.float(), weight.float())


def choose_backend(backend: Backend, device: torch.device) -> Backend:
    """Resolve "auto": mmcv on CUDA if it has its ops, and otherwise `grid_sample`."""
    if backend == "auto":
        return "mmcv" if device.type == "cuda" and has_mmcv_ops() else "grid_sample"
    if backend == "mmcv" and not has_mmcv_ops():
        raise ConfigError("the mmcv back end needs mmcv built with its ops; mmcv-lite has none")
    return backend


@cache
def has_mmcv_ops() -> bool:
    """Whether mmcv is installed with its compiled extension, without which `mmcv.ops` fails."""
    return all(importlib.util.find_spec(name) for name in ("mmcv", "mmcv._ext"))


def sampling_positions(offsets: Tensor) -> tuple[Tensor, Tensor]:
    """The row and the column at which each tap samples, as two (B, 9, H, W) maps."""
    taps = torch.arange(9, device=offsets.device).view(9, 1, 1)
    rows = torch.arange(offsets.shape[2], device=offsets.device).view(-1, 1) + (taps // 3 - 1)
    columns = torch.arange(offsets.shape[3], device=offsets.device) + (taps % 3 - 1)
    return rows + offsets[:, 0::2], columns + offsets[:, 1::2]


def _with_grid_sample(features: Tensor, offsets: Tensor, weight: Tensor) -> Tensor:
    batch, _, height, width = features.shape
    y, x = sampling_positions(offsets)
    grid = torch.stack([(2 * x + 1) / width - 1, (2 * y + 1) / height - 1], dim=-1).flatten(1, 2)
    samples = F.grid_sample(features, grid, align_corners=False)
    kernel = weight.flatten(1).expand(batch, -1, -1)  # A broadcast `@` would copy the samples.
    mixed = torch.bmm(kernel, samples.reshape(batch, -1, height * width))
    return mixed.reshape(batch, -1, height, width)


def _with_torchvision(features: Tensor, offsets: Tensor, weight: Tensor) -> Tensor:
    result: Tensor = torchvision.ops.deform_conv2d(features, offsets, weight, padding=(1, 1))
    return result


def _with_mmcv(features: Tensor, offsets: Tensor, weight: Tensor) -> Tensor:
    from mmcv.ops import deform_conv2d

    # mmcv needs contiguous maps no smaller than the kernel, and a step that divides the batch.
    batch, _, height, width = features.shape
    padding = (0, max(3 - width, 0), 0, max(3 - height, 0))
    features, offsets = (F.pad(grid, padding).contiguous() for grid in (features, offsets))
    step = math.gcd(batch, 32)
    result: Tensor = deform_conv2d(
        features, offsets, weight.contiguous(), 1, 1, 1, 1, 1, False, step
    )
    return result[..., :height, :width]


_BACKENDS: dict[Backend, Callable[[Tensor, Tensor, Tensor], Tensor]] = {
    "grid_sample": _with_grid_sample,
    "torchvision": _with_torchvision,
    "mmcv": _with_mmcv,
}

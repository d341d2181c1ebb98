"""Distances between the pixels of two images, for each patch. Nothing here is learned."""

import torch
from torch import Tensor
from torch.nn import functional as F

from iqagl_plugin.model.tiling import cell_mean

SCALES = (1, 2, 4, 8)
_TONE_SCALES = (2, 8)
DISTANCES = 8 + 18 * (len(SCALES) - 1) + 10 * len(_TONE_SCALES)
SQUARED_ERROR = slice(0, 3)
"""Where among the distances the squared errors of Y, Cb and Cr at full scale are."""
CONTEXT = len(SCALES) + 1
REACH = 2 * SCALES[-1]
"""How far outside a patch, in pixels, its distances look."""

# Contrasts whose squares are below these count as flat, so that errors there are not masked.
_FLAT_GRADIENT, _FLAT_DETAIL, _FAINT = 2e-3, 2e-4, 3e-3


def luma(image: Tensor) -> Tensor:
    """BT.601 luma of (B, 3, H, W) RGB, as (B, 1, H, W), on the same scale."""
    return 0.299 * image[:, :1] + 0.587 * image[:, 1:2] + 0.114 * image[:, 2:]


def compare_pixels(distorted: Tensor, reference: Tensor, patch: int) -> tuple[Tensor, Tensor]:
    """Return the distances (B, DISTANCES, h, w) and the reference's context (B, CONTEXT, h, w).

    Each distance is the patch mean of a term that is never negative, and 0 where the images agree.
    At each scale the terms are the squared errors of Y, Cb and Cr, and those of `_structure`.
    Some scales add those of `_tone`.

    The context is the log gradient energy of the reference's luma at each scale, and its mean.
    """
    d, r = _ycbcr(distorted), _ycbcr(reference)
    distances, context = [], []
    for scale in SCALES:
        if scale > 1:
            d, r = cell_mean(d, 2), cell_mean(r, 2)
        # The structure of Cb and Cr at full scale would be half of the work, and adds no accuracy.
        planes = 1 if scale == 1 else 3
        structure, energy = _structure(d[:, :planes], r[:, :planes])
        squared = (d - r).square()
        terms = [squared, *structure, *(_tone(d, r, squared) if scale in _TONE_SCALES else ())]
        distances += [cell_mean(term, patch // scale) for term in terms]
        context.append((cell_mean(energy[:, :1], patch // scale) + 1e-4).log() / 2 + 3)
    context.append(cell_mean(r[:, :1], patch // SCALES[-1]))
    return torch.cat(distances, 1), torch.cat(context, 1)


def _structure(d: Tensor, r: Tensor) -> tuple[list[Tensor], Tensor]:
    """Five terms for each plane, and |g_R|².

    With g the Prewitt gradient, f the detail that a 3×3 binomial blur removes, and
    n = |g_D|² + |g_R|² + c:

        edges gained    max(|g_D| − |g_R|, 0)² / n
        edges lost      max(|g_R| − |g_D|, 0)² / n
        worst edges     (gained + lost)²
        gradient error  |g_D − g_R|² / n
        detail error    (f_D − f_R)² / (blur(f_D² + f_R²) + c′)
    """
    (dx, dy, d_detail), (rx, ry, r_detail) = _filters(d), _filters(r)
    d_energy, r_energy = _length_squared(dx, dy), _length_squared(rx, ry)
    masking = (d_energy + r_energy).add_(_FLAT_GRADIENT).reciprocal()
    change = _root(d_energy) - _root(r_energy)
    signed = change * change.abs() * masking
    activity = _blur(_pad(_length_squared(d_detail, r_detail))).add_(_FLAT_DETAIL)
    terms = [
        signed.relu(),
        (-signed).relu(),
        signed.square(),
        _length_squared(dx - rx, dy - ry) * masking,
        (d_detail - r_detail).square() / activity,
    ]
    return terms, r_energy


def _tone(d: Tensor, r: Tensor, squared: Tensor) -> list[Tensor]:
    """Ten terms, given (D − R)². With x being Y, and then the saturation |(Cb, Cr)|:

    relative error  (D − R)² / (D² + R² + c″)
    worst errors    (D − R)⁴
    x gained        max(x_D − x_R, 0)²
    x lost          max(x_R − x_D, 0)²
    """
    d_saturation, r_saturation = (_root(_length_squared(x[:, 1:2], x[:, 2:])) for x in (d, r))
    change = torch.cat([d[:, :1] - r[:, :1], d_saturation - r_saturation], 1)
    signed = change * change.abs()
    relative = squared / _length_squared(d, r).add_(_FAINT)
    return [relative, squared.square(), signed.relu(), (-signed).relu()]


def _root(square: Tensor) -> Tensor:
    """The constant keeps the gradient finite at 0."""
    return (square + 1e-8).sqrt()


def _ycbcr(image: Tensor) -> Tensor:
    y = luma(image)
    return torch.cat([y, 0.564 * (image[:, 2:] - y), 0.713 * (image[:, :1] - y)], 1).contiguous()


def _length_squared(x: Tensor, y: Tensor) -> Tensor:
    return torch.addcmul(x * x, y, y)


def _pad(planes: Tensor) -> Tensor:
    return F.pad(planes, (1, 1, 1, 1), "replicate")


def _filters(planes: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Horizontal gradient, vertical gradient and detail. Sums of slices beat 3-channel kernels."""
    padded = _pad(planes)
    across = padded[..., 2:] - padded[..., :-2]
    down = padded[:, :, 2:] - padded[:, :, :-2]
    gx = (across[:, :, :-2] + across[:, :, 1:-1]).add_(across[:, :, 2:]).div_(3)
    gy = (down[..., :-2] + down[..., 1:-1]).add_(down[..., 2:]).div_(3)
    return gx, gy, planes - _blur(padded)


def _blur(padded: Tensor) -> Tensor:
    rows = (padded[:, :, :-2] + padded[:, :, 2:]).add_(padded[:, :, 1:-1], alpha=2)
    return (rows[..., :-2] + rows[..., 2:]).add_(rows[..., 1:-1], alpha=2).div_(16)

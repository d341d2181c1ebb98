"""Bilinear pooling: the paper's Eqs. 1 and 2."""

from torch import Tensor


def bilinear_pool(difference: Tensor, distorted: Tensor, cells: int) -> Tensor:
    """Eq. 1: FFea = AvgPool(Dif ⊗ D′) over patches of `cells` × `cells`.

    Two (B, C, H, W) maps give (B, H / cells, W / cells, C²), with Dif's channel the major index.
    """
    left, right = _by_patch(difference, cells), _by_patch(distorted, cells)
    return (left.transpose(3, 4) @ right).flatten(3) / cells**2


def normalise(features: Tensor, softness: float) -> Tensor:
    """Eq. 2: the signed square root, then unit L2 norm along the last axis.

    As written it is 0/0 where the images agree, and its slope is infinite at 0. `softness`
    guards both: zero maps to zero, and values well above it follow the equation.
    """
    root = features * (features.abs() + softness).rsqrt()
    return root * (root.square().sum(-1, keepdim=True) + softness).rsqrt()


def _by_patch(grid: Tensor, cells: int) -> Tensor:
    """(B, C, H, W) to (B, H / cells, W / cells, cells², C)."""
    split = grid.unflatten(3, (-1, cells)).unflatten(2, (-1, cells))
    return split.permute(0, 2, 4, 3, 5, 1).flatten(3, 4)

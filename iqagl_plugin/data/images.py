"""The one reader: every accepted kind of image becomes RGB floats."""

import hashlib
import math
import os
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from torch import Tensor

from iqagl_plugin.data.decoding import (
    DECODING_ERRORS,
    Picture,
    check_size,
    decode_file,
    decode_pillow,
)
from iqagl_plugin.errors import ImageError

ImageSource = str | os.PathLike[str] | Image.Image | NDArray[np.generic] | Tensor

BACKDROP = 0.5
"""The grey that shows through transparent pixels."""

_FULL_SCALE = {torch.uint8: 255, torch.uint16: 65535}


def read_image(source: ImageSource) -> Tensor:
    """Return `source` as a (B, 3, H, W) float32 tensor, on the scale 0 to 1.

    Arrays are (H, W) or (H, W, C), tensors (C, H, W) or (B, C, H, W), with C 1 or 3.
    Unsigned integers are divided by their type's maximum. Floats are taken as they are.
    """
    if isinstance(source, str | os.PathLike):
        return _from_file(Path(source))
    if isinstance(source, Image.Image):
        return _from_pillow(source)
    if isinstance(source, np.ndarray):
        return _from_array(source)
    if isinstance(source, Tensor):
        return _from_tensor(source)
    raise ImageError(
        f"cannot read a {type(source).__name__} as an image: "
        "pass a path, a PIL image, a NumPy array or a tensor"
    )


def check_range(image: Tensor, name: str) -> None:
    """Raise unless every value is within 0 to 1, give or take rounding."""
    low, high = image.detach().amin().item(), image.detach().amax().item()
    if not (math.isfinite(low) and math.isfinite(high)):
        raise ImageError(f"{name} holds NaN or infinite values")
    if low < -1e-6 or high > 1 + 1e-6:
        raise ImageError(
            f"{name} has values from {low:.6g} to {high:.6g}, outside 0 to 1: divide floats from 0 "
            "to 255 by 255, undo any normalisation, tone-map HDR, and clamp a small overshoot"
        )


def pixel_hash(source: ImageSource) -> str:
    """SHA-256 of an image's size and 8-bit RGB pixels: the same in every lossless file format."""
    pixels = read_image(source)[0].mul(255).round().byte().permute(1, 2, 0).cpu().numpy()
    height, width = pixels.shape[:2]
    return hashlib.sha256(f"{width}x{height}:".encode() + pixels.tobytes()).hexdigest()


def _from_file(path: Path) -> Tensor:
    try:
        picture = decode_file(path)
        image = _from_picture(picture)
        if picture.colour.dtype.kind == "f":
            check_range(image, "it")
    except DECODING_ERRORS as error:
        cause = getattr(error, "strerror", None) or error
        raise ImageError(f"cannot read {path}: {cause}") from error
    return image


def _from_pillow(image: Image.Image) -> Tensor:
    try:
        check_size(*image.size)
        return _from_picture(decode_pillow(image))
    except DECODING_ERRORS as error:
        name = getattr(image, "filename", None) or "the PIL image"
        raise ImageError(f"cannot read {name}: {error}") from error


def _from_picture(picture: Picture) -> Tensor:
    colour = _from_array(picture.colour)
    if picture.alpha is None:
        return colour
    alpha = _from_array(picture.alpha)
    return (colour * alpha).add_(1 - alpha[:, :1], alpha=BACKDROP)


def _from_array(array: NDArray[np.generic]) -> Tensor:
    if not (array.ndim == 2 or (array.ndim == 3 and array.shape[2] in (1, 3))):
        raise ImageError(f"an array must have shape (H, W) or (H, W, 1 or 3), not {array.shape}")
    if array.dtype.kind not in "biuf":
        raise ImageError(f"an array of type {array.dtype} is not an image")
    # Copying also serves read-only, reversed and big-endian arrays, which torch refuses.
    native = np.atleast_3d(array).astype(array.dtype.newbyteorder("="), order="C")
    return _from_tensor(torch.from_numpy(native).permute(2, 0, 1))


def _from_tensor(tensor: Tensor) -> Tensor:
    if tensor.ndim not in (3, 4) or tensor.shape[-3] not in (1, 3):
        raise ImageError(
            "a tensor must have shape (B, C, H, W) or (C, H, W) with 1 or 3 channels, "
            f"not {tuple(tensor.shape)}"
        )
    check_size(tensor.shape[-1], tensor.shape[-2])
    if tensor.dtype in _FULL_SCALE:
        tensor = tensor.float().div_(_FULL_SCALE[tensor.dtype])
    elif not tensor.is_floating_point():
        raise ImageError(
            f"pixels of type {tensor.dtype} have no known range: use uint8, uint16 or floats"
        )
    return (tensor if tensor.ndim == 4 else tensor[None]).float().expand(-1, 3, -1, -1)

"""From an image file, or a PIL image, to upright sRGB samples at their stored precision.

Pillow identifies the file and reads its header. It reduces deep colour to 8 bits, so those
samples come from imagecodecs, tifffile or OpenCV.
"""

import struct
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import imagecodecs
import numpy as np
import tifffile
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageFile, UnidentifiedImageError

from iqagl_plugin.errors import ImageError

MAX_PIXELS = 120_000_000

DECODING_ERRORS = (
    OSError,
    ValueError,
    SyntaxError,
    RuntimeError,
    EOFError,
    struct.error,
    cv2.error,
)
"""What the libraries raise for a damaged file."""

Samples = NDArray[Any]


class Picture(NamedTuple):
    """(H, W, 1 or 3) colour and (H, W, 1) alpha, as uint8, uint16 or floats."""

    colour: Samples
    alpha: Samples | None = None


def check_size(width: int, height: int) -> None:
    """Refuse an image past the limit."""
    if width * height > MAX_PIXELS:
        raise ImageError(f"{width}×{height} is past the limit of {MAX_PIXELS // 10**6} megapixels")


def decode_file(path: Path) -> Picture:
    """Decode a file. One that is too large is refused from its header."""
    if path.stat().st_size == 0:
        raise ImageError("the file is empty")
    try:
        image = Image.open(path)
    except Image.DecompressionBombError as error:
        raise ImageError(f"it is past the limit of {MAX_PIXELS // 10**6} megapixels") from error
    except UnidentifiedImageError:
        return _decode_tiff(path)  # Pillow does not know float colour TIFF.
    with image:
        check_size(*image.size)
        # A camera's JPEG may carry a preview or a gain map as a second frame.
        if getattr(image, "is_animated", False) and image.format != "MPO":
            raise ImageError("it is an animation or has several pages; save one frame on its own")
        if isinstance(image, ImageFile.ImageFile) and image.format in _DEEP:
            picture = _DEEP[image.format](image, path)
            if picture is not None:
                return picture
        return decode_pillow(image)


def decode_pillow(image: Image.Image) -> Picture:
    """Take a PIL image's samples, with its profile, transparency and orientation."""
    with _refusing_truncated_files():
        image.load()
    if image.mode.startswith("I;16") or (image.mode == "I" and image.format == "PPM"):
        return _finish_like(image, np.asarray(image).astype(np.uint16))
    if image.mode in ("I", "F"):
        return _finish_like(image, np.asarray(image))
    profile = image.info.get("icc_profile")
    if image.mode == "CMYK" and profile and profile[16:20] == b"CMYK":
        return _finish(_to_srgb(np.asarray(image), profile, "cmyk"), None, _orientation(image))
    mode = "L" if image.mode in ("1", "L", "LA") else "RGB"
    mode += "A" if image.has_transparency_data else ""
    return _finish_like(image, np.asarray(image if image.mode == mode else image.convert(mode)))


def _finish_like(image: Image.Image, samples: Samples) -> Picture:
    return _finish(samples, image.info.get("icc_profile"), _orientation(image))


def _orientation(image: Image.Image) -> int:
    return int(image.getexif().get(ExifTags.Base.Orientation) or 1)


def _finish(samples: Samples, profile: bytes | None, orientation: int) -> Picture:
    """Turn grey or RGB samples, with or without alpha, upright and to sRGB."""
    samples = np.atleast_3d(samples)
    if 5 <= orientation <= 8:
        samples = samples.swapaxes(0, 1)
    samples = np.flip(samples, _FLIPS.get(orientation, ()))
    colour, alpha = samples, None
    if samples.shape[2] in (2, 4):
        colour, alpha = samples[..., :-1], samples[..., -1:]
    # As in browsers, a profile for another kind of image is ignored.
    if profile and profile[16:20] == b"RGB ":
        colour = _to_srgb(np.broadcast_to(colour, (*colour.shape[:2], 3)), profile, "rgb")
    elif profile and profile[16:20] == b"GRAY" and colour.shape[2] == 1:
        colour = _to_srgb(colour[..., 0], profile, "gray")
    return Picture(colour, alpha)


# EXIF's orientations, as the axes to reverse. From 5 on, rows and columns are swapped first.
_FLIPS = {2: (1,), 3: (0, 1), 4: (0,), 6: (1,), 7: (0, 1), 8: (0,)}


def _to_srgb(samples: Samples, profile: bytes, space: str) -> Samples:
    if samples.dtype.kind == "f":
        if not (samples.min() >= 0 and samples.max() <= 1):
            return samples  # The range check refuses it; converting would clip it first.
        samples = _stretch(samples, 1)
    try:
        return np.asarray(
            imagecodecs.cms_transform(
                np.ascontiguousarray(samples),
                profile,
                imagecodecs.cms_profile("srgb"),
                colorspace=space,
                outcolorspace="rgb",
            )
        )
    except imagecodecs.CmsError as error:
        raise ImageError(f"its ICC profile is damaged ({error}); save it as sRGB") from error


def _stretch(samples: Samples, white: int) -> Samples:
    """As uint16 in which `white` becomes 65535."""
    if white == 65535:
        return samples
    return np.rint(samples * np.float32(65535 / white)).astype(np.uint16)


def _deep_png(image: ImageFile.ImageFile, path: Path) -> Picture | None:
    if ";16" not in str(image.tile[0].args):
        return None
    return _finish_like(image, imagecodecs.png_decode(path.read_bytes()))


def _deep_netpbm(image: ImageFile.ImageFile, path: Path) -> Picture | None:
    arguments = image.tile[0].args
    if not (image.mode == "RGB" and isinstance(arguments, tuple) and arguments[-1] > 255):
        return None
    samples = cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_UNCHANGED)
    if samples is None:
        raise ImageError("the file is truncated")
    return _finish_like(image, _stretch(samples[..., ::-1], arguments[-1]))


def _deep_jpeg_2000(image: ImageFile.ImageFile, path: Path) -> Picture | None:
    # Neither library tells the depth. It is in the SIZ segment, which opens the code stream.
    content = path.read_bytes()
    bits = (content[content.index(b"\xff\x4f\xff\x51") + 42] & 0x7F) + 1
    if bits <= 8:
        return None
    return _finish_like(image, _stretch(imagecodecs.jpeg2k_decode(content), 2**bits - 1))


def _deep_avif(image: ImageFile.ImageFile, path: Path) -> Picture | None:
    # Neither library tells the depth or the transfer curve. They are in the av1C and colr boxes.
    content = path.read_bytes()
    if content.partition(b"colrnclx")[2][2:4] in (b"\0\x10", b"\0\x12"):
        raise ImageError("it is HDR (PQ or HLG); tone-map both images to sRGB first")
    flags = content[content.index(b"av1C") + 6]
    if not flags & 0x40:
        return None
    white = 4095 if flags & 0x20 else 1023
    return _finish_like(image, _stretch(imagecodecs.avif_decode(content), white))


def _deep_tiff(image: Any, path: Path) -> Picture | None:
    deep = max(image.tag_v2.get(ExifTags.Base.BitsPerSample, (1,))) > 8 and image.mode != "CMYK"
    return _decode_tiff(path) if deep else None


def _decode_tiff(path: Path) -> Picture:
    try:
        file = tifffile.TiffFile(path)
    except tifffile.TiffFileError as error:
        raise ImageError("it is damaged, or is not an image in a known format") from error
    with file:
        if len(file.pages) != 1:
            raise ImageError(f"it has {len(file.pages)} readable pages, and must have one")
        page = file.pages.first
        check_size(page.imagewidth, page.imagelength)
        if page.photometric not in (0, 1, 2) or page.axes not in ("YX", "YXS", "SYX"):
            raise ImageError("a TIFF of more than 8 bits must be grey or RGB")
        samples = page.asarray()
        profile, orientation = page.iccprofile, page.tags.valueof("Orientation", 1)
    samples = np.atleast_3d(np.moveaxis(samples, 0, 2) if page.axes == "SYX" else samples)
    white = 1 if samples.dtype.kind == "f" else 2**page.bitspersample - 1
    count = 3 if page.photometric == 2 else 1
    colour = white - samples[..., :1] if page.photometric == 0 else samples[..., :count]
    # An extra sample of kind 2 is alpha; of kind 1, alpha that the colour is multiplied by.
    alpha = samples[..., count : count + (page.extrasamples[:1] in ((1,), (2,)))]
    if page.extrasamples[:1] == (1,):
        colour = np.minimum(colour / np.maximum(alpha, 1e-9) * white, white).astype(samples.dtype)
    samples = np.concatenate([colour, alpha], 2)
    if samples.dtype == np.uint16:
        samples = _stretch(samples, white)
    return _finish(samples, profile, int(orientation))


_DEEP: dict[str | None, Callable[[ImageFile.ImageFile, Path], Picture | None]] = {
    "PNG": _deep_png,
    "PPM": _deep_netpbm,
    "JPEG2000": _deep_jpeg_2000,
    "AVIF": _deep_avif,
    "TIFF": _deep_tiff,
}

_lock = threading.Lock()
_earlier: list[bool] = []


@contextmanager
def _refusing_truncated_files() -> Iterator[None]:
    """Some of pyiqa's modules, and much training code, tell Pillow to fill in truncated files."""
    with _lock:
        _earlier.append(ImageFile.LOAD_TRUNCATED_IMAGES)
        ImageFile.LOAD_TRUNCATED_IMAGES = False
    try:
        yield
    finally:
        with _lock:  # The last thread to leave takes the first one's entry.
            ImageFile.LOAD_TRUNCATED_IMAGES = _earlier.pop()

"""Distortions over their whole range, from near-lossless to ruined, with kinds that KADID lacks."""

import cv2
import numpy as np
from numpy.random import Generator
from PIL import Image

from iqagl_plugin.data import distortions as d
from iqagl_plugin.data.distortions import Pixels


def webp(image: Pixels, quality: float, rng: Generator) -> Pixels:
    """Lossy WebP."""
    return d.through_codec(image, "WEBP", quality=quality)


def avif(image: Pixels, quality: float, rng: Generator) -> Pixels:
    """AVIF, at a fast setting."""
    return d.through_codec(image, "AVIF", quality=int(quality), speed=9, max_threads=1)


def noise(image: Pixels, levels: float, rng: Generator) -> Pixels:
    """White Gaussian noise, with a deviation in grey levels."""
    return d.white_noise(image, (levels / 255) ** 2, rng)


def grain(image: Pixels, levels: float, rng: Generator) -> Pixels:
    """Noise that is the same in the three channels."""
    return np.clip(image + rng.normal(0, levels / 255, (*image.shape[:2], 1)), 0, 1)


def mottle(image: Pixels, levels: float, rng: Generator) -> Pixels:
    """Noise with a falling spectrum, as denoisers and sensors leave."""
    falling = np.maximum(_frequencies(image), 0.01) ** -rng.uniform(0.5, 1.5)
    field = _filter_spectrum(rng.normal(size=image.shape), falling)
    return np.clip(image + field * levels / 255 / field.std(), 0, 1)


def banding(image: Pixels, step: float, rng: Generator) -> Pixels:
    """Round each channel to multiples of `step` grey levels."""
    return np.clip(np.round(image * 255 / step) * step / 255, 0, 1)


def ringing(image: Pixels, cutoff: float, rng: Generator) -> Pixels:
    """Remove every frequency above `cutoff` cycles a pixel."""
    return np.clip(_filter_spectrum(image, _frequencies(image) <= cutoff), 0, 1)


def rescaling(image: Pixels, factor: float, rng: Generator) -> Pixels:
    """Bicubic scaling, down by `factor` and back up."""
    picture = Image.fromarray(d.to_bytes(image))
    small = picture.resize([max(1, round(side / factor)) for side in picture.size])
    return np.asarray(small.resize(picture.size)) / 255


def shift(image: Pixels, down: int, right: int) -> Pixels:
    """Move by whole pixels, repeating the edge."""
    move = np.array([[1, 0, right], [0, 1, down]], float)
    return cv2.warpAffine(image, move, image.shape[1::-1], borderMode=cv2.BORDER_REPLICATE)


def _frequencies(image: Pixels) -> Pixels:
    return np.hypot(np.fft.fftfreq(image.shape[0])[:, None], np.fft.rfftfreq(image.shape[1]))


def _filter_spectrum(image: Pixels, response: Pixels) -> Pixels:
    spectrum = np.fft.rfft2(image, axes=(0, 1)) * response[..., None]
    return np.fft.irfft2(spectrum, image.shape[:2], axes=(0, 1))


LADDERS: dict[str, tuple[d.Distortion, tuple[float, ...]]] = {
    "jpeg": (d.jpeg, (100, 95, 90, 75, 50, 25, 10, 5, 1)),
    "webp": (webp, (100, 90, 75, 50, 25, 10, 0)),
    "avif": (avif, (95, 80, 60, 40, 25, 10, 0)),
    "jpeg2000": (d.jpeg_2000, (4, 10, 20, 40, 80, 160, 400, 1000)),
    "blur": (d.gaussian_blur, (0.3, 0.5, 0.8, 1.3, 2, 4, 8, 16)),
    "noise": (noise, (1, 2, 3, 6, 12, 24, 48, 96)),
    "grain": (grain, (1, 3, 6, 12, 24, 48, 96)),
    "mottle": (mottle, (1, 2, 4, 8, 16, 32, 64)),
    "banding": (banding, (2, 4, 8, 16, 32, 64, 128)),
    "ringing": (ringing, (0.55, 0.4, 0.28, 0.18, 0.1, 0.05, 0.02)),
    "sharpening": (d.over_sharpening, (0.05, 0.2, 0.5, 1, 2, 5, 12)),
    "rescaling": (rescaling, (1.1, 1.5, 2, 3, 5, 8, 16)),
}
"""Each distortion, and its strengths from weak to strong."""


def rungs(name: str, image: Pixels) -> dict[float, Pixels]:
    """The image at each strength of a ladder, with the same random draws at each."""
    distort, strengths = LADDERS[name]
    return {s: distort(image, s, np.random.default_rng(0)).clip(0, 1) for s in strengths}

"""Synthetic distortions, after the 25 types of KADID-10k (Lin, Hosu and Saupe, 2019).

Each takes an (H, W, 3) RGB array of floats in [0, 1], a strength and a random generator,
and returns a new array of that shape.
"""

import io
import math
from collections.abc import Callable
from typing import Any

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from PIL import Image
from scipy import ndimage
from scipy.cluster.vq import kmeans2
from scipy.interpolate import CubicSpline
from skimage import color
from torch import Tensor

Pixels = NDArray[Any]
Distortion = Callable[[Pixels, float, Generator], Pixels]


def to_bytes(image: Pixels) -> NDArray[np.uint8]:
    """Round floats in [0, 1] to 8 bits, halves upward."""
    return np.floor(np.clip(image, 0, 1) * 255 + 0.5).astype(np.uint8)


def from_tensor(image: Tensor) -> Pixels:
    """A (1, 3, H, W) tensor as the pixels that it would have in an 8-bit file."""
    return to_bytes(image[0].permute(1, 2, 0).numpy()) / np.float64(255)


def png_bytes(image: Pixels) -> bytes:
    """An 8-bit PNG file, compressed lightly for speed."""
    stream = io.BytesIO()
    Image.fromarray(to_bytes(image)).save(stream, "PNG", compress_level=1)
    return stream.getvalue()


def stretch(image: Pixels) -> Pixels:
    """Map the minimum over all channels to 0 and the maximum to 1. A flat image stays as it is."""
    low, high = image.min(), image.max()
    return (image - low) / (high - low) if high > low else image


def _gaussian(image: Pixels, sigma: float) -> Pixels:
    size = 2 * math.ceil(2 * sigma) + 1
    return cv2.GaussianBlur(image, (size, size), sigma, borderType=cv2.BORDER_REPLICATE)


def _filter(image: Pixels, kernel: Pixels) -> Pixels:
    return cv2.filter2D(image, -1, kernel / kernel.sum(), borderType=cv2.BORDER_REPLICATE)


def _curve(image: Pixels, points: dict[float, float]) -> Pixels:
    spline = CubicSpline([0, *points, 1], [0, *points.values(), 1])
    return np.clip(spline(image), 0, 1)


def _edit_lab(image: Pixels, channels: slice, edit: Callable[[Pixels], Pixels]) -> Pixels:
    lab = color.rgb2lab(image)
    lab[..., channels] = edit(lab[..., channels].squeeze()).reshape(*lab.shape[:2], -1)
    # OpenCV clips colours outside the gamut, as wanted; scikit-image warns about each.
    return cv2.cvtColor(lab.astype(np.float32), cv2.COLOR_Lab2RGB)


_LIGHTNESS, _CHROMA = slice(0, 1), slice(1, 3)


def through_codec(image: Pixels, codec: str, **options: Any) -> Pixels:
    """Encode with one of Pillow's codecs, and decode."""
    stream = io.BytesIO()
    Image.fromarray(to_bytes(image)).save(stream, codec, **options)
    return np.asarray(Image.open(stream)) / 255


def gaussian_blur(image: Pixels, sigma: float, rng: Generator) -> Pixels:
    """Gaussian of radius ⌈2σ⌉."""
    return _gaussian(image, sigma)


def lens_blur(image: Pixels, radius: float, rng: Generator) -> Pixels:
    """A disk, each pixel weighted by the area that the disk covers."""
    size, fine = 2 * math.ceil(radius) + 1, 32
    axis = (np.arange(size * fine) + 0.5) / fine - size / 2
    inside = np.hypot(axis[:, None], axis) <= radius
    return _filter(image, inside.reshape(size, fine, size, fine).mean((1, 3)))


def motion_blur(image: Pixels, length: float, rng: Generator) -> Pixels:
    """An anti-aliased line at a random angle."""
    angle, half = rng.uniform(0, np.pi), (length - 1) / 2
    axis = np.arange(-math.ceil(half) - 1, math.ceil(half) + 2)
    along = axis * np.cos(angle) + axis[:, None] * np.sin(angle)
    across = axis * np.sin(angle) - axis[:, None] * np.cos(angle)
    distance = np.hypot(np.maximum(np.abs(along) - half, 0), across)
    return _filter(image, np.maximum(1 - distance, 0))


def colour_diffusion(image: Pixels, amount: float, rng: Generator) -> Pixels:
    """Blur and amplify Lab's a* and b*."""
    return _edit_lab(image, _CHROMA, lambda chroma: amount * _gaussian(chroma, 1.5 * amount + 2))


def colour_shift(image: Pixels, distance: float, rng: Generator) -> Pixels:
    """Move the green channel in a random direction, most visibly near edges."""
    grey, green = color.rgb2gray(image), image[..., 1]
    edges = np.hypot(ndimage.sobel(grey, 0), ndimage.sobel(grey, 1))
    edges = np.maximum(stretch(_gaussian(edges, 4)), 0.1)
    blend = stretch(np.clip(edges, *np.percentile(edges, [1, 99])))
    angle = rng.uniform(0, 2 * np.pi)
    step = np.round([distance * np.sin(angle), distance * np.cos(angle)])
    result = image.copy()
    result[..., 1] += blend * (ndimage.shift(green, step, order=0, mode="nearest") - green)
    return result


def colour_quantisation(image: Pixels, colours: float, rng: Generator) -> Pixels:
    """A palette of least variance, with Floyd–Steinberg dithering."""
    sample = rng.choice(image.reshape(-1, 3), 8192)
    # The jitter keeps k-means from running out of distinct colours in flat images.
    sample += rng.uniform(-1, 1, sample.shape) / 510
    centres, _ = kmeans2(sample, int(colours), minit="++", rng=rng)
    palette = Image.new("P", (1, 1))
    palette.putpalette(to_bytes(centres).tobytes())
    dithered = Image.fromarray(to_bytes(image)).quantize(palette=palette)
    return np.asarray(dithered.convert("RGB")) / 255


def hsv_saturation(image: Pixels, factor: float, rng: Generator) -> Pixels:
    """Multiply HSV's S. A negative factor gives values above 1, which are left unclipped."""
    value = image.max(axis=2, keepdims=True)
    return value - factor * (value - image)


def lab_saturation(image: Pixels, factor: float, rng: Generator) -> Pixels:
    """Multiply Lab's a* and b*."""
    return _edit_lab(image, _CHROMA, lambda chroma: factor * chroma)


def jpeg_2000(image: Pixels, ratio: float, rng: Generator) -> Pixels:
    """JPEG 2000 at a compression ratio, with the irreversible wavelet and colour transform."""
    return through_codec(image, "JPEG2000", quality_layers=[ratio], irreversible=True, mct=1)


def jpeg(image: Pixels, quality: float, rng: Generator) -> Pixels:
    """JPEG at a libjpeg quality, with 4:2:0 chroma."""
    return through_codec(image, "JPEG", quality=int(quality))


def white_noise(image: Pixels, variance: float, rng: Generator) -> Pixels:
    """Gaussian noise in RGB."""
    return np.clip(rng.normal(image, math.sqrt(variance)), 0, 1)


def ycbcr_noise(image: Pixels, variance: float, rng: Generator) -> Pixels:
    """Gaussian noise in studio-range YCbCr."""
    noisy = white_noise(color.rgb2ycbcr(image) / 255, variance, rng)
    return np.clip(color.ycbcr2rgb(noisy * 255), 0, 1)


def impulse_noise(image: Pixels, density: float, rng: Generator) -> Pixels:
    """Salt and pepper, in each channel on its own."""
    draw = rng.random(image.shape)
    return np.where(draw < density, draw < density / 2, image)


def multiplicative_noise(image: Pixels, variance: float, rng: Generator) -> Pixels:
    """x + x·n, with n uniform."""
    reach = math.sqrt(3 * variance)
    return np.clip(image * rng.uniform(1 - reach, 1 + reach, image.shape), 0, 1)


def denoising(image: Pixels, variance: float, rng: Generator) -> Pixels:
    """Add Gaussian noise, then denoise each channel. Non-local means stands in for DnCNN."""
    noisy = white_noise(image, variance, rng)
    strength = 0.9 * 255 * float((noisy - image).std())
    planes = cv2.split(to_bytes(noisy))
    return np.dstack([cv2.fastNlMeansDenoising(p, None, strength, 7, 11) for p in planes]) / 255


def brighten(image: Pixels, amount: float, rng: Generator) -> Pixels:
    """Raise the mid-tones: two parts in RGB to one part in Lab's L."""
    points = {0.5: 0.5 + amount / 2}
    in_lab = _edit_lab(image, _LIGHTNESS, lambda light: 100 * _curve(light / 100, points))
    return (2 * _curve(image, points) + in_lab) / 3


def darken(image: Pixels, amount: float, rng: Generator) -> Pixels:
    """Lower the mid-tones in RGB."""
    return _curve(image, {0.5: 0.5 - amount / 2})


def mean_shift(image: Pixels, amount: float, rng: Generator) -> Pixels:
    """Add a constant."""
    return np.clip(image + amount, 0, 1)


def jitter(image: Pixels, sigma: float, rng: Generator) -> Pixels:
    """Five times, resample each pixel at a Gaussian offset."""
    grid = np.indices(image.shape[:2])
    result: Pixels = image.astype(np.float32)
    for _ in range(5):
        y, x = rng.normal(grid, sigma).astype(np.float32)
        result = cv2.remap(result, x, y, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)
    return np.clip(result, 0, 1)


def displaced_patches(image: Pixels, count: float, rng: Generator) -> Pixels:
    """Copy random 16×16 patches up to 8 pixels away."""
    size, reach, result = 16, 8, image.copy()
    for _ in range(int(count)):
        y, x = rng.integers(reach, np.subtract(image.shape[:2], size + reach), endpoint=True)
        v, u = rng.integers(-reach, reach, 2, endpoint=True) + np.array([y, x])
        result[v : v + size, u : u + size] = image[y : y + size, x : x + size]
    return result


def pixelate(image: Pixels, amount: float, rng: Generator) -> Pixels:
    """Nearest-neighbour scaling, down by 0.95 − amount^0.6 and back up."""
    height, width = image.shape[:2]
    scale = 0.95 - amount**0.6
    small = (math.ceil(width * scale), math.ceil(height * scale))
    shrunk = cv2.resize(image, small, interpolation=cv2.INTER_NEAREST_EXACT)
    return cv2.resize(shrunk, (width, height), interpolation=cv2.INTER_NEAREST_EXACT)


def otsu_thresholds(levels: NDArray[np.uint8], count: int) -> NDArray[np.intp]:
    """The `count` thresholds with the most variance between classes: each one's top grey level.

    Dynamic programming makes 20 thresholds feasible; scikit-image searches exhaustively.
    """
    histogram = np.bincount(levels.ravel(), minlength=256)
    mass = np.concatenate([[0], histogram.cumsum()])
    moment = np.concatenate([[0.0], (histogram * np.arange(256)).cumsum()])
    # gain[i, j] is what a class of the levels i to j - 1 adds to the variance between classes.
    gain = (moment - moment[:, None]) ** 2 / np.maximum(mass - mass[:, None], 1)
    gain[np.tril_indices(257)] = -np.inf
    best, starts = gain[0], []
    for _ in range(count):
        total = best[:, None] + gain
        starts.append(total.argmax(0))
        best = total.max(0)
    edges = [256]
    for start in reversed(starts):
        edges.append(start[edges[-1]])
    return np.array(edges[:0:-1]) - 1


def quantisation(image: Pixels, count: float, rng: Generator) -> Pixels:
    """Otsu's classes over all channels. Each takes its upper threshold, the first 0, the last 1."""
    levels = to_bytes(image)
    thresholds = otsu_thresholds(levels, int(count))
    return np.array([0, *thresholds[1:] / 255, 1])[np.searchsorted(thresholds, levels)]


def colour_blocks(image: Pixels, count: float, rng: Generator) -> Pixels:
    """Random 32×32 blocks, each of one random colour."""
    size, result = 32, image.copy()
    for _ in range(int(count)):
        y, x = rng.integers(0, np.subtract(image.shape[:2], size), endpoint=True)
        result[y : y + size, x : x + size] = rng.random(3)
    return result


def over_sharpening(image: Pixels, amount: float, rng: Generator) -> Pixels:
    """Unsharp mask of Lab's L."""
    return _edit_lab(
        image, _LIGHTNESS, lambda light: light + amount * (light - _gaussian(light, 3))
    )


def contrast(image: Pixels, amount: float, rng: Generator) -> Pixels:
    """An S-shaped tone curve in RGB."""
    return _curve(image, {0.3: 0.25 - amount / 4, 0.5: 0.5, 0.7: 0.75 + amount / 4})

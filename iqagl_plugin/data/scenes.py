"""Generated pictures, which need no download and belong to nobody."""

import numpy as np
from numpy.random import Generator
from PIL import Image, ImageDraw, ImageFont

from iqagl_plugin.data.distortions import Pixels


def dead_leaves(height: int, width: int, rng: Generator) -> Pixels:
    """Overlapping disks of all sizes, whose edges and spectrum are like a photograph's."""
    canvas = Image.new("RGB", (2 * width, 2 * height), "grey")
    draw = ImageDraw.Draw(canvas)
    for _ in range(height * width // 40):
        radius = min(5 / np.sqrt(1 - rng.random()), width / 2)
        colour = rng.uniform(30, 225) + rng.normal(0, 25, 3)
        centre = tuple(rng.random(2) * canvas.size)
        draw.circle(centre, radius, tuple(colour.clip(0, 255).astype(int)))
    return np.asarray(canvas.reduce(2)) / 255


def screen(height: int, width: int, rng: Generator) -> Pixels:
    """Flat panels, thin rules and small text, like a screenshot."""
    canvas = Image.new("RGB", (width, height), "white")
    draw = ImageDraw.Draw(canvas)
    for _ in range(8):
        x, y = np.sort(rng.integers(0, width, 2)), np.sort(rng.integers(0, height, 2))
        draw.rectangle((x[0], y[0], x[1], y[1]), tuple(rng.integers(150, 256, 3)), "grey")
    top = 4
    while top < height:
        size = int(rng.integers(10, 22))
        text = "".join(rng.choice(list("etaoinshrdlu cmfw 0123 "), rng.integers(8, width // 6)))
        ink = tuple(rng.integers(0, 110, 3))
        draw.text((int(rng.integers(4, 40)), top), text, ink, ImageFont.load_default(size))
        top += size + int(rng.integers(4, 24))
    return np.asarray(canvas) / 255

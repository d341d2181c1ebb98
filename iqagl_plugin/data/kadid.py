"""What is particular to KADID-10k: its file names, levels and split."""

import re
from pathlib import Path

import numpy as np

from iqagl_plugin.data import distortions as d
from iqagl_plugin.data.pairs import Split
from iqagl_plugin.errors import TableError

TYPES: dict[int, tuple[d.Distortion, tuple[float, ...]]] = {
    1: (d.gaussian_blur, (0.1, 0.5, 1, 2, 5)),
    2: (d.lens_blur, (1, 2, 4, 6, 8)),
    3: (d.motion_blur, (1, 2, 4, 6, 10)),
    4: (d.colour_diffusion, (1, 3, 6, 8, 12)),
    5: (d.colour_shift, (1, 3, 6, 8, 12)),
    6: (d.colour_quantisation, (64, 48, 32, 16, 8)),
    7: (d.hsv_saturation, (0.4, 0.2, 0.1, 0, -0.4)),
    8: (d.lab_saturation, (1, 2, 3, 6, 9)),
    9: (d.jpeg_2000, (16, 32, 45, 120, 400)),
    10: (d.jpeg, (43, 36, 24, 7, 4)),
    11: (d.white_noise, (0.001, 0.002, 0.003, 0.005, 0.01)),
    12: (d.ycbcr_noise, (0.0001, 0.0005, 0.001, 0.002, 0.003)),
    13: (d.impulse_noise, (0.001, 0.005, 0.01, 0.02, 0.03)),
    14: (d.multiplicative_noise, (0.001, 0.005, 0.01, 0.02, 0.05)),
    15: (d.denoising, (0.01, 0.03, 0.05, 0.1, 0.15)),
    16: (d.brighten, (0.1, 0.2, 0.4, 0.7, 1.1)),
    17: (d.darken, (0.05, 0.1, 0.2, 0.4, 0.8)),
    18: (d.mean_shift, (0.15, 0.08, 0, -0.08, -0.15)),
    19: (d.jitter, (0.05, 0.1, 0.2, 0.5, 1)),
    20: (d.displaced_patches, (20, 40, 60, 80, 100)),
    21: (d.pixelate, (0.01, 0.05, 0.1, 0.2, 0.5)),
    22: (d.quantisation, (20, 16, 13, 10, 7)),
    23: (d.colour_blocks, (2, 4, 6, 8, 10)),
    24: (d.over_sharpening, (1, 2, 3, 6, 12)),
    25: (d.contrast, (0.3, 0.15, 0, -0.4, -0.6)),
}
"""Each type's distortion, and its strength at levels 1 to 5."""


def parse_name(path: Path) -> tuple[int, int, int]:
    """The reference, type and level in a distorted image's name, such as I01_10_05.png."""
    match = re.fullmatch(r"I(\d\d)_(\d\d)_0([1-5])\.png", path.name)
    if not match or int(match[2]) not in TYPES:
        raise TableError(f"{path.name} is not a KADID-10k name such as I01_10_05.png")
    return int(match[1]), int(match[2]), int(match[3])


def type_name(path: Path) -> str:
    """The name of a distorted image's type."""
    return TYPES[parse_name(path)[1]][0].__name__


def split_of(reference: Path) -> Split:
    """A reference whose number is a multiple of 5 is test, remainder 1 validation."""
    match = re.fullmatch(r"I(\d+)", reference.stem)
    if not match:
        raise TableError(
            f"the split goes by KADID-10k's reference numbers, and {reference.name} "
            "is not a name such as I01.png"
        )
    remainder = int(match[1]) % 5
    return "test" if remainder == 0 else "val" if remainder == 1 else "train"


def distort(reference: d.Pixels, name: Path, seed: int) -> d.Pixels:
    """Make the image called `name` from its reference. It depends on no other image's draws."""
    number, kind, level = parse_name(name)
    distortion, strengths = TYPES[kind]
    rng = np.random.default_rng([seed, number, kind, level])
    return d.stretch(distortion(d.stretch(reference), strengths[level - 1], rng))

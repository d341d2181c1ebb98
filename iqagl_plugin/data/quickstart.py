"""A small generated set for trying the training command. A rule, not people, gave its ratings."""

from itertools import product
from pathlib import Path

import numpy as np

from iqagl_plugin.data import distortions, kadid, scenes
from iqagl_plugin.data.tables import csv_bytes
from iqagl_plugin.files import write_atomically

_REFERENCES, _SIDE, _TYPES = 10, 96, (1, 10, 11)


def make(folder: Path) -> Path:
    """Write the images and their table, unless they are there, and return the table."""
    table = folder / "ratings.csv"
    if table.exists():
        return table
    folder.mkdir(parents=True, exist_ok=True)
    rows = []
    for number in range(_REFERENCES):
        rng = np.random.default_rng(number)
        reference = scenes.dead_leaves(_SIDE, _SIDE, rng)
        write_atomically(folder / f"{number}.png", distortions.png_bytes(reference))
        for kind, level in product(_TYPES, range(1, 5)):
            distort, strengths = kadid.TYPES[kind]
            name = f"{number}_{distort.__name__}_{level}.png"
            distorted = distort(reference, strengths[level], rng)
            write_atomically(folder / name, distortions.png_bytes(distorted))
            rows.append([f"{number}.png", name, (5 - level) / 5, distort.__name__])
    write_atomically(table, csv_bytes(["reference", "distorted", "score", "distortion"], rows))
    return table

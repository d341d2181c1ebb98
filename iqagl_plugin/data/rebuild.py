"""Rebuilding KADID-10k's distorted images from its references and its label table."""

import json
import os
from dataclasses import dataclass
from pathlib import Path

from iqagl_plugin import parallel
from iqagl_plugin.data import kadid
from iqagl_plugin.data.distortions import from_tensor, png_bytes
from iqagl_plugin.data.images import read_image
from iqagl_plugin.data.pairs import Pair
from iqagl_plugin.data.tables import csv_bytes, read_pairs
from iqagl_plugin.errors import ConfigError, TableError
from iqagl_plugin.files import write_atomically


@dataclass(frozen=True)
class Rebuilt:
    """The table of a rebuilt set, and what went into it."""

    table: Path
    pairs: int
    originals: int
    absent_references: list[str]


def rebuild_kadid(
    images: Path, labels: Path, output: Path, seed: int = 0, workers: int | None = None
) -> Rebuilt:
    """Write every rated image whose reference is in `images` to `output`, with a table.

    An original distorted file in `images` is copied, not rebuilt. Rebuilt files already in
    `output` are kept, so an interrupted rebuild resumes. The table is written last.
    """
    listed = read_pairs(labels, images, images)
    for pair in listed:
        kadid.parse_name(pair.distorted)
    references = {pair.reference for pair in listed}
    present = {path for path in references if path.is_file()}
    if not present:
        raise TableError(f"{images} holds none of the references in {labels}")
    pairs = [pair for pair in listed if pair.reference in present]
    originals = {pair.distorted for pair in pairs if pair.distorted.is_file()}

    _claim(output, seed)
    folder = output / "images"
    folder.mkdir(exist_ok=True)
    for path in present | originals:
        write_atomically(folder / path.name, path.read_bytes())
    pending = [pair for pair in pairs if not (folder / pair.distorted.name).exists()]

    def make(pair: Pair) -> None:
        distorted = kadid.distort(from_tensor(read_image(pair.reference)), pair.distorted, seed)
        write_atomically(folder / pair.distorted.name, png_bytes(distorted))

    # Threads are enough: NumPy, OpenCV and the codecs release the interpreter's lock.
    with parallel.progress("rebuilding", len(pairs), "image", len(pairs) - len(pending)) as bar:
        for _ in parallel.ahead(make, pending, workers or os.cpu_count() or 1):
            bar.update()

    table = output / "ratings.csv"
    write_atomically(table, _table(pairs, originals))
    absent = sorted(path.name for path in references - present)
    return Rebuilt(table, len(pairs), len(originals), absent)


def _claim(output: Path, seed: int) -> None:
    """Make sure that `output` is new, or an earlier rebuild with the same seed."""
    record = output / "rebuild.json"
    if record.exists():
        earlier = json.loads(record.read_bytes())["seed"]
        if earlier != seed:
            raise ConfigError(f"{output} was begun with seed {earlier}: use it, or another folder")
    elif output.exists() and any(output.iterdir()):
        raise ConfigError(f"{output} holds files that are not from a rebuild: name a new folder")
    else:
        output.mkdir(parents=True, exist_ok=True)
        write_atomically(record, json.dumps({"seed": seed}).encode())


def _table(pairs: list[Pair], originals: set[Path]) -> bytes:
    rows = []
    for pair in pairs:
        files = [f"images/{path.name}" for path in (pair.reference, pair.distorted)]
        source = "original" if pair.distorted in originals else "rebuilt"
        rows.append([*files, pair.rating, kadid.type_name(pair.distorted), source])
    return csv_bytes(["reference", "distorted", "score", "distortion", "source"], rows)

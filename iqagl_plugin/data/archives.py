"""The label files that come in the TID and CSIQ authors' own archives."""

from pathlib import Path

import openpyxl

from iqagl_plugin.data.pairs import Pair
from iqagl_plugin.data.paths import Finder
from iqagl_plugin.errors import TableError

# The spreadsheet's name for a distortion, where the files have another. Case does not matter.
_CSIQ_NAMES = {"noise": "awgn", "jpeg 2000": "jpeg2000"}


def read_tid(labels: Path) -> list[Pair]:
    """mos_with_names.txt: lines such as "5.51429 i01_01_1.bmp"."""
    finder, pairs = Finder(), []
    for number, line in enumerate(labels.read_text(encoding="utf-8-sig").splitlines(), 1):
        if not line.strip():
            continue
        try:
            mos, name = line.split()
            rating = float(mos)
        except ValueError as error:
            raise TableError(f"{labels}, line {number}: expected a rating and a name") from error
        reference = finder.find(labels.parent, f"reference_images/{name[:3]}.bmp")
        pairs.append(
            Pair(reference, finder.find(labels.parent, f"distorted_images/{name}"), rating)
        )
    return pairs


def read_csiq(labels: Path) -> list[Pair]:
    """csiq.DMOS.xlsx, whose sheet all_by_image has its header below some empty rows."""
    book = openpyxl.load_workbook(labels, data_only=True)
    rows = book["all_by_image"].values if "all_by_image" in book else iter(())
    header = next((row for row in rows if "dst_type" in row), None)
    if header is None:
        raise TableError(f"{labels} has no sheet all_by_image with a column dst_type")
    finder, pairs = Finder(), []
    for row in rows:
        cell = dict(zip(header, row, strict=True))
        if cell["image"] is not None:
            kind = _CSIQ_NAMES.get(cell["dst_type"], cell["dst_type"])
            name = f"{cell['image']}.{kind}.{cell['dst_lev']}.png"
            reference = finder.find(labels.parent, f"src_imgs/{cell['image']}.png")
            distorted = finder.find(labels.parent, f"dst_imgs/{kind}/{name}")
            pairs.append(Pair(reference, distorted, float(cell["dmos"])))
    return pairs

"""Tables of pairs, read by column name, as people save them from a spreadsheet."""

import csv
import io
import math
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from iqagl_plugin.data.pairs import Pair, Split
from iqagl_plugin.data.paths import Finder
from iqagl_plugin.errors import TableError

# Each column's own name, then its names in pyiqa's tables and in KADID-10k's dmos.csv.
_COLUMNS = {
    "reference": ("reference", "ref_name", "ref_img", "hq_name"),
    "distorted": ("distorted", "dist_name", "dist_img"),
    "score": ("score", "mos", "dmos", "rating", "elo_score"),
    "distortion": ("distortion",),
    "split": ("split",),
}
_SPLITS: dict[str, Split] = {"train": "train", "val": "val", "validation": "val", "test": "test"}

Row = tuple[int, list[str]]


def read_pairs(
    table: Path,
    reference_dir: Path | None = None,
    distorted_dir: Path | None = None,
    rated: bool = True,
) -> list[Pair]:
    """Read a table with the columns reference, distorted and, if it is `rated`, score.

    Paths are relative to the table unless a folder is given. Every row becomes a pair or an error.
    """
    delimiter, header, body = _read_rows(table)
    wanted = [name for name in _COLUMNS if rated or name != "score"]
    columns = {name: _find_column(table, header, name) for name in wanted}
    # With commas, a cell under no title could be the second half of a number like 3,5.
    width = max(place for place, title in enumerate(header, 1) if title)
    records = {}
    for line, cells in body:
        if any(cells[len(header) :]) or (delimiter == "," and "".join(cells[width:]).isdigit()):
            raise TableError(
                f"{table}, line {line}: {len(cells)} cells, but the header has {width}; "
                f"put quotes around a cell that contains {delimiter!r}"
            )
        records[line] = {
            name: cells[index] if index is not None and index < len(cells) else ""
            for name, index in columns.items()
        }
    scores = {line: record["score"] for line, record in records.items() if rated}
    ratings = _parse_ratings(table, scores, delimiter)
    finder, pairs = Finder(), []
    for line, record in records.items():
        if not (record["reference"] and record["distorted"]):
            raise TableError(f"{table}, line {line}: a file name is empty")
        split = _SPLITS.get(record["split"].lower())
        if columns["split"] is not None and split is None:
            raise TableError(
                f"{table}, line {line}: the split {record['split']!r} is not train, val or test"
            )
        reference = finder.find(reference_dir or table.parent, record["reference"])
        distorted = finder.find(distorted_dir or table.parent, record["distorted"])
        distortion = record["distortion"].lower() or None
        pairs.append(Pair(reference, distorted, ratings.get(line), distortion, split))
    return pairs


def csv_bytes(header: Sequence[str], rows: Iterable[Sequence[object]]) -> bytes:
    """A CSV file. Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    text = io.StringIO()
    writer = csv.writer(text)
    for row in (header, *rows):
        writer.writerow(
            f"'{cell}" if isinstance(cell, str) and re.match(r"\s*[=+@-]", cell) else cell
            for cell in row
        )
    return text.getvalue().encode(errors="surrogateescape")


def _read_rows(table: Path) -> tuple[str, list[str], list[Row]]:
    """The header is the first row that names both files' columns, under one of the delimiters."""
    try:
        text = table.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise TableError(f"cannot read {table}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise TableError(f'{table} is not UTF-8 text: save it as "CSV UTF-8"') from error
    for delimiter in ",;\t":
        for first, header in _rows(table, text, delimiter, strict=False):
            titles = {title.lower() for title in header}
            if all(titles.intersection(_COLUMNS[name]) for name in ("reference", "distorted")):
                # Only a strict reading notices an open quote, which swallows the rows after it.
                rows = _rows(table, text, delimiter, strict=True)
                if body := [(line, cells) for line, cells in rows if line > first]:
                    return delimiter, header, body
                raise TableError(f"{table} lists no pairs")
    raise TableError(
        f"{table} needs a header row with columns named reference and distorted, separated by "
        "commas, semicolons or tabs, in UTF-8"
    )


def _rows(table: Path, text: str, delimiter: str, strict: bool) -> Iterator[Row]:
    reader = csv.reader(
        io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=strict
    )
    try:
        for row in reader:
            cells = [cell.strip() for cell in row]
            if any(cells):
                yield reader.line_num, cells
    except csv.Error as error:
        raise TableError(f"{table}, line {reader.line_num}: {error}") from error


def _find_column(table: Path, header: list[str], name: str) -> int | None:
    found = [index for index, title in enumerate(header) if title.lower() in _COLUMNS[name]]
    if len(found) > 1:
        titles = " and ".join(repr(header[index]) for index in found)
        raise TableError(f"{table}: both {titles} could be the {name}; rename all but one")
    if name == "score" and not found:
        raise TableError(f"{table} has no column named {' or '.join(_COLUMNS[name])}")
    return found[0] if found else None


def _parse_ratings(table: Path, scores: dict[int, str], delimiter: str) -> dict[int, float]:
    """A comma is a decimal mark, unless the column as a whole leaves that in doubt."""
    commas = {line: text for line, text in scores.items() if "," in text}
    thousands = all(re.fullmatch(r"-?[1-9]\d{0,2},\d{3}", text) for text in commas.values())
    if commas and (
        any("." in text for text in scores.values()) or (thousands and delimiter != ";")
    ):
        line, text = next(iter(commas.items()))
        raise TableError(
            f"{table}, line {line}: the comma in {text!r} could mark decimals or thousands; "
            "write every score with a decimal point and no thousands separator"
        )
    ratings = {}
    for line, text in scores.items():
        try:
            ratings[line] = float(text.replace(",", ".").replace("\N{MINUS SIGN}", "-"))
        except ValueError:
            ratings[line] = math.nan
        if not math.isfinite(ratings[line]):
            raise TableError(f"{table}, line {line}: the score {text!r} is not a number like 3.5")
    return ratings

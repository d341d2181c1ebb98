"""Exit statuses, options and printing that the commands share."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Annotated

import typer

ERROR, BELOW_MINIMUM, INTERRUPTED = 1, 3, 130

WeightsOption = Annotated[Path | None, typer.Option(help="A weights file from `iqagl train`.")]
DeviceOption = Annotated[str | None, typer.Option(help="cpu, cuda, ...; by default a GPU if any.")]
OverridesOption = Annotated[
    list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Change the config.")
]


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print aligned columns that are never cut or wrapped."""
    lines = [list(header), *([cell(value) for value in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        print("  ".join(map(str.ljust, line, widths)).rstrip())


def cell(value: object) -> str:
    """A value as printable text: a file's name cannot send codes to the terminal."""
    text = "-" if value is None else f"{value:.4f}" if isinstance(value, float) else str(value)
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def integers(text: str | None) -> list[int]:
    """Parse "0,1,2"."""
    try:
        return [int(part) for part in text.split(",")] if text else []
    except ValueError as error:
        raise typer.BadParameter(f"{text!r} is not a list of numbers such as 0,1,2") from error

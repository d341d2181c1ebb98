"""Exit statuses, options and printing that the commands share."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from iqagl_plugin.metric.metric import Metric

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
        print("  ".join(map(str.ljust, line, widths, strict=True)).rstrip())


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


def check_output(path: Path, extensions: Sequence[str], inputs: Iterable[Path] = ()) -> None:
    """Before any work, refuse an output of the wrong kind or that would replace an input."""
    if path.suffix.lower() not in extensions or path.is_dir():
        raise typer.BadParameter(f"{path} must be a file that ends in {' or '.join(extensions)}")
    if any(path.resolve() == other.resolve() for other in inputs):
        raise typer.BadParameter(f"{path} is an input: write to another file")
    path.parent.mkdir(parents=True, exist_ok=True)


def load_metric(weights: Path | None, device: str | None, **options: object) -> Metric:
    """The metric, on its device."""
    from iqagl_plugin.devices import choose_device
    from iqagl_plugin.metric.metric import Metric

    return Metric(pretrained_model_path=weights, **options).to(choose_device(device))

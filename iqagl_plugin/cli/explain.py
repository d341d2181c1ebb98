"""`iqagl explain`."""

import io
from pathlib import Path
from typing import Annotated

import typer

from iqagl_plugin.cli.common import DeviceOption, WeightsOption, check_output, load_metric
from iqagl_plugin.files import write_atomically


def explain(
    distorted: Path,
    reference: Path,
    output: Annotated[Path, typer.Option(help="A .png, .jpg, .svg or .pdf file to draw.")],
    points: Annotated[
        bool, typer.Option("--points", help="Show the deformable convolution's sampling points.")
    ] = False,
    weights: WeightsOption = None,
    device: DeviceOption = None,
) -> None:
    """Draw the two images, and where the quality was lost."""
    check_output(output, (".png", ".jpg", ".svg", ".pdf"), (distorted, reference))

    from iqagl_plugin.metric.picture import draw

    stream = io.BytesIO()
    figure = draw(load_metric(weights, device), distorted, reference, points)
    figure.savefig(stream, format=output.suffix[1:].lower(), dpi=110)
    write_atomically(output, stream.getvalue())
    print(f"{figure.get_suptitle()}: {output}")

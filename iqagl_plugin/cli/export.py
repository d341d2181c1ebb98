"""`iqagl export`."""

from pathlib import Path

from iqagl_plugin.cli.common import WeightsOption, check_output, load_metric


def export(output: Path, weights: WeightsOption = None) -> None:
    """Write an ONNX model with dynamic batch, height and width. It takes a minute or two."""
    check_output(output, (".onnx",))

    from iqagl_plugin.metric.export import export_onnx

    export_onnx(load_metric(weights, "cpu"), output)
    print(f"Wrote {output}")

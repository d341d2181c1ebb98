"""The metric as an ONNX model, for pipelines without torch."""

import logging
import warnings
from pathlib import Path

import torch
from torch import Tensor, nn

from iqagl_plugin.errors import ConfigError
from iqagl_plugin.files import write_atomically
from iqagl_plugin.metric.metric import Metric


class _Outputs(nn.Module):
    def __init__(self, metric: Metric) -> None:
        super().__init__()
        self.network = metric.network

    def forward(self, distorted: Tensor, reference: Tensor) -> tuple[Tensor, ...]:
        return tuple(self.network(distorted, reference))


def export_onnx(metric: Metric, path: Path) -> None:
    """Write the network, which maps two (B, 3, H, W) inputs to score, quality and weight.

    B, H and W are dynamic. The model does not read files, check its inputs or work in tiles.
    """
    try:
        import onnxscript  # noqa: F401
    except ImportError as error:
        raise ConfigError('exporting needs the onnx extra: pip install ".[onnx]"') from error
    # The example has several windows and patches each way, so that no size is taken as fixed.
    example = torch.zeros(2, 3, 300, 333, device=metric.network.device)
    axes = {0: "batch", 2: "height", 3: "width"}
    with warnings.catch_warnings(action="ignore"):
        logging.disable(logging.WARNING)
        try:
            program = torch.onnx.export(
                _Outputs(metric).eval(),
                (example, example.clone()),
                input_names=["distorted", "reference"],
                output_names=["score", "quality", "weight"],
                dynamic_shapes=(axes, axes),
                verbose=False,
            )
        finally:
            logging.disable(logging.NOTSET)
    assert program is not None
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()  # Stack traces, with this machine's paths.
    program.model.metadata_props.update({key: str(value) for key, value in metric.record.items()})
    write_atomically(path, program.model_proto.SerializeToString())

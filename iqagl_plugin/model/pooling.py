"""From each patch's features to its quality and weight, and to the score: Eqs. 3 to 8."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from iqagl_plugin.model.config import NetworkConfig


class Assessment(NamedTuple):
    """A score (B, 1), and the (B, h, w) patch maps of which it is the weighted sum."""

    score: Tensor
    quality: Tensor
    weight: Tensor


class QualityBranch(nn.Sequential):
    """Three fully connected layers: (B, h, w, features) to (B, h, w)."""

    def __init__(self, config: NetworkConfig, features: int) -> None:
        super().__init__(
            nn.Linear(features, config.hidden),
            nn.GELU(),
            nn.Linear(config.hidden, config.hidden),
            nn.GELU(),
            nn.Linear(config.hidden, 1),
            nn.Flatten(2),
        )


class WeightBranch(nn.Module):
    """Fully connected, a GRU along the patches (Eqs. 3 to 6), fully connected."""

    def __init__(self, config: NetworkConfig, features: int) -> None:
        super().__init__()
        self.order = config.gru_order
        self.embed = nn.Linear(features, config.gru_hidden)
        self.gru = nn.GRU(config.gru_hidden, config.gru_hidden, batch_first=True)
        self.output = nn.Linear(config.gru_hidden, 1)

    def forward(self, features: Tensor) -> Tensor:
        """(B, h, w, features) to the (B, h, w) logarithms of the weights."""
        patches = F.gelu(self.embed(features))
        if self.order == "raster":
            states = self._recur(patches.flatten(1, 2))
        else:
            # Reading from both ends with the same weights favours neither left nor right.
            rows = patches.flatten(0, 1)
            both = self._recur(torch.cat([rows, rows.flip(1)])).unflatten(0, (2, -1))
            states = rows + both[0] + both[1].flip(1)
        logarithms: Tensor = self.output(states)
        return logarithms.reshape(features.shape[:3])

    def train(self, mode: bool = True) -> WeightBranch:
        """Stay in training mode: it changes no value, and cuDNN's GRU has no gradient otherwise."""
        return super().train(True)

    def _recur(self, sequences: Tensor) -> Tensor:
        if torch.onnx.is_in_onnx_export():
            return _onnx_gru(self.gru, sequences)
        states: Tensor = self.gru(sequences)[0]
        return states


def weighted_sum(quality: Tensor, weight: Tensor) -> Assessment:
    """Eqs. 7 and 8: divide the weights by their sum, and average the qualities with them."""
    total = weight.sum((1, 2), keepdim=True)
    # In this form rounding cannot move the score off 1 for perfect patches, or outside 0 to 1.
    lost = (weight * (1 - quality)).sum((1, 2), keepdim=True) / total
    return Assessment(1 - lost[:, 0], quality, weight / total)


def bounded_exp(logarithm: Tensor, bound: float = 3.0) -> Tensor:
    """A positive factor whose logarithm stays within ±`bound`."""
    return (bound * (logarithm / bound).tanh()).exp()


def _onnx_gru(gru: nn.GRU, sequences: Tensor) -> Tensor:
    """ONNX's own operator. torch cannot export its GRU for sequences of unknown length."""
    # torch stacks the gates as reset, update, new; ONNX puts update first.
    inputs, states, *biases = (
        parameter.unflatten(0, (3, -1))[[1, 0, 2]].flatten(0, 1)[None]
        for parameter in gru.parameters()
    )
    batch, length, _ = sequences.shape
    result = torch.onnx.ops.symbolic(
        "GRU",
        (sequences.transpose(0, 1), inputs, states, torch.cat(biases, 1)),
        {"hidden_size": gru.hidden_size, "linear_before_reset": 1},
        dtype=sequences.dtype,
        shape=(length, 1, batch, gru.hidden_size),
    )
    return result[:, 0].transpose(0, 1)

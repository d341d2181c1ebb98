"""The metric as something to minimise."""

from typing import Any, Literal

from torch import Tensor, nn

from iqagl_plugin.metric.metric import Metric
from iqagl_plugin.options import refuse_unknown


class Loss(nn.Module):
    """loss_weight · (1 − score): 0 for identical images. Other options are the metric's.

    It takes RGB tensors on the scale 0 to 1, and lets a network's output stray outside it.
    """

    def __init__(
        self,
        loss_weight: float = 1.0,
        reduction: Literal["mean", "sum", "none"] = "mean",
        **options: Any,
    ) -> None:
        super().__init__()
        refuse_unknown([reduction], ["mean", "sum", "none"], "reduction")
        self.loss_weight, self.reduction = loss_weight, reduction
        self.metric = Metric(**{"check_input_range": False, **options})

    def forward(self, output: Tensor, target: Tensor) -> Tensor:
        """A scalar, or (B, 1) with the reduction "none"."""
        losses: Tensor = self.loss_weight * (1 - self.metric(output, target))
        if self.reduction == "none":
            return losses
        return losses.mean() if self.reduction == "mean" else losses.sum()

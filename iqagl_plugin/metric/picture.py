"""Drawing a pair with its maps, on scales that are the same for every pair."""

from typing import Any

import numpy as np
import torch
from matplotlib.colors import LogNorm, Normalize
from matplotlib.figure import Figure
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional as F

from iqagl_plugin.data.images import ImageSource
from iqagl_plugin.metric.metric import Metric
from iqagl_plugin.model.config import PATCH
from iqagl_plugin.model.deformable import sampling_positions

_SHOWN = 1000  # Pixels along the longer side of a panel's image, at most.


@torch.no_grad()
def draw(metric: Metric, distorted: ImageSource, reference: ImageSource, points: bool) -> Figure:
    """Both images, the quality lost in each patch, and each patch's weight."""
    prepared = metric.prepare(reference)
    score, quality, weight = (values[0].cpu() for values in metric.assess(distorted, prepared))
    (height, width), (rows, columns) = prepared.encoding.size, quality.shape
    figure = Figure((10, 0.9 + 8.4 * min(max(height / width, 0.3), 1.5)), layout="constrained")
    figure.suptitle(f"IQA-GL {score.item():.3f}", fontsize="x-large")
    panels = figure.subplots(2, 2).ravel()
    for axes, source, title in zip(
        panels, (reference, distorted), ("reference", "distorted"), strict=False
    ):
        axes.imshow(_shrink(metric.read(source, title)), extent=(0, width, height, 0))
        axes.set_title(title)
    maps = (
        (1 - quality, "quality lost", "viridis", Normalize(0, 1), [0, 0.25, 0.5, 0.75, 1]),
        (weight / weight.mean(), "weight ÷ mean weight", "cividis", LogNorm(0.1, 10), [0.1, 1, 10]),
    )
    for axes, (values, title, colours, norm, ticks) in zip(panels[2:], maps, strict=True):
        extent = (0, columns * PATCH, rows * PATCH, 0)
        shown = axes.imshow(values.numpy(), colours, norm, interpolation="nearest", extent=extent)
        figure.colorbar(shown, ax=axes, location="bottom", ticks=ticks, format="%g", pad=0.02)
        axes.set_title(title)
    if points:
        y, x = _sampling_points(metric, prepared.encoding.maps)
        panels[0].scatter(x, y, 5, "#E69F00", edgecolors="black", linewidths=0.3)
        panels[0].set_title("reference, with sampling points")
    for axes in panels:
        axes.set(xlim=(0, width), ylim=(height, 0), xticks=[], yticks=[])
    return figure


def _shrink(image: Tensor) -> NDArray[Any]:
    step = -(-max(image.shape[2:]) // _SHOWN)
    small = F.avg_pool2d(image, step, ceil_mode=True)
    return np.asarray(small[0].clamp(0, 1).permute(1, 2, 0).cpu())


def _sampling_points(metric: Metric, maps: dict[str, list[Tensor]]) -> tuple[Tensor, Tensor]:
    """Where the nine taps of about 8 × 8 evenly spread cells land, in pixels."""
    fusion = metric.network.head.fusion
    offsets = fusion.local.offsets(maps[fusion.names[0]][0]) if fusion.local else None
    if fusion.local is None or offsets is None:
        return torch.empty(0), torch.empty(0)
    step = max(6, max(offsets.shape[2:]) // 8)
    y, x = sampling_positions(offsets.cpu())
    chosen = np.s_[0, :, step // 2 :: step, step // 2 :: step]
    stride = fusion.local.local.stride
    return (y[chosen].flatten() + 0.5) * stride, (x[chosen].flatten() + 0.5) * stride

"""Where an image lost its quality."""

from functools import cache

import torch

from iqagl_plugin.data.images import ImageSource
from iqagl_plugin.devices import choose_device
from iqagl_plugin.metric.metric import Metric
from iqagl_plugin.model.pooling import Assessment


def explain(
    distorted: ImageSource, reference: ImageSource, metric: Metric | None = None
) -> Assessment:
    """Return `score` (B, 1), and `quality` and `weight` (B, h, w) for patches of 32 pixels.

    The weights add up to 1, and the weighted sum of the qualities is the score.
    """
    with torch.no_grad():
        return (metric or _shipped()).assess(distorted, reference)


@cache
def _shipped() -> Metric:
    return Metric().to(choose_device())

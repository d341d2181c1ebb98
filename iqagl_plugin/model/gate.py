"""The gate, which ties each patch's quality to distances that are 0 where the images agree."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from iqagl_plugin.model.pooling import Assessment, bounded_exp, weighted_sum

# Bounds on logarithms of factors. An optimiser can steer whatever sees the distorted image, so
# those bounds limit how much of an error it can hide. It cannot steer what sees only the reference.
_GAIN_BOUND, _WEIGHT_BOUND = 2.0, 0.5
_MASKING_BOUND, _SALIENCY_BOUND = 1.0, 2.0
# Logarithms are stored divided by this, so that they learn faster than the layers do.
_PACE = 3.0
# It keeps the root's gradient finite where the images agree.
_OFFSET = 0.02


class Responses(nn.Module):
    """r = log(1 + E / τ) for each distance E: 0 at 0, linear below a learned τ, then slower."""

    typical: Tensor

    def __init__(self, distances: int) -> None:
        super().__init__()
        self.register_buffer("typical", torch.ones(distances))
        self.sensitivity = nn.Parameter(torch.zeros(distances))

    def forward(self, distances: Tensor) -> Tensor:
        """(..., K) to (..., K)."""
        return (distances * (4 * (_PACE * self.sensitivity).exp() / self.typical)).log1p()


def pattern_and_level(responses: Tensor) -> list[Tensor]:
    """The (..., K) responses as the branches see them: standardised, and their mean apart.

    The pattern tells the kind of a distortion, and changes little with its strength.
    """
    pattern = F.layer_norm(responses, responses.shape[-1:], eps=1e-2)
    return [pattern, responses.mean(-1, keepdim=True) - 1]


class Gate(nn.Module):
    """A patch's damage is V = gain · masking · Σₖ aₖ rₖ + RMSE, and its quality is exp(−V).

    Every factor is positive, so V is 0 exactly where the responses r are. The gain comes from the
    quality branch, and the masking from the reference alone. Nothing learned can hide the RMSE.
    """

    def __init__(self, responses: int, context: int) -> None:
        super().__init__()
        self.importance = nn.Parameter(torch.zeros(responses))
        self.prior = nn.Sequential(nn.Linear(context, 16), nn.GELU(), nn.Linear(16, 2))

    def forward(
        self,
        gain: Tensor,
        weight: Tensor | None,
        responses: Tensor,
        context: Tensor,
        squared_error: Tensor,
        coverage: Tensor,
    ) -> Assessment:
        """Assess (B, h, w) patches. `gain` and `weight` are the two branches' raw outputs."""
        masking, saliency = self.prior(context).unbind(3)
        damage = (responses * (_PACE * self.importance).exp()).mean(3) / 2
        damage = damage * bounded_exp(gain, _GAIN_BOUND) * bounded_exp(masking, _MASKING_BOUND)
        damage = damage + squared_error * (squared_error + 1e-5).rsqrt()
        share = coverage.expand_as(damage)
        if weight is not None:
            share = (
                share * bounded_exp(weight, _WEIGHT_BOUND) * bounded_exp(saliency, _SALIENCY_BOUND)
            )
        return weighted_sum((-damage).exp(), share * _emphasis(damage + _OFFSET, share))


def _emphasis(damage: Tensor, share: Tensor) -> Tensor:
    """The factors on `share` with which the mean of exp(−V) is exp(−M), for V's root mean square M.

    So the worst patches count most, yet more damage in a patch never raises the score.
    Σ share · (V² − M²) = 0, so they are (V² − M²) / (exp(−M) − exp(−V)), up to a constant.
    """
    total = share.sum((1, 2), keepdim=True)
    typical = ((share * damage.square()).sum((1, 2), keepdim=True) / total).sqrt()
    excess = damage - typical
    gap = excess.abs().clamp_min(1e-3)  # The quotient is 0/0 at 0, and tends to 1.
    return (damage + typical) * excess.clamp_max(0).exp() * gap / -(-gap).expm1()

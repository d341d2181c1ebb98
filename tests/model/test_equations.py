"""The paper's equations against plain implementations."""

import itertools

import numpy as np
import pytest
import torch
from scipy import ndimage, special
from support import random_pair, scramble
from torch.nn import functional as F
from torch.testing import assert_close
from torchvision.ops import deform_conv2d

from iqagl_plugin.model.bilinear import bilinear_pool, normalise
from iqagl_plugin.model.config import configure
from iqagl_plugin.model.fusion import Fusion
from iqagl_plugin.model.gate import Gate, pattern_and_level
from iqagl_plugin.model.pixels import compare_pixels
from iqagl_plugin.model.pooling import QualityBranch, WeightBranch, weighted_sum
from iqagl_plugin.model.tiling import Layout


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def test_eq_1_is_the_mean_outer_product_in_each_patch():
    difference, distorted = torch.randn(2, 2, 3, 8, 12)
    pooled = bilinear_pool(difference, distorted, 4)
    for b, i, j in itertools.product(range(2), range(2), range(3)):
        cells = itertools.product(range(4 * i, 4 * i + 4), range(4 * j, 4 * j + 4))
        outers = [torch.outer(difference[b, :, y, x], distorted[b, :, y, x]) for y, x in cells]
        assert_close(pooled[b, i, j], (sum(outers) / 16).flatten())


def test_eq_2_is_the_signed_root_with_unit_norm():
    features = torch.randn(5, 64)
    root = features.sign() * features.abs().sqrt()
    expected = root / root.norm(dim=1, keepdim=True)
    assert_close(normalise(features, configure("paper").softness), expected)


@pytest.mark.parametrize("preset", ["default", "paper"])
def test_eq_2_is_finite_at_zero(preset):
    features = torch.zeros(1, 9, requires_grad=True)
    result = normalise(features, configure(preset).softness)
    result.sum().backward()
    assert not result.any() and features.grad.isfinite().all()


def plain_gru(gru, sequence):
    """Eqs. 3 to 6 in the standard form, in which the candidate has a matrix of its own."""
    w, u, b, c = (parameter.chunk(3) for parameter in gru.parameters())
    state, states = torch.zeros(gru.hidden_size), []
    for x in sequence:
        reset = torch.sigmoid(w[0] @ x + b[0] + u[0] @ state + c[0])
        update = 1 - torch.sigmoid(w[1] @ x + b[1] + u[1] @ state + c[1])
        candidate = torch.tanh(w[2] @ x + b[2] + reset * (u[2] @ state + c[2]))
        state = (1 - update) * state + update * candidate
        states.append(state)
    return torch.stack(states)


def test_eqs_3_to_6_run_along_the_patches_in_reading_order():
    branch, features = WeightBranch(configure("paper"), 5), torch.randn(1, 3, 4, 5)
    states = plain_gru(branch.gru, F.gelu(branch.embed(features.reshape(12, 5))))
    assert_close(branch(features), branch.output(states).reshape(1, 3, 4))


def test_the_default_gru_reads_each_row_from_both_ends():
    branch, features = WeightBranch(configure(), 5), torch.randn(2, 3, 4, 5)
    row = F.gelu(branch.embed(features[1, 2]))
    states = row + plain_gru(branch.gru, row) + plain_gru(branch.gru, row.flip(0)).flip(0)
    assert_close(branch(features)[1, 2], branch.output(states)[:, 0])
    assert_close(branch(features.flip(1, 2)), branch(features).flip(1, 2))


def test_eqs_7_and_8_are_the_weighted_mean():
    quality, weight = torch.rand(2, 2, 3, 4)
    result = weighted_sum(quality, weight)
    for b in range(2):
        assert_close(result.weight[b], weight[b] / weight[b].sum())
        assert_close(result.score[b, 0], (weight[b] * quality[b]).sum() / weight[b].sum())


def test_the_quality_branch_is_three_layers():
    branch, features = QualityBranch(configure(), 7), torch.randn(1, 2, 3, 7)
    first, second, third = (m for m in branch.modules() if isinstance(m, torch.nn.Linear))
    assert_close(branch(features), third(F.gelu(second(F.gelu(first(features)))))[..., 0])


def test_the_gate_scales_the_responses_and_pools_by_root_mean_square():
    def factor(logarithm, bound):
        return (bound * (logarithm / bound).tanh()).exp()

    gate, (gain, weight), error = scramble(Gate(4, 5)), torch.randn(2, 1, 3, 3), torch.rand(1, 3, 3)
    responses, context = torch.rand(1, 3, 3, 4), torch.randn(1, 3, 3, 5)
    masking, saliency = gate.prior(context).unbind(3)
    damage = factor(gain, 2) * factor(masking, 1) * (responses @ (3 * gate.importance).exp()) / 8
    damage, share = damage + error.sqrt(), factor(weight, 0.5) * factor(saliency, 2)
    result = gate(gain, weight, responses, context, error, torch.ones(3, 3))
    assert_close(result.quality, (-damage).exp(), atol=1e-4, rtol=0)
    rms = ((share * (damage + 0.02) ** 2).sum() / share.sum()).sqrt()
    assert_close(result.score[0, 0], (0.02 - rms).exp(), atol=1e-4, rtol=0)


def test_more_error_in_any_patch_lowers_the_gated_score():
    error, zero = (torch.rand(1, 4, 4) ** 4).requires_grad_(), torch.zeros(1, 4, 4, 1)
    result = Gate(1, 1)(*torch.randn(2, 1, 4, 4), zero, zero, error, torch.ones(4, 4))
    assert (torch.autograd.grad(result.score, error)[0] < 0).all()


def test_both_local_maps_are_deformed_by_the_references_global_map():
    config = configure(cell=16)
    fusion = scramble(Fusion(config, {"vit": Layout(5, 32), "cnn": Layout(6, 16)}, "auto"))
    (d_vit, r_vit), (d_cnn, r_cnn) = torch.randn(2, 1, 5, 2, 3), torch.randn(2, 1, 6, 4, 6)
    local = fusion.local
    offsets = config.max_offset * F.interpolate(local.offset(r_vit), scale_factor=2).tanh()

    def fuse(vit, cnn):
        deformed = deform_conv2d(local.reduce(cnn), offsets, local.convolution.weight, padding=1)
        both = [fusion.project(F.interpolate(vit, scale_factor=2)), local.align(F.gelu(deformed))]
        return fusion.compress(torch.cat(both, 1))

    assert_close(fusion(d_vit, d_cnn, r_vit, r_cnn), (fuse(d_vit, d_cnn), fuse(r_vit, r_cnn)))


def test_pixel_distances_follow_their_formulas():
    pair = random_pair(32, 32)
    d, r = (np.tensordot([0.299, 0.587, 0.114], image[0].numpy(), 1) for image in pair)
    kernel = np.outer(*[special.binom(2, range(3))] * 2) / 16

    def blur(x):
        return ndimage.correlate(x, kernel, mode="nearest")

    gd, gr = (np.stack([ndimage.prewitt(x, a, mode="nearest") / 3 for a in (0, 1)]) for x in (d, r))
    fd, fr = d - blur(d), r - blur(r)
    change, n = np.hypot(*gd) - np.hypot(*gr), (gd**2 + gr**2).sum(0) + 2e-3
    terms = [
        change.clip(min=0) ** 2 / n,
        change.clip(max=0) ** 2 / n,
        (change**2 / n) ** 2,
        ((gd - gr) ** 2).sum(0) / n,
        (fd - fr) ** 2 / (blur(fd**2 + fr**2) + 2e-4),
        (d - r) ** 2,
    ]
    luma_at_full_scale = compare_pixels(*pair, 32)[0][0, [3, 4, 5, 6, 7, 0], 0, 0]
    np.testing.assert_allclose(luma_at_full_scale, [term.mean() for term in terms], rtol=1e-3)


def test_tone_distances_follow_their_formulas():
    pair, colours = random_pair(32, 32), []
    for image in pair:
        red, green, blue = F.avg_pool2d(image, 8)[0].numpy()
        y = 0.299 * red + 0.587 * green + 0.114 * blue
        colours.append(np.stack([y, 0.564 * (blue - y), 0.713 * (red - y)]))
    d, r = colours
    change = np.stack([d[0] - r[0], np.hypot(*d[1:]) - np.hypot(*r[1:])])
    relative = (d - r) ** 2 / (d**2 + r**2 + 3e-3)
    terms = np.concatenate(
        [relative, (d - r) ** 4, change.clip(min=0) ** 2, change.clip(max=0) ** 2]
    )
    coarsest = compare_pixels(*pair, 32)[0][0, -10:, 0, 0]
    np.testing.assert_allclose(coarsest, terms.mean((1, 2)), rtol=1e-2)


def test_the_pattern_of_the_responses_ignores_their_strength():
    responses = 4 * torch.rand(3, 50)
    (weak, level), (strong, higher) = map(pattern_and_level, (responses, 3 * responses))
    assert_close(weak, strong, atol=0.02, rtol=0)
    assert_close(higher + 1, 3 * (level + 1))

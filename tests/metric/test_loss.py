import numpy as np
import pytest
import torch
from support import noisy, random_pair, tensor
from torch.testing import assert_close

from iqagl_plugin import Loss
from iqagl_plugin.data.distortions import gaussian_blur


@pytest.fixture(scope="module")
def loss():
    return Loss()


def value_and_gradient(function, output, target):
    output = output.clone().requires_grad_()
    value = function(output, target)
    return value, torch.autograd.grad(value, output)[0]


def test_it_is_one_less_the_score(loss, metric):
    output, target = random_pair(48, 64, batch=2)
    assert loss(target, target) == 0
    assert_close(loss(output, target), 1 - metric(output, target).mean())
    assert_close(Loss(2.0, "none")(output, target), 2 * (1 - metric(output, target)))


def test_it_is_frozen_and_ignores_training_mode_and_autocast(loss):
    output, target = random_pair(48, 64)
    expected = value_and_gradient(loss, output * 1.1 - 0.05, target)
    torch.nn.ModuleList([loss]).train()
    with torch.autocast("cpu"):
        value = loss(stray := (output * 1.1 - 0.05).requires_grad_(), target)
    assert_close((value, torch.autograd.grad(value, stray)[0]), expected)
    assert loss(output.bfloat16(), target).isfinite()
    assert not any(parameter.requires_grad for parameter in loss.parameters())


def test_it_compiles(loss):
    pair, compiled = random_pair(48, 64), torch.compile(loss, backend="aot_eager")
    assert_close(value_and_gradient(compiled, *pair), value_and_gradient(loss, *pair))


@pytest.mark.parametrize("kind", ["noise", "blur"])
def test_minimising_it_alone_restores_an_image(loss, photo, kind):
    clean = photo[32:96, 48:112]
    start = noisy(clean, 0.08) if kind == "noise" else gaussian_blur(clean, 2, None)
    target, image = tensor(clean), tensor(start).requires_grad_()
    optimiser = torch.optim.Adam([image], 2e-3)
    for _ in range(200):
        optimiser.zero_grad()
        loss(image, target).backward()
        optimiser.step()
    before, after = (np.square((x - target).detach().numpy()) for x in (tensor(start), image))
    assert 10 * np.log10(before.mean() / after.mean()) > 3
    assert after.max() < before.max()

"""The back ends agree. This file needs only torch and torchvision, and mmcv for its part."""

import itertools

import pytest
import torch
from torch.testing import assert_close

from iqagl_plugin.errors import ConfigError
from iqagl_plugin.model.deformable import choose_backend, deformable_convolution, has_mmcv_ops

needs_mmcv = pytest.mark.skipif(not has_mmcv_ops(), reason="mmcv's ops are not installed")
OTHERS = ["torchvision", pytest.param("mmcv", marks=needs_mmcv)]


def inputs(batch, height, width):
    torch.manual_seed(0)
    shapes = (batch, 4, height, width), (batch, 18, height, width), (5, 4, 3, 3)
    tensors = (torch.randn(shape).to(memory_format=torch.channels_last) for shape in shapes)
    return [tensor.requires_grad_() for tensor in tensors]


@pytest.mark.parametrize("backend", ["grid_sample", *OTHERS])
def test_it_follows_the_definition(backend):
    features, offsets, weight = (tensor.detach() for tensor in inputs(1, 3, 4))
    expected = torch.zeros(5, 3, 4)
    for y, x, tap in itertools.product(range(3), range(4), range(9)):
        v = y + tap // 3 - 1 + offsets[0, 2 * tap, y, x]
        u = x + tap % 3 - 1 + offsets[0, 2 * tap + 1, y, x]
        rows, columns = (1 - (torch.arange(n) - at).abs() for n, at in ((3, v), (4, u)))
        sample = (features[0] * torch.outer(rows.relu(), columns.relu())).sum((1, 2))
        expected[:, y, x] += weight[:, :, tap // 3, tap % 3] @ sample
    assert_close(deformable_convolution(features, offsets, weight, backend)[0], expected)


@pytest.mark.parametrize("backend", OTHERS)
@pytest.mark.parametrize("shape", [(1, 6, 7), (33, 4, 5), (6, 1, 2)])
@pytest.mark.parametrize("autocast", [False, True])
def test_values_and_gradients_agree(backend, shape, autocast):
    results = []
    for name in ("grid_sample", backend):
        tensors = inputs(*shape)
        with torch.autocast("cpu", enabled=autocast):
            output = deformable_convolution(*tensors, name)
        results.append([output, *torch.autograd.grad(output.square().mean(), tensors)])
    assert_close(*results, atol=1e-4, rtol=1e-4)


def test_mmcv_is_chosen_only_on_cuda_and_only_with_its_ops():
    assert choose_backend("auto", torch.device("cpu")) == "grid_sample"
    on_cuda = choose_backend("auto", torch.device("cuda"))
    assert on_cuda == ("mmcv" if has_mmcv_ops() else "grid_sample")
    if not has_mmcv_ops():
        with pytest.raises(ConfigError, match="mmcv-lite"):
            choose_backend("mmcv", torch.device("cpu"))

import copy
import sys
from pathlib import Path

import pyiqa
import pytest
import torch
from pyiqa.losses import build_loss
from pyiqa.models.inference_model import InferenceModel
from pyiqa.utils import registry
from support import noisy, python, random_pair, save

from iqagl_plugin.errors import ConfigError, ImageError, WeightsError
from iqagl_plugin.weights.file import SHIPPED


@pytest.fixture
def files(tmp_path, photo):
    return save(tmp_path / "distorted.png", noisy(photo, 0.05)), save(tmp_path / "r.png", photo)


def test_the_main_job_in_a_fresh_process(metric, files, tmp_path):
    code = """
import sys
assert not {"torch", "numpy", "pyiqa"} & set(sys.modules)
import pyiqa
assert "iqagl_plugin.metric" not in sys.modules and "iqagl" in pyiqa.list_models("FR")
score = pyiqa.create_metric("iqagl")("distorted.png", "r.png")
assert score.shape == (1, 1)
print(score.item())
"""
    assert float(python("-c", code, cwd=tmp_path)) == pytest.approx(metric(*files).item(), abs=1e-3)


@pytest.mark.parametrize("imports", ["iqagl_plugin, pyiqa", "pyiqa, iqagl_plugin"])
def test_importing_the_plugin_registers_it_where_pth_files_are_skipped(imports):
    code = f"import sys; sys.path[:] = {sys.path}; import {imports}; print(pyiqa.list_models())"
    assert "'iqagl'" in python("-S", "-c", code)


def test_the_pyiqa_command(files):
    command = Path(sys.executable).with_name("pyiqa")
    assert "{'iqagl': {'mean':" in python(command, "iqagl", "-t", files[0], "-r", files[1])


def test_other_metrics_give_the_same_results_without_the_plugin(files):
    score = f"pyiqa.create_metric('ssim')(*{list(map(str, files))}).item()"
    code = f"import sys; sys.path[:] = {sys.path}; import pyiqa; print({score})"
    other = pyiqa.create_metric("ssim")
    assert type(other) is InferenceModel and type(copy.deepcopy(other)) is InferenceModel
    assert other(*map(str, files)).item() == float(python("-S", "-c", code))


def test_a_pyiqa_with_other_internals_still_imports_and_says_what_is_wrong(tmp_path):
    (tmp_path / "pyiqa.py").write_text("def create_metric(metric_name): return metric_name")
    code = """
import pyiqa
print(pyiqa.create_metric("psnr"))
try: pyiqa.create_metric("iqagl")
except RuntimeError as error: print(error)
"""
    assert python("-c", code, cwd=tmp_path).startswith("psnr\niqagl cannot register with this")


def test_the_registries():
    assert "IQAGL" in registry.ARCH_REGISTRY
    assert registry.MODEL_REGISTRY.get("IqaglModel").__name__ == "IqaglModel"
    assert registry.DATASET_REGISTRY.get("IqaglDataset").__name__ == "IqaglDataset"
    image = random_pair(32, 32)[0]
    assert build_loss({"type": "IqaglLoss", "loss_weight": 0.5})(image, image) == 0


def test_the_conventional_options(metric, files):
    def score(**options):
        return pyiqa.create_metric("iqagl", device="cpu", **options)(*files)

    assert score() == score(pretrained_model_path=str(SHIPPED)) == metric(*files)
    for options in ({"pretrained": False}, {"crop_border": 4}, {"test_y_channel": True}):
        assert score(**options) != metric(*files)
    with pytest.raises(ConfigError, match="unknown option 'colour'"):
        score(colour=True)


def test_checks_and_gradients_follow_pyiqas_conventions():
    distorted, reference = random_pair(32, 32, batch=2)
    plain = pyiqa.create_metric("iqagl")
    assert not plain.lower_better and not plain(distorted.requires_grad_(), reference).requires_grad
    assert plain(distorted, plain.prepare(reference[0])).shape == (2, 1)
    with pytest.raises(ImageError, match="outside 0 to 1"):
        plain(distorted + 1, reference)
    with pytest.raises(ImageError, match="needs a reference"):
        plain(distorted)
    assert pyiqa.create_metric("iqagl", check_input_range=False)(distorted + 1, reference).all()

    as_loss = pyiqa.create_metric("iqagl", as_loss=True)
    torch.testing.assert_close(as_loss(distorted, reference), plain(distorted, reference).mean())
    as_loss(distorted * 1.1, reference).backward()
    assert distorted.grad.any() and not any(p.requires_grad for p in as_loss.parameters())


def test_load_weights_takes_our_files_and_unpickles_nothing(metric, files, tmp_path):
    untrained = pyiqa.create_metric("iqagl", device="cpu", pretrained=False)
    untrained.load_weights(SHIPPED)
    assert untrained(*files) == metric(*files)
    torch.save({"params": untrained.net.state_dict()}, tmp_path / "net.pth")
    with pytest.raises(WeightsError, match="not a weights file"):
        untrained.load_weights(tmp_path / "net.pth")

import os
import socket

import pytest
from support import python, random_pair

from iqagl_plugin import Metric
from iqagl_plugin.errors import WeightsError
from iqagl_plugin.model import hub


@pytest.fixture
def offline(monkeypatch):
    def refuse(*arguments):
        pytest.fail("the network was touched")

    monkeypatch.setattr(socket.socket, "connect", refuse)
    monkeypatch.setattr(socket, "getaddrinfo", refuse)


@pytest.fixture
def folder(metric, tmp_path):
    for config in (metric.network.config.global_backbone, metric.network.config.local_backbone):
        (tmp_path / config.name).mkdir()
        (tmp_path / config.name / "model.safetensors").symlink_to(hub.locate(config)[0])
    return tmp_path


def test_cached_or_named_backbones_need_no_network(metric, folder, offline):
    pair = random_pair(32, 32)
    assert Metric()(*pair) == Metric(backbone_dir=folder)(*pair) == metric(*pair)


def test_a_missing_or_different_backbone_is_refused(metric, folder, monkeypatch):
    monkeypatch.setenv(hub.FOLDER_VARIABLE, str(folder))
    path = folder / metric.network.config.global_backbone.name / "model.safetensors"
    path.unlink()
    with pytest.raises(WeightsError, match="is missing: save https://huggingface"):
        Metric()
    path.write_bytes(b"other")
    with pytest.raises(WeightsError, match="not the backbone that this head was trained on"):
        Metric()


def test_with_no_network_and_no_cache_the_error_says_what_to_do(tmp_path):
    code = "import iqagl_plugin\ntry: iqagl_plugin.Metric()\nexcept RuntimeError as e: print(e)"
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        hub_at = f"http://127.0.0.1:{closed.getsockname()[1]}"
        changes = {"HF_ENDPOINT": hub_at, "HF_HUB_CACHE": str(tmp_path), "no_proxy": "127.0.0.1"}
        assert "IQAGL_BACKBONE_DIR=FOLDER" in python("-c", code, env=os.environ | changes)

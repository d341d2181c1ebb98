import pytest
import timm
import torch
from support import random_pair, scramble
from torch.testing import assert_close

from iqagl_plugin.errors import ConfigError
from iqagl_plugin.model.backbone import Backbone
from iqagl_plugin.model.config import configure
from iqagl_plugin.model.network import Network
from iqagl_plugin.model.runtime import Runtime

DINO = {"name": "vit_small_patch14_dinov2.lvd142m", "layers": [1], "window_input": 112}
PAPER_FROM_B16 = {
    "name": "vit_base_patch16_224.augreg2_in21k_ft_in1k",
    "options": {"patch_size": 8},
}


@pytest.fixture(autouse=True)
def no_grad():
    with torch.no_grad():
        yield


def build(runtime=None, **changes):
    network = Network(configure(**changes), runtime or Runtime())
    scramble(network.head)
    return network


@pytest.mark.parametrize(
    "changes", [{}, {"cell": 8, "max_offset": 5}, {"local_backbone": {"layers": [1, 2]}}]
)
def test_the_tile_size_changes_nothing(changes):
    pair = random_pair(275, 301)
    whole, tiled = (build(Runtime(tile=tile), **changes)(*pair) for tile in (1024, 128))
    assert whole.quality.std() > 0.01
    assert_close(tiled, whole, atol=2e-5, rtol=0)


def test_only_the_used_layers_exist(metric):
    vit, cnn = (metric.network.views[name].backbone.body for name in ("vit", "cnn"))
    assert len(vit.model.blocks) == 4
    assert hasattr(cnn, "layer1") and not hasattr(cnn, "layer2")


def test_the_folded_backbone_gives_timms_features():
    config, image = configure().local_backbone, random_pair(64, 96)[1]
    ours = Backbone(config, Runtime())
    theirs = timm.create_model(config.name, pretrained=True, features_only=True).eval()
    assert not any(isinstance(module, torch.nn.BatchNorm2d) for module in ours.modules())
    assert_close(ours(image), theirs((image - ours.mean) / ours.std)[:2], atol=1e-4, rtol=1e-4)


def test_each_window_is_seen_on_its_own_and_put_back_in_place(metric):
    backbone, image = metric.network.views["vit"].backbone, random_pair(512, 544, batch=2)[1]
    alone = backbone(image[1:, :, 256:, 256:512])[0]
    assert_close(backbone(image)[0][1:, :, 8:, 8:16], alone, atol=1e-4, rtol=1e-4)


def test_dinov2_needs_only_options():
    distorted, reference = random_pair(40, 70)
    network = build(global_backbone=DINO)
    assert network(distorted, reference).score < network(reference, reference).score == 1


def test_the_paper_preset_has_the_papers_shapes():
    network = build(preset="paper", global_backbone=PAPER_FROM_B16)
    encoding = network.encode(random_pair(224, 224)[1])
    assert encoding.maps["vit"][0].shape == (1, 5 * 768, 28, 28)
    assert encoding.maps["cnn"][0].shape == (1, 2048, 7, 7)
    result = network.head(network.compare(encoding, encoding), encoding.size)
    assert result.quality.shape == (1, 7, 7) and result.score.isfinite()


def test_building_leaves_the_callers_random_stream_alone():
    before = torch.get_rng_state()
    Network(configure(), Runtime())
    assert torch.equal(torch.get_rng_state(), before)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"gaet": False}, "did you mean 'gate'"),
        ({"preset": "big"}, "unknown option 'big'"),
        ({"hidden": 0}, "hidden must be above 0"),
        ({"global_backbone": None, "local_backbone": None}, "at least one"),
        ({"global_backbone": {"name": "no_such_net"}}, "timm has no"),
        ({"global_backbone": {"window": None}}, "give it a window"),
        ({"global_backbone": {"layers": [40]}}, "layers"),
        ({"global_backbone": {"window_input": 96}}, "must divide 32"),
        ({"local_backbone": {"name": "efficientnet_b0.ra_in1k"}}, "give it a window"),
        ({"local_backbone": {"groups": [7, 16]}}, "groups must divide"),
    ],
)
def test_a_config_that_cannot_work_says_why(changes, message):
    with pytest.raises(ConfigError, match=message):
        Network(configure(**changes), Runtime(pretrained_backbones=False))

import json
import pickle

import pytest
import safetensors.torch
import torch
from support import random_pair

from iqagl_plugin import Metric
from iqagl_plugin.data.images import pixel_hash
from iqagl_plugin.errors import WeightsError
from iqagl_plugin.weights import file


def rewrite(path, edit):
    state = safetensors.torch.load_file(file.SHIPPED)
    with safetensors.safe_open(file.SHIPPED, "pt") as shipped:
        record = json.loads(shipped.metadata()["iqagl"])
    edit(state, record)
    safetensors.torch.save_file(state, path, {"iqagl": json.dumps(record)})


def test_saving_what_was_loaded_gives_the_same_file(metric, tmp_path):
    file.save(path := tmp_path / "copy", metric.network, metric.weights.provenance)
    copy, pair = Metric(pretrained_model_path=path), random_pair(40, 40)
    assert copy.record == metric.record and copy(*pair) == metric(*pair)


def test_the_shipped_head_is_small_and_pins_its_backbones(metric):
    assert file.SHIPPED.stat().st_size < 5e6
    for backbone in (metric.weights.config.global_backbone, metric.weights.config.local_backbone):
        assert (len(backbone.revision), len(backbone.sha256), len(backbone.mean)) == (40, 64, 3)


def test_the_shipped_head_saw_no_test_reference(metric, rated_images):
    provenance, expected = metric.weights.provenance, {"test": [], "val": [], "train": []}
    for path in (rated_images / "kadid10k" / "images").glob("I??.png"):
        expected[{0: "test", 1: "val"}.get(int(path.stem[1:]) % 5, "train")].append(
            pixel_hash(path)
        )
    recorded = provenance.held_out, provenance.selected_on, provenance.trained_on
    assert [sorted(hashes) for hashes in expected.values()] == list(map(list, recorded))


@pytest.mark.parametrize(
    ("write", "message"),
    [
        (lambda path: None, "cannot read the weights"),
        (lambda path: path.write_bytes(b""), "truncated"),
        (lambda path: path.write_bytes(file.SHIPPED.read_bytes()[:-9]), "truncated"),
        (lambda path: path.write_bytes(pickle.dumps({"params": 1})), "not a weights file"),
        (lambda path: safetensors.torch.save_file({"a": torch.ones(1)}, path), "not a weights"),
        (lambda path: rewrite(path, lambda s, r: r.update(format_version=2)), "upgrade iqagl"),
        (lambda path: rewrite(path, lambda s, r: s.popitem()), "does not fit"),
        (lambda path: rewrite(path, lambda s, r: r["config"].update(hidden=5)), "does not fit"),
        (
            lambda path: rewrite(path, lambda s, r: s["head.responses.typical"].fill_(torch.nan)),
            "not finite",
        ),
    ],
)
def test_a_bad_file_is_refused_by_name(tmp_path, write, message):
    write(path := tmp_path / "mine.safetensors")
    with pytest.raises(WeightsError, match=message) as caught:
        Metric(pretrained_model_path=path)
    assert "mine.safetensors" in str(caught.value)

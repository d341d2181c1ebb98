"""Every shipped training config runs, on miniatures of the public sets."""

import json

import numpy as np
import pytest
from support import iqagl, noisy, python, save, settings

from iqagl_plugin.config_files import PACKAGED, read_config
from iqagl_plugin.data import scenes
from iqagl_plugin.data.datasets import PUBLIC
from iqagl_plugin.errors import ConfigError

NAMES = [path.relative_to(PACKAGED).as_posix() for path in sorted(PACKAGED.rglob("*.yml"))]
TRAINING = [name for name in NAMES if "train" in read_config(name)]
FILES = {"kadid10k": "I0{}_11_0{}.png", "tid2013": "I0{}_01_{}.png", "csiq": "I0{}.AWGN.{}.png"}
SMALL_PAPER = (
    "network.global_backbone={name: vit_tiny_patch16_224.augreg_in21k_ft_in1k, window: 64, "
    "options: {patch_size: 8}}",
    "network.local_backbone.window=64",
    "datasets.train.crop=32",
    "datasets.train.num_worker_per_gpu=0",
)


@pytest.fixture(scope="module")
def workspace(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("work"), np.random.default_rng(0)
    (folder / "datasets/meta_info").mkdir(parents=True)
    for name, pattern in FILES.items():
        public, rows = PUBLIC[name], ["reference,distorted,score"]
        images = folder / "datasets" / public.folder
        for number in range(1, 6):
            reference = scenes.dead_leaves(48, 48, rng)
            save(images / public.references / f"I0{number}.png", reference)
            for level in range(1, 6):
                distorted = pattern.format(number, level)
                save(images / public.distorted / distorted, noisy(reference, level / 30))
                rating = level / 5 if public.lower_better else 6 - level
                rows.append(f"I0{number}.png,{distorted},{rating}")
        table = folder / f"datasets/meta_info/meta_info_{public.table}Dataset.csv"
        table.write_text("\n".join(rows))
    kadid = (folder / "datasets/meta_info/meta_info_KADID10kDataset.csv").read_text()
    (folder / "ratings.csv").write_text(kadid.replace("I0", "datasets/kadid10k/images/I0"))
    return folder


@pytest.mark.parametrize("name", TRAINING)
def test_it_runs(name, workspace, tmp_path, monkeypatch):
    monkeypatch.chdir(workspace)
    config, overrides = read_config(name), ["train.total_epoch=2"]
    if config.get("network", {}).get("preset") == "paper":
        overrides += SMALL_PAPER
    if config["datasets"]["train"].get("synthetic"):
        overrides.append("datasets.train.synthetic=6")
    result = iqagl("train", name, "--output", tmp_path, *settings(*overrides))
    assert result.status == 0, result.err
    found = json.loads((tmp_path / "results.json").read_text())
    assert len(found["test"]) == 1 + len(config["train"].get("test_on", []))
    assert all(np.isfinite(test["rmse"]) for test in found["test"])


@pytest.mark.parametrize("name", TRAINING)
def test_it_has_every_key_of_the_config_that_is_run_under_the_stock_launcher(name):
    config, known_good = read_config(name), read_config("quickstart")
    assert config.keys() >= known_good.keys() - {"network"}
    for section in (lambda c: c["logger"], lambda c: c["datasets"]["train"]):
        assert section(config).keys() >= section(known_good).keys()
    assert "total_epoch" in config["train"]


def test_the_stock_launcher(workspace):
    """As `python -m pyiqa.train`, which would write beside the installed pyiqa."""
    code = "import pyiqa.train; pyiqa.train.train_pipeline('.')"
    python("-c", code, "-opt", PACKAGED / "quickstart.yml", cwd=workspace)
    results = json.loads((workspace / "experiments/quickstart/results.json").read_text())
    assert results["test"][0]["srcc"] > 0.5


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_config_saved_on_windows(tmp_path, encoding):
    (tmp_path / "a.yml").write_bytes("name: été\r\ntrain:\r\n  warmup: 0\r\n".encode(encoding))
    assert read_config(tmp_path / "a.yml") == {"name": "été", "train": {"warmup": 0}}


@pytest.mark.parametrize(
    ("text", "message"),
    [("a: 1\nb: 2\na: 3", r"given twice \(line 3"), ("a:\n\tb: 1", "line 2"), ("", "key: value")],
)
def test_a_mistyped_config_names_the_place(tmp_path, text, message):
    (tmp_path / "a.yml").write_text(text)
    with pytest.raises(ConfigError, match=message):
        read_config(tmp_path / "a.yml")

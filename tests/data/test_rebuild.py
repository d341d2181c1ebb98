import numpy as np
import pytest
from PIL import Image
from skimage import filters, metrics
from support import iqagl, noisy, save

from iqagl_plugin.data import kadid
from iqagl_plugin.data.datasets import DataConfig, load_set
from iqagl_plugin.data.distortions import otsu_thresholds, to_bytes


@pytest.fixture
def rebuild(tmp_path, photo):
    save(tmp_path / "source/I01.png", photo[:64, :64])
    save(tmp_path / "source/I01_01_04.png", noisy(photo[:64, :64], 0.1))
    rows = [f"I0{n}.png,I0{n}_{kind:02}_04.png,3" for n in (1, 2) for kind in kadid.TYPES]
    (tmp_path / "labels.csv").write_text("\n".join(["ref_name,dist_name,dmos", *rows]))
    sources = tmp_path / "source", tmp_path / "labels.csv"
    return lambda name, *more: iqagl("rebuild-kadid", *sources, "--output", tmp_path / name, *more)


def contents(folder):
    return {path.name: path.read_bytes() for path in (folder / "images").iterdir()}


def test_it_keeps_originals_is_seeded_and_resumes(rebuild, tmp_path):
    result = rebuild("kadid10k")
    assert "25 pairs, 1 of them original" in result.out and "I02.png" in result.out
    assert load_set(DataConfig("kadid10k", root=tmp_path)).caveat == "rebuilt"
    first = contents(folder := tmp_path / "kadid10k")
    assert first["I01_01_04.png"] == (tmp_path / "source/I01_01_04.png").read_bytes()
    assert len(set(first.values())) == 26

    (folder / "images/I01_11_04.png").unlink()
    kept = (folder / "images/I01_12_04.png").stat().st_ino
    assert rebuild("kadid10k", "--workers", 1).status == 0
    assert contents(folder) == first and (folder / "images/I01_12_04.png").stat().st_ino == kept

    rebuild("other", "--seed", 1)
    assert contents(tmp_path / "other")["I01_11_04.png"] != first["I01_11_04.png"]
    assert "begun with seed 0" in rebuild("kadid10k", "--seed", 1).err
    assert "not from a rebuild" in rebuild("source").err


def test_otsus_thresholds_match_an_exhaustive_search(photo):
    levels = to_bytes(photo[..., 0])
    assert list(otsu_thresholds(levels, 2)) == list(filters.threshold_multiotsu(levels, 3))


def test_rebuilt_images_match_the_118_originals(rated_images):
    folder = rated_images / "kadid10k" / "images"
    originals = sorted(folder.glob("I??_*.png"))
    assert len(originals) == 118
    for path in originals:
        files = path, folder / f"{path.name[:3]}.png"
        original, reference = (np.asarray(Image.open(file).convert("RGB")) for file in files)
        rebuilt, kind = to_bytes(kadid.distort(reference / 255, path, 0)), kadid.parse_name(path)[1]
        if kind in (9, 11):  # Another JPEG 2000 encoder, and other draws of noise.
            ours, theirs = (
                metrics.peak_signal_noise_ratio(reference, x) for x in (rebuilt, original)
            )
            assert abs(ours - theirs) < (0.6 if kind == 9 else 0.05), path.name
        else:
            assert np.abs(rebuilt.astype(int) - original).max() <= (kind in (7, 25)), path.name

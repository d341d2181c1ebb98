import csv
import errno
import json
from pathlib import Path

import pytest
from PIL import Image
from support import iqagl, noisy, python, save, torchrun

from iqagl_plugin import Metric


@pytest.fixture(autouse=True)
def folders(tmp_path, photo, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, sigma in (("a", 0.01), ("deep/b", 0.05), ("deep/c", 0.3)):
        save(Path(f"ref/{name}.png"), photo)
        save(Path(f"out/{name}.bmp"), noisy(photo, sigma))
    Path("out/._a.bmp").touch()
    Path("out/notes.txt").touch()


def rows(path):
    return list(csv.DictReader(Path(path).read_text().splitlines()))


def test_two_files_print_the_score(metric):
    result = iqagl("score", "out/a.bmp", "ref/a.png", "--device", "cpu")
    assert (result.status, result.out) == (0, f"{metric('out/a.bmp', 'ref/a.png').item():.6f}\n")


def test_folders_give_scores_a_summary_and_the_weights_identity(metric):
    assert iqagl("score", "out", "ref", "--output", "s.json").status == 0
    found = json.loads(Path("s.json").read_text())
    assert found["weights_sha256"] == metric.weights.sha256
    for entry in found["scores"]:
        expected = metric(entry["distorted"], entry["reference"]).item()
        assert entry["score"] == pytest.approx(expected, abs=1e-3)
    b, c = (entry["score"] for entry in found["scores"][1:])
    deep = found["summary"][1]
    assert (deep["mean"], deep["p5"]) == pytest.approx(((b + c) / 2, c + (b - c) / 20))
    assert deep["worst_image"] == "c.bmp"


def test_one_reference_against_many_and_a_table():
    assert iqagl("score", "out/deep", "out/a.bmp", "ref/a.png").out.count("ref/a.png") == 3
    Path("pairs.csv").write_text("distorted;reference\nout\\a.bmp;ref\\a.png\n")
    assert "out/a.bmp" in iqagl("score", "--table", "pairs.csv").out
    assert "is an input" in iqagl("score", "--table", "pairs.csv", "--output", "pairs.csv").err


def test_super_resolution_names_and_sizes(photo):
    save(Path("sr/a_SwinIR.png"), photo[:126, :159])
    assert "no pair was matched" in iqagl("score", "sr", "ref").err
    assert "sizes differ" in iqagl("score", "sr/a_SwinIR.png", "ref", "--suffix", "_SwinIR").err
    result = iqagl("score", "sr/a_SwinIR.png", "ref", "--suffix", "_SwinIR", "--scale", 3)
    assert result.status == 0 and "1.0000" in result.out


def test_an_ambiguous_match_is_refused(photo):
    save(Path("ref/a.tif"), photo)
    assert "could belong to ref/a.png or ref/a.tif" in iqagl("score", "out", "ref").err


def test_bad_files_are_listed_and_the_rest_are_kept(photo):
    Path("out/a.bmp").write_bytes(b"")
    save(Path("out/extra.png"), photo)
    save(Path("ref/lonely.png"), photo)
    result = iqagl("score", "out", "ref", "--output", "s.csv", "--min-score", 0.9)
    assert result.status == 1
    assert all(name in result.err for name in ("a.bmp", "extra.png", "lonely.png"))
    assert [bool(row["score"]) for row in rows("s.csv")] == [False, True, True, False, False]


def test_min_score_has_an_exit_status_of_its_own():
    result = iqagl("score", "out", "ref", "--min-score", 0.35)
    assert result.status == 3 and "c.bmp is below" in result.err and "a.bmp" not in result.err
    assert iqagl("score", "out", "ref", "--min-score", 0.001).status == 0


def test_a_full_disk_loses_neither_the_old_file_nor_the_scores(monkeypatch):
    def full(path, content):
        path.touch()
        raise OSError(errno.ENOSPC, "No space left on device")

    Path("s.csv").write_text("old")
    with monkeypatch.context() as patch:
        patch.setattr(Path, "write_bytes", full)
        result = iqagl("score", "out", "ref", "--output", "s.csv")
    assert result.status == 1 and "cannot write s.csv: No space" in result.err
    assert Path("s.csv").read_text() == "old" and not list(Path().glob("*.partial"))
    monkeypatch.delattr(Metric, "assess")
    assert iqagl("score", "out", "ref", "--output", "s.csv").status == 0
    assert len(rows("s.csv")) == 3 and not list(Path().glob(".*"))


def test_torchrun_shares_the_job():
    torchrun("score", "out", "ref", "--output", "two.csv")
    iqagl("score", "out", "ref", "--output", "one.csv")
    one, two = ([float(row["score"]) for row in rows(name)] for name in ("one.csv", "two.csv"))
    assert two == pytest.approx(one, abs=1e-4)


def test_explain_draws_a_picture_and_spares_its_inputs():
    assert iqagl("explain", "out/a.bmp", "ref/a.png", "--output", "m.png", "--points").status == 0
    assert Image.open("m.png").width > 1000
    assert "is an input" in iqagl("explain", "out/a.bmp", "ref/a.png", "--output", "ref/a.png").err


def test_the_demos_ladders_fall():
    lines = [line.split() for line in iqagl("demo").out.splitlines()]
    assert lines[1] == ["none", "1.0000"]
    for name in ("jpeg", "blur", "noise"):
        scores = [float(line[-1]) for line in lines if line[0] == name]
        assert len(scores) > 5 and scores == sorted(scores, reverse=True)


def test_help_imports_nothing_heavy():
    code = "import sys, iqagl_plugin.cli; print({'torch', 'numpy', 'PIL'} & set(sys.modules))"
    assert python("-c", code) == "set()\n"

import csv
import json
import shutil
from dataclasses import replace

import pytest
from playwright.sync_api import sync_playwright
from scipy import stats
from support import iqagl, settings, torchrun

from iqagl_plugin import rank
from iqagl_plugin.config_files import read_config
from iqagl_plugin.data.images import pixel_hash
from iqagl_plugin.errors import ConfigError
from iqagl_plugin.leaderboard.config import parse_board
from iqagl_plugin.toolbox import peers
from iqagl_plugin.weights import file

HOSTILE = r"=1+1 <b>bold</b> & $x_{1$ | \input"


def rows(path):
    return list(csv.DictReader(path.read_text().splitlines()))


@pytest.fixture(scope="module")
def mine(small_set):
    return {"name": "mine", "table": small_set}


@pytest.fixture(scope="module")
def folder(mine, tmp_path_factory):
    output = tmp_path_factory.mktemp("board")
    luma = {"name": "psnr", "label": HOSTILE, "options": {"test_y_channel": True}}
    rank(["iqagl", "psnr", "gmsd", luma], [mine], output)
    return output


def checkpoint(metric, small_set, path, seen, held_out=()):
    def hashes(numbers):
        return tuple(pixel_hash(small_set.parent / f"{number}.png") for number in numbers)

    path.parent.mkdir(parents=True, exist_ok=True)
    provenance = replace(
        metric.weights.provenance, trained_on=hashes(seen), held_out=hashes(held_out)
    )
    file.save(path, metric.network, provenance)
    return str(path)


def test_the_figures_follow_from_the_scores_and_each_metrics_direction(folder):
    ranking, scores = rows(folder / "leaderboard.csv"), rows(folder / "scores.csv")
    assert len({row["srcc"] for row in ranking}) == 4
    for row in ranking:
        own = [score for score in scores if score["metric"] == row["metric"]]
        x, y = ([float(score[key]) for score in own] for key in ("score", "rating"))
        sign = -1 if row["metric"] == "gmsd" else 1
        assert float(row["srcc"]) == pytest.approx(sign * stats.spearmanr(x, y).statistic)
        assert float(row["plcc"]) == pytest.approx(sign * stats.pearsonr(x, y).statistic)
        assert 0 < float(row["srcc_low"]) < float(row["srcc"]) < float(row["srcc_high"])
        assert row["n"] == "120"
    assert len(rows(folder / "distortions.csv")) == 4 * 3
    assert "weights_sha256" in json.loads((folder / "run.json").read_text())["record"]["iqagl"]


def test_names_stay_text(folder):
    assert f"'{HOSTILE}" in [row["metric"] for row in rows(folder / "leaderboard.csv")]
    assert (
        r"\& \$x\_\{1\$ \textbar{} \textbackslash{}input"
        in (folder / "leaderboard.tex").read_text()
    )
    assert r"\<b\>bold\</b\> \& \$x\_{1\$ \| \\input" in (folder / "leaderboard.md").read_text()


def test_the_page_in_chromium(folder):
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on the PATH")
    with sync_playwright() as playwright:
        page, problems = playwright.chromium.launch(executable_path=chromium).new_page(), []
        page.on("pageerror", problems.append)
        page.on(
            "request", lambda request: request.url.startswith("file:") or problems.append(request)
        )
        page.goto((folder / "leaderboard.html").as_uri())
        assert HOSTILE in page.locator(".ranking td").all_inner_texts()
        assert page.locator("b").count() == 0
        assert page.locator(".significance td[class]").count() == 4 * 3
        assert page.locator(".distortions td[style]").count() == 4 * 3
        widths = page.evaluate("[...document.images].map(image => image.naturalWidth)")
        assert len(widths) == 4 + 1 + 4 * 3 * 2 and all(widths)
        for descending in (True, False):
            page.get_by_role("button", name="RMSE").click()
            column = [float(x) for x in page.locator(".ranking td:nth-child(7)").all_inner_texts()]
            assert column == sorted(column, reverse=descending)
        assert not problems


def test_the_command_and_a_wrongly_declared_direction(small_set, tmp_path):
    arguments = "leaderboard", "--table", small_set, "--metrics", "psnr", "--output", tmp_path
    assert "120 pairs of 10 references" in iqagl(*arguments).out
    right = float(rows(tmp_path / "leaderboard.csv")[0]["srcc"])
    assert "runs against the ratings" in iqagl(*arguments, "--lower-better").out
    assert float(rows(tmp_path / "leaderboard.csv")[0]["srcc"]) == pytest.approx(-right)
    assert len(list((tmp_path / "cache").iterdir())) == 1


def test_references_that_weights_have_seen_are_left_out_for_all(metric, small_set, mine, tmp_path):
    metrics = [checkpoint(metric, small_set, tmp_path / "w.safetensors", range(7)), "psnr"]
    (board,) = rank(metrics, [mine], tmp_path)
    assert [(s.figures.n, s.interval) for s in board.standings] == [(36, None)] * 2
    assert "7 of 10 references" in board.notes[0] and "3 are too few" in board.notes[1]
    (board,) = rank(metrics, [mine], tmp_path, include_seen=True)
    assert board.standings[0].figures.n == 120 and "favours" in board.notes[0]
    checkpoint(metric, small_set, tmp_path / "w.safetensors", range(10))
    assert rank(metrics, [mine], tmp_path)[0].standings[0].figures.srcc is None


def test_checkpoints_of_several_splits_are_scored_on_their_own(metric, small_set, mine, tmp_path):
    for n in range(3):
        checkpoint(metric, small_set, tmp_path / f"runs/{n}/weights.safetensors", [9], [n, n + 3])
    (board,) = rank([{"name": str(tmp_path / "runs"), "label": "cv"}], [mine], tmp_path)
    assert {pair.reference.stem for pair, _ in board.outcomes["cv #2"]} == {"1", "4"}
    each = [
        stats.spearmanr([(pair.rating, outcome.score) for pair, outcome in run]).statistic
        for run in board.outcomes.values()
    ]
    assert board.standings[0].figures.srcc == pytest.approx(sorted(each)[1])
    assert f"{min(each):.4f} to {max(each):.4f}" in board.standings[0].notes[0]


def test_metrics_that_cannot_load_or_score_are_shown_and_the_others_finish(
    mine, tmp_path, monkeypatch
):
    monkeypatch.setitem(peers.TRAINED_ON, "piqe", "mine")
    absent = {"name": "brisque", "options": {"pretrained_model_path": str(tmp_path / "none")}}
    failing = {"name": "psnr", "options": {"test_y_channel": True, "color_space": "ycbcr", "x": 1}}
    (board,) = rank([absent, failing, "piqe"], [mine], tmp_path)
    found = {standing.metric: standing for standing in board.standings}
    assert found["brisque"].notes[0].startswith("unavailable")
    assert found["psnr"].notes[0].startswith("120 of 120 scores are missing")
    assert found["piqe"].figures.srcc is not None and "trained on this set" in found["piqe"].notes


@pytest.mark.parametrize(
    ("metrics", "message"),
    [
        (["psrn"], "did you mean 'psnr'"),
        (["psnr", "psnr"], "listed twice"),
        ([{"name": "iqagl", "options": {"pretrained": False}}], "random weights"),
    ],
)
def test_a_mistaken_entry_is_an_error(mine, tmp_path, metrics, message):
    with pytest.raises(ConfigError, match=message):
        rank(metrics, [mine], tmp_path)


def test_torchrun_shares_the_pairs(small_set, folder, tmp_path):
    torchrun("leaderboard", "--table", small_set, "--metrics", "gmsd", "--output", tmp_path)
    assert [len(path.read_text().splitlines()) for path in (tmp_path / "cache").iterdir()] == [
        60
    ] * 2
    expected = next(row for row in rows(folder / "leaderboard.csv") if row["metric"] == "gmsd")
    assert rows(tmp_path / "leaderboard.csv")[0]["srcc"] == expected["srcc"]


def test_the_shipped_config_names_known_metrics():
    assert {e.name for e in parse_board(read_config("leaderboard")).metrics} < set(peers.names())


def test_the_complexity_table_has_resnet_50s_known_size(tmp_path):
    only = settings("metrics=[resnet50]", "repeats=1")
    assert iqagl("complexity", *only, "--output", tmp_path / "cost.csv").status == 0
    (row,) = rows(tmp_path / "cost.csv")
    assert float(row["parameters_m"]) == pytest.approx(23.5, abs=0.1)
    assert float(row["gflops"]) == pytest.approx(2 * 4.09, abs=0.1)
    assert float(row["latency_ms"]) > 0 and float(row["peak_memory_mb"]) > 94

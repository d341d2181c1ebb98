"""Every Python and shell example in the manual runs, and every link leads somewhere."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support import ROOT, iqagl, noisy, save

PAGES = [ROOT / "README.md", ROOT / "iqagl_plugin/weights/CARD.md", *sorted(ROOT.glob("docs/*.md"))]
EXAMPLES = [
    pytest.param(language, code, id=f"{page.stem}-{number}")
    for page in PAGES
    for number, (language, code) in enumerate(
        re.findall(r"```(python|sh)\n(.*?)```", page.read_text("utf-8"), re.DOTALL)
    )
    if "pip install" not in code  # The README's set-up commands are what runs these tests.
]


@pytest.fixture
def workspace(tmp_path, photo, small_set, monkeypatch):
    monkeypatch.chdir(shutil.copytree(small_set.parent, tmp_path / "work"))
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    for name in ("reference.png", "references/a.png"):
        save(Path(name), photo)
    for name in ("distorted.png", "candidates/a.png", "candidates/b.png", "results/a_SwinIR.png"):
        save(Path(name), noisy(photo, 0.05))


@pytest.mark.parametrize(("language", "code"), EXAMPLES)
def test_an_example_runs(language, code, workspace, request):
    if "model.onnx" in code:
        shutil.copy(request.getfixturevalue("onnx_model"), "model.onnx")
    if "ffmpeg" in code:
        if not shutil.which("ffmpeg"):
            pytest.skip("ffmpeg is not on the PATH")
        for name in ("distorted", "reference"):
            subprocess.run(
                ["ffmpeg", "-v", "error", "-i", f"{name}.png", f"{name}.mp4"], check=True
            )
    if language == "python":
        exec(code, {})
        return
    for program, *arguments in map(shlex.split, code.splitlines()):
        if program == "iqagl":
            result = iqagl(*arguments)
            assert result.status == 0, result.err
        else:
            subprocess.run([program, *arguments], check=True)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\(([^)#:]*)#?([^):]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


def test_ci_runs_the_readmes_test_command():
    command = re.search(
        r"^python3\.14 .*pytest$", (ROOT / "README.md").read_text("utf-8"), re.MULTILINE
    )
    assert command[0] in (ROOT / ".ci/run").read_text()

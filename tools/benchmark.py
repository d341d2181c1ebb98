"""Speed and memory beside the peers, as Markdown tables. Run it on a quiet machine.

    python tools/benchmark.py                 # sizes, calls, onnx, start and memory
    python tools/benchmark.py sizes --size 512x384 --metric iqagl --metric topiq_fr

The peers and the paper preset have random weights, which cost the same as trained ones.
"""

import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from functools import cache, partial
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import pyiqa
import torch
import typer
from PIL import Image
from skimage import data
from timing import interleave
from torch import Tensor

from iqagl_plugin.data.distortions import from_tensor, to_bytes
from iqagl_plugin.devices import choose_device, peak_memory, synchronise
from iqagl_plugin.metric.export import export_onnx
from iqagl_plugin.model.tiling import pad, tiled
from iqagl_plugin.toolbox.unweighted import build_for_cost

SIZES = ("64x64", "333x217", "512x384", "1920x1080", "3840x2160", "7680x4320")
# The most pixels at which each runs: beyond them a call takes over a minute or over 4 GB.
CAPS = {
    "iqagl": 10**9,
    "iqagl bfloat16": 1920 * 1080,
    "backbones": 1920 * 1080,
    "lpips": 3840 * 2160,
    "topiq_fr": 1920 * 1080,
    "dists": 1920 * 1080,
    "iqagl-paper": 512 * 384,
    "ahiq": 512 * 384,
}
DEVICE = choose_device()


@cache
def load(name: str) -> Any:
    """A metric as its users get it."""
    if name == "backbones":
        return partial(run_backbones, load("iqagl").net.network)
    if name.split()[0] == "iqagl":
        return pyiqa.create_metric("iqagl", precision=[*name.split(), "float32"][1])
    return build_for_cost(name, DEVICE)


@torch.no_grad()
def run_backbones(network: Any, *images: Tensor) -> None:
    """The floor: the truncated backbones on both images, in the metric's tiles, and no more."""
    for image in map(pad, images):
        for view in (network.views["vit"], network.views["cnn"]):

            def run(part: Tensor, backbone: Any = view.backbone) -> list[Tensor]:
                backbone(part)
                return []

            size, tile = (image.shape[2], image.shape[3]), view.runtime.tile_on(DEVICE)
            tiled(run, [image], size, tile, view.backbone.margin)


def pair(size: str, batch: int = 1) -> tuple[Tensor, Tensor]:
    """A tiled photograph, with less contrast and as it is."""
    width, height = map(int, size.split("x"))
    pixels = np.pad(data.astronaut(), ((0, height), (0, width), (0, 0)), "wrap")[:height, :width]
    reference = torch.from_numpy(pixels).permute(2, 0, 1).repeat(batch, 1, 1, 1).float().div_(255)
    return reference.mul(0.9).to(DEVICE), reference.to(DEVICE)


def waited(function: Callable[..., object], *arguments: object) -> Callable[[], None]:
    """The call, and the wait for the device."""

    def call() -> None:
        function(*arguments)
        synchronise(DEVICE)

    return call


def row(*cells: object) -> None:
    """Print a row of a Markdown table."""
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def heading(*titles: str) -> None:
    """Start a table."""
    print()
    row(*titles)
    row(*["---"] * len(titles))


def fits(name: str, size: str) -> bool:
    """AHIQ scores 20 crops whatever the size, so it is timed at one."""
    pixels = int(np.prod([int(side) for side in size.split("x")]))
    return pixels == CAPS[name] if name == "ahiq" else pixels <= CAPS.get(name, 1920 * 1080)


def time_sizes(names: Sequence[str], sizes: Sequence[str]) -> None:
    """Milliseconds for one pair of tensors."""
    heading("ms a pair", *names)
    for size in sizes:
        images = pair(size)
        calls = {name: waited(load(name), *images) for name in names if fits(name, size)}
        found = interleave(calls, seconds=10)
        row(size, *(found.get(name, "") for name in names))


def time_calls(names: Sequence[str], files: Sequence[str]) -> None:
    """Milliseconds for the ways in which a metric is called."""
    names = [name for name in names if name in ("iqagl", "lpips", "topiq_fr", "dists")]
    heading("ms a call", *names)
    distorted, reference = pair("512x384", 8)

    def against_one(metric: Any) -> None:
        prepared = metric.prepare(reference[:1]) if hasattr(metric, "prepare") else reference[:1]
        for image in distorted.split(1):
            metric(image, prepared)

    def as_loss(metric: Any, output: Tensor, target: Tensor) -> None:
        metric.net.requires_grad_(False)(output.clone().requires_grad_(), target).sum().backward()

    cases: dict[str, Callable[[Any], object]] = {
        "two PNG files, 512x384": lambda metric: metric(*files),
        "batch of 8, 512x384": lambda metric: metric(distorted, reference),
        "8 against one reference, 512x384": against_one,
        "batch of 32, 64x64": partial(lambda images, metric: metric(*images), pair("64x64", 32)),
        "loss and gradient, 4 of 192x192": partial(lambda x, m: as_loss(m, *x), pair("192x192", 4)),
    }
    for title, case in cases.items():
        row(title, *interleave({name: waited(case, load(name)) for name in names}).values())


def time_onnx(sizes: Sequence[str]) -> None:
    """Milliseconds for one pair in ONNX Runtime, and in torch."""
    import onnxruntime

    heading("ms a pair", "torch", "ONNX Runtime")
    with tempfile.TemporaryDirectory() as folder:
        export_onnx(load("iqagl").net, path := Path(folder, "model.onnx"))
        options = onnxruntime.SessionOptions()
        # Its idle threads would otherwise spin during torch's turn.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        session = onnxruntime.InferenceSession(path, options)
    for size in sizes:
        distorted, reference = pair(size)
        inputs = {"distorted": distorted.cpu().numpy(), "reference": reference.cpu().numpy()}
        ours, theirs = (
            waited(load("iqagl"), distorted, reference),
            waited(session.run, None, inputs),
        )
        row(size, *interleave({"torch": ours, "onnx": theirs}, seconds=8).values())


def time_start(files: Sequence[str]) -> None:
    """Milliseconds from a new process to its end."""
    create = "import pyiqa, sys; pyiqa.create_metric(sys.argv[1])(*sys.argv[2:])"
    commands = {
        "iqagl --help": ["-m", "iqagl_plugin", "--help"],
        "iqagl score": ["-m", "iqagl_plugin", "score", *files],
        "create_metric('iqagl') and a score": ["-c", create, "iqagl", *files],
        "create_metric('psnr') and a score": ["-c", create, "psnr", *files],
    }
    heading("fresh process", "ms")
    calls = {title: partial(python, *command) for title, command in commands.items()}
    for title, timing in interleave(calls, rounds=3, seconds=30).items():
        row(title, timing)


def measure_memory(names: Sequence[str], sizes: Sequence[str]) -> None:
    """Peak megabytes of a process that loads one metric and scores one pair."""
    names = [name for name in names if name not in ("backbones", "iqagl bfloat16")]
    heading("peak MB", *names)
    for size in sizes:
        arguments = (__file__, "peak", "--size", size, "--metric")
        row(size, *(python(*arguments, n).split()[-1] if fits(n, size) else "" for n in names))


def python(*arguments: str) -> str:
    """Run a fresh interpreter."""
    return subprocess.check_output([sys.executable, *arguments], text=True)


def main(
    parts: Annotated[list[str] | None, typer.Argument(help="The tables to print.")] = None,
    size: Annotated[list[str] | None, typer.Option(help="Such as 512x384.")] = None,
    metric: list[str] | None = None,
) -> None:
    """Print the tables."""
    names = metric or list(CAPS)
    if parts == ["peak"] and size:
        load(names[0])(*pair(size[0]))
        print(round(peak_memory(DEVICE) / 1e6))
        return
    print(f"{DEVICE}, {torch.get_num_threads()} threads, torch {torch.__version__}")
    with tempfile.TemporaryDirectory() as folder:
        files = [f"{folder}/{name}.png" for name in ("distorted", "reference")]
        for path, image in zip(files, pair("512x384"), strict=True):
            Image.fromarray(to_bytes(from_tensor(image.cpu()))).save(path)
        tables: dict[str, Callable[[], None]] = {
            "sizes": lambda: time_sizes(names, size or SIZES),
            "calls": lambda: time_calls(names, files),
            "onnx": lambda: time_onnx(size or ["512x384"]),
            "start": lambda: time_start(files),
            "memory": lambda: measure_memory(names, size or ("512x384", "3840x2160", "8660x5773")),
        }
        for part in parts or tables:
            tables[part]()


if __name__ == "__main__":
    typer.run(main)

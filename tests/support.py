"""What the tests share."""

import io
import subprocess
import sys
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import numpy as np
import torch
from PIL import Image

from iqagl_plugin.cli import main
from iqagl_plugin.data.distortions import to_bytes

ROOT = Path(__file__).parents[1]


def tensor(pixels):
    """Floats (H, W, 3) as a (1, 3, H, W) tensor of 8-bit levels."""
    return torch.from_numpy(to_bytes(pixels)).permute(2, 0, 1)[None] / 255


def save(path, pixels):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(to_bytes(pixels)).save(path)
    return path


def noisy(pixels, sigma, seed=0):
    return np.random.default_rng(seed).normal(pixels, sigma).clip(0, 1)


def random_pair(height, width, batch=1):
    """A distorted image whose noise grows from left to right, and its reference."""
    generator = torch.Generator().manual_seed(height * width)
    reference, noise = torch.rand(2, batch, 3, height, width, generator=generator)
    return torch.lerp(reference, noise, torch.linspace(0.05, 0.8, width)), reference


def scramble(module):
    """Move every parameter off its initial value, which for the offsets is zero."""
    generator = torch.Generator().manual_seed(0)
    for parameter in module.parameters():
        parameter.data += 0.1 * torch.randn(parameter.shape, generator=generator)
    return module


def iqagl(*arguments):
    """Run the command in this process."""
    out, err = io.StringIO(), io.StringIO()
    with (
        mock.patch.object(sys, "argv", ["iqagl", *map(str, arguments)]),
        redirect_stdout(out),
        redirect_stderr(err),
    ):
        try:
            main()
        except SystemExit as stop:
            return SimpleNamespace(status=stop.code, out=out.getvalue(), err=err.getvalue())


def python(*arguments, **options):
    """Run a fresh interpreter, which must succeed, and return what it printed."""
    command = [sys.executable, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    assert done.returncode == 0, done.stderr[-3000:]
    return done.stdout


def torchrun(*arguments):
    """Run the command in two processes on this machine."""
    launcher = ["torch.distributed.run", "--standalone", "--local-addr=127.0.0.1"]
    return python("-m", *launcher, "--nproc-per-node=2", "-m", "--", "iqagl_plugin", *arguments)


def settings(*overrides):
    return [word for override in overrides for word in ("--set", override)]

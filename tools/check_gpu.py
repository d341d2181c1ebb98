"""Every check and timing that needs a GPU. It needs only torch, torchvision and timm.

    python tools/check_gpu.py

It uses no network. Without cached backbones it uses random ones, and skips by name what it
cannot check. `--device cpu` tries the script itself. The exit status is 1 if a check fails.
"""

import argparse
import importlib.util
import os
import sys
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import torch
from timing import interleave
from torch import Tensor
from torch.nn import functional as F

os.environ["HF_HUB_OFFLINE"] = "1"
sys.path.insert(0, str(Path(__file__).parents[1]))

from iqagl_plugin.devices import synchronise
from iqagl_plugin.errors import WeightsError
from iqagl_plugin.model.deformable import Backend, has_mmcv_ops
from iqagl_plugin.model.network import Network
from iqagl_plugin.model.runtime import Runtime
from iqagl_plugin.weights import file

CPU = torch.device("cpu")


class Skipped(Exception):
    """Why a check cannot be made here."""


def ladder(count: int, height: int = 384, width: int = 512) -> tuple[Tensor, Tensor]:
    """A textured reference, with noise from 1 to 30 grey levels."""
    torch.manual_seed(0)
    octaves = [torch.rand(1, 3, height // step, width // step) for step in (2, 8, 32)]
    layers = [F.interpolate(octave, (height, width), mode="bilinear") for octave in octaves]
    reference = torch.stack(layers).mean(0).repeat(count, 1, 1, 1)
    sigma = torch.logspace(0, 1, count, base=30).view(-1, 1, 1, 1) / 255
    return (reference + sigma * torch.randn_like(reference)).clamp(0, 1), reference


class Checks:
    """Each `check_` method returns what it measured, and whether that passes."""

    def __init__(self, device: torch.device, batches: list[int]) -> None:
        self.device, self.batches = device, batches
        self.weights, self.runtime = file.load(), Runtime(backend="grid_sample")
        try:
            self.weights.build(self.runtime)
        except WeightsError:
            self.runtime = replace(self.runtime, pretrained_backbones=False)

    def run(self, device: torch.device, runtime: Runtime) -> tuple[Tensor, Tensor]:
        """Scores, and their gradient, on an odd size."""
        distorted, reference = (image.to(device) for image in ladder(5, 201, 331))
        scores = self.weights.build(runtime).to(device)(distorted.requires_grad_(), reference).score
        return scores.detach().cpu(), torch.autograd.grad(scores.sum(), distorted)[0].cpu()

    def against_cpu(self, backend: Backend) -> tuple[str, bool]:
        """One back end on the device, against the portable one on the CPU."""
        ours, our_gradient = self.run(self.device, replace(self.runtime, backend=backend))
        theirs, gradient = self.run(CPU, self.runtime)
        gap, drift = (ours - theirs).abs().max(), (our_gradient - gradient).norm() / gradient.norm()
        return f"scores differ by {gap:.1e}, gradients by {drift:.1%}", bool(
            gap < 1e-3 and drift < 0.1
        )

    def check_cpu_against_device(self) -> tuple[str, bool]:
        """The default path."""
        return self.against_cpu("grid_sample")

    def check_torchvision_op(self) -> tuple[str, bool]:
        """torchvision's deformable convolution."""
        return self.against_cpu("torchvision")

    def check_mmcv_op(self) -> tuple[str, bool]:
        """mmcv's deformable convolution."""
        if not has_mmcv_ops():
            raise Skipped("mmcv's ops are not installed")
        return self.against_cpu("mmcv")

    def check_half_precision(self) -> tuple[str, bool]:
        """bfloat16 must keep a ladder's order."""
        if not self.runtime.pretrained_backbones:
            raise Skipped("the trained backbones are not cached")
        full = self.run(self.device, self.runtime)[0]
        half = self.run(self.device, replace(self.runtime, precision="bfloat16"))[0]
        return f"scores move by {(half - full).abs().max():.4f}", bool((half.diff(dim=0) < 0).all())

    def check_training(self) -> tuple[str, bool]:
        """Thirty steps of a new head must lower its loss."""
        network = Network(self.weights.config, self.runtime).to(self.device)
        with torch.no_grad():
            pair = [network.encode(image.to(self.device)) for image in ladder(8, 96, 96)]
            evidence = network.compare(*pair)
            network.head.calibrate([evidence])
        targets, losses = torch.linspace(1, 0.1, 8, device=self.device)[:, None], []
        optimiser = torch.optim.AdamW(network.head.parameters(), 3e-3, fused=True)
        for _ in range(30):
            optimiser.zero_grad()
            loss = F.mse_loss(network.head(evidence, (96, 96)).score, targets)
            loss.backward()
            optimiser.step()
            losses.append(loss.item())
        return f"loss from {losses[0]:.4f} to {losses[-1]:.4f}", losses[-1] < losses[0] / 2

    def throughput(self) -> None:
        """Print pairs a second at 512×384, by batch size."""
        runtimes = (self.runtime, replace(self.runtime, precision="bfloat16"))
        metrics: dict[str, Callable[..., object]] = {
            runtime.precision: self.weights.build(runtime).to(self.device) for runtime in runtimes
        }
        if importlib.util.find_spec("pyiqa"):
            from iqagl_plugin.toolbox.unweighted import build_for_cost

            metrics["topiq_fr"] = build_for_cost("topiq_fr", self.device)
        else:
            print("skipped throughput of topiq_fr: pyiqa is not installed")

        @torch.no_grad()
        def call(metric: Callable[..., object], images: list[Tensor]) -> None:
            metric(*images)
            synchronise(self.device)

        for batch in self.batches:
            images = [image.to(self.device) for image in ladder(batch)]
            times = interleave({name: partial(call, m, images) for name, m in metrics.items()})
            rates = (f"{name} {batch / timing.median:.1f}" for name, timing in times.items())
            print(f"pairs a second, batch {batch}:", ", ".join(rates))


def main() -> int:
    """Run everything."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda", type=torch.device)
    parser.add_argument("--batches", default=[1, 4, 16, 64], type=int, nargs="*")
    arguments = parser.parse_args()
    if arguments.device.type == "cuda" and not torch.cuda.is_available():
        sys.exit("There is no CUDA device, so nothing was checked.")
    checks, failed = Checks(arguments.device, arguments.batches), False
    for name in (name for name in vars(Checks) if name.startswith("check_")):
        try:
            found, passed = getattr(checks, name)()
        except Skipped as reason:
            print(f"skipped {name}: {reason}")
        else:
            print(f"{'passed' if passed else 'FAILED'} {name}: {found}")
            failed |= not passed
    checks.throughput()
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())

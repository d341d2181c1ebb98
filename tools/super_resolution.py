"""The loss in use: a small 4× super-resolution network, trained with L1 and with L1 plus the loss.

    python tools/super_resolution.py datasets/kadid10k/images outputs.png

All runs share a start trained with L1 on KADID-10k's training references, then go on for the same
steps on the same crops. They are judged on its test references, by metrics that were not minimised.
"""

import copy
import time
from pathlib import Path

import pyiqa
import torch
import typer
from torch import Tensor, nn
from torch.nn import functional as F
from torchvision.transforms import RandomCrop
from torchvision.utils import save_image

from iqagl_plugin import Loss
from iqagl_plugin.cli.common import print_table
from iqagl_plugin.data import kadid
from iqagl_plugin.data.images import read_image

SCALE, CROP, BATCH = 4, 64, 8
JUDGES = ("psnr", "ssim", "ms_ssim", "gmsd", "vif")


class Upscaler(nn.Module):
    """Four convolutions and a pixel shuffle, added to bicubic scaling."""

    def __init__(self) -> None:
        super().__init__()
        layers: list[nn.Module] = []
        for channels in (3, 48, 48):
            layers += [nn.Conv2d(channels, 48, 3, padding=1), nn.PReLU()]
        last = nn.Conv2d(48, 3 * SCALE**2, 3, padding=1)
        for parameter in last.parameters():
            nn.init.zeros_(parameter)
        self.detail = nn.Sequential(*layers, last, nn.PixelShuffle(SCALE))

    def forward(self, sharp: Tensor) -> Tensor:
        """Scale down, and restore."""
        small = F.interpolate(sharp, scale_factor=1 / SCALE, mode="bicubic", antialias=True)
        return F.interpolate(small, scale_factor=SCALE, mode="bicubic") + self.detail(small - 0.5)


def train(network: Upscaler, images: list[Tensor], steps: int, weight: float) -> float:
    """Minimise L1 + weight · loss, and return the milliseconds of a step."""
    loss, crop = Loss(weight), RandomCrop(CROP)
    optimiser = torch.optim.Adam(network.parameters(), 1e-3)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, steps)
    torch.manual_seed(steps)
    start = time.perf_counter()
    for _ in range(steps):
        target = torch.cat([crop(images[i]) for i in torch.randint(len(images), (BATCH,))])
        output = network(target)
        total = F.l1_loss(output, target) + (loss(output, target) if weight else 0)
        optimiser.zero_grad()
        total.backward()
        optimiser.step()
        schedule.step()
    return 1000 * (time.perf_counter() - start) / steps


def main(references: Path, picture: Path, shared_steps: int = 3000, steps: int = 500) -> None:
    """Print a table, and draw the original above each run's output."""
    paths = sorted(references.glob("I??.png"))
    training, testing = (
        [read_image(path) for path in paths if kadid.split_of(path) == side]
        for side in ("train", "test")
    )
    torch.manual_seed(0)
    train(start := Upscaler(), training, shared_steps, 0)
    judges = [pyiqa.create_metric(name, device="cpu") for name in (*JUDGES, "iqagl")]
    rows, shown = [], [testing]
    for weight in (0, 0.01, 0.1):
        milliseconds = train(network := copy.deepcopy(start), training, steps, weight)
        with torch.no_grad():
            shown.append(outputs := [network(image).clamp(0, 1) for image in testing])
        means = [
            torch.cat(list(map(judge, outputs, testing, strict=True))).mean().item()
            for judge in judges
        ]
        rows.append((str(weight), *means, round(milliseconds)))
    print_table(("weight", *JUDGES, "iqagl", "ms a step"), rows)
    crops = [image[..., 128:224, 208:304] for images in shown for image in images[:5]]
    save_image(F.interpolate(torch.cat(crops), scale_factor=3), picture, nrow=5)


if __name__ == "__main__":
    typer.run(main)

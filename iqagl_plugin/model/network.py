"""The whole network: `encode` each image, `compare` the encodings, and let the `head` assess."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import torch
from torch import Tensor, nn

from iqagl_plugin.model.config import NetworkConfig
from iqagl_plugin.model.head import Evidence, Head
from iqagl_plugin.model.pooling import Assessment
from iqagl_plugin.model.runtime import Runtime
from iqagl_plugin.model.tiling import Size
from iqagl_plugin.model.views import FeatureView, PixelView, View


class Encoding(NamedTuple):
    """What each view keeps of a batch of images, and their size before padding."""

    maps: dict[str, list[Tensor]]
    size: Size


class Network(nn.Module):
    """IQA-GL on (B, 3, H, W) RGB in 0 to 1. It checks nothing, and keeps no state between calls."""

    def __init__(self, config: NetworkConfig, runtime: Runtime, seed: int = 0) -> None:
        super().__init__()
        backbones = {"vit": config.global_backbone, "cnn": config.local_backbone}
        # Building must not move the caller's random stream.
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            features = {k: FeatureView(b, config.cell, runtime) for k, b in backbones.items() if b}
            self.views: dict[str, View] = dict(features)
            if config.pixels:
                self.views["pixels"] = PixelView(runtime)
            layouts = {name: view.layout for name, view in self.views.items()}
            distances = sum(view.distances for view in self.views.values())
            torch.default_generator.manual_seed(seed)
            self.head = Head(config, layouts, distances, runtime)
        _keep_freed_memory()
        self.frozen = nn.ModuleDict(self.views)
        pinned = {name: view.config for name, view in features.items()}
        self.config = replace(
            config, global_backbone=pinned.get("vit"), local_backbone=pinned.get("cnn")
        )

    @property
    def device(self) -> torch.device:
        """Where the weights are."""
        return self.head.fusion.compress.weight.device

    def forward(self, distorted: Tensor, reference: Tensor) -> Assessment:
        """Assess each distorted image against its reference."""
        return self.assess(distorted, self.encode(reference))

    def encode(self, image: Tensor) -> Encoding:
        """Run the backbones."""
        maps = {name: view.encode(image) for name, view in self.views.items()}
        return Encoding(maps, (image.shape[2], image.shape[3]))

    def compare(self, distorted: Encoding, reference: Encoding) -> Evidence:
        """All that the head needs to know of a pair. Nothing in it is learned."""
        return {
            name: view.compare(distorted.maps[name], reference.maps[name])
            for name, view in self.views.items()
        }

    def assess(self, distorted: Tensor, reference: Encoding) -> Assessment:
        """Assess against encoded references: one for each image, or one for all."""
        maps = {
            name: [grid.expand(distorted.shape[0], -1, -1, -1) for grid in grids]
            for name, grids in reference.maps.items()
        }
        evidence = self.compare(self.encode(distorted), Encoding(maps, reference.size))
        assessment: Assessment = self.head(evidence, reference.size)
        return assessment

    def own_state(self) -> dict[str, Tensor]:
        """The head and the views' calibration: everything but the backbones."""
        return {key: value for key, value in self.state_dict().items() if ".backbone." not in key}

    def load_own_state(self, state: Mapping[str, Tensor]) -> None:
        """The reverse of `own_state`. A missing, extra or misshapen tensor is a RuntimeError."""
        if odd := sorted(set(state) ^ set(self.own_state())):
            raise RuntimeError(f"the tensors {', '.join(odd[:3])} are missing or not expected")
        self.load_state_dict(state, strict=False)


def _keep_freed_memory() -> None:
    """Allocate and free one block of just under 32 MiB, which is never touched.

    glibc then reuses freed blocks up to that size (see M_MMAP_THRESHOLD in mallopt(3)). Until
    then it returns feature maps to the kernel, and faulting them in can double a score's time.
    """
    torch.empty(2**25 - 2**13, dtype=torch.uint8)

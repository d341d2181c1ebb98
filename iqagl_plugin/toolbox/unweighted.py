"""Metrics and backbones with random weights, to measure cost where no weights can be downloaded."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from unittest import mock

import pyiqa
import timm
import torch
import torchvision
from torch import Tensor, nn

BACKBONES = {"resnet50": "resnet50", "vit_b8": "vit_base_patch8_224"}


class _Backbone(nn.Module):
    def __init__(self, name: str) -> None:
        super().__init__()
        options: Any = {"dynamic_img_size": True, "dynamic_img_pad": True} if "vit" in name else {}
        self.model = timm.create_model(name, num_classes=0, **options).eval()

    @torch.no_grad()
    def forward(self, distorted: Tensor, reference: Tensor) -> Tensor:
        features: Tensor = self.model(distorted)
        return features


def build_for_cost(name: str, device: torch.device) -> nn.Module:
    """A pyiqa metric, "iqagl-paper" or one of `BACKBONES`. Its scores mean nothing."""
    if name in BACKBONES:
        return _Backbone(BACKBONES[name]).to(device)
    options: dict[str, Any] = {}
    if name in ("iqagl", "iqagl-paper"):
        network = {"preset": "paper" if name == "iqagl-paper" else "default"}
        name = "iqagl"
        options = {"pretrained": False, "pretrained_backbones": False, "network": network}
    elif name == "brisque":
        # It has no untrained form. The published model has 774 support vectors of 36 features.
        stream = io.BytesIO()
        torch.save((torch.randn(774, 1), torch.randn(774, 36)), stream)
        options["pretrained_model_path"] = io.BytesIO(stream.getvalue())
    with _without_downloads(name):
        metric: nn.Module = pyiqa.create_metric(name, device=device, **options)
    return metric


@contextmanager
def _without_downloads(name: str) -> Iterator[None]:
    """Let every loader of weights do nothing: peers differ in which of them they call."""
    create = timm.create_model

    def create_untrained(model: str, *_: Any, **options: Any) -> nn.Module:
        options["pretrained"] = False
        return create(model, **options)

    configs = pyiqa.default_model_configs.DEFAULT_CONFIGS
    untrained = {"pretrained": False} if _takes_pretrained(configs[name]["metric_opts"]) else {}
    with (
        warnings.catch_warnings(action="ignore"),
        mock.patch.dict(configs[name]["metric_opts"], untrained),
        mock.patch.object(timm, "create_model", create_untrained),
        mock.patch.object(torchvision.models.WeightsEnum, "verify", lambda _: None),
    ):
        yield


def _takes_pretrained(options: dict[str, Any]) -> bool:
    return options["type"] in ("AHIQ", "CFANet", "DISTS", "LPIPS", "MUSIQ", "MANIQA", "WaDIQaM")

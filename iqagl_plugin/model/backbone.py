"""A frozen, truncated timm model that maps an image of any size to feature maps."""

import math
from dataclasses import replace
from typing import Any, Self

import timm
import torch
from timm.models import VisionTransformer
from torch import Tensor, fx, nn
from torch.nn import functional as F

from iqagl_plugin.errors import ConfigError
from iqagl_plugin.model import hub
from iqagl_plugin.model.config import PATCH, BackboneConfig
from iqagl_plugin.model.runtime import Runtime
from iqagl_plugin.model.tiling import round_up


class Backbone(nn.Module):
    """(B, 3, H, W) RGB in 0 to 1, with sides that are multiples of a patch, to one map a layer."""

    mean: Tensor
    std: Tensor

    def __init__(self, config: BackboneConfig, runtime: Runtime) -> None:
        super().__init__()
        record = hub.published(config)
        config = replace(config, mean=config.mean or record.mean, std=config.std or record.std)
        options = {"features_only": True, "out_indices": config.layers, **config.options}
        if runtime.pretrained_backbones:
            path, config = hub.locate(config, runtime.backbone_dir)
            overlay = {"file": str(path), "custom_load": False}
            options |= {"pretrained": True, "pretrained_cfg_overlay": overlay}
        if record.fixed_input_size:
            if not config.window:
                raise ConfigError(f"{config.name} takes inputs of one size: give it a window")
            options["img_size"] = config.window_input or config.window
        try:
            body: Any = timm.create_model(config.name, **options).eval()
        except (AssertionError, IndexError, TypeError) as error:
            raise ConfigError(
                f"timm cannot build {config.name} with the layers {list(config.layers)} and the "
                f"options {config.options}: {error}"
            ) from error
        self.config, self.precision = config, runtime.precision
        self.channels: list[int] = body.feature_info.channels()
        if len(self.channels) != len(config.layers):
            raise ConfigError(f"{config.name} lacks some of the layers {list(config.layers)}")
        self.channels_at_end = getattr(body, "output_fmt", None) == "NHWC"
        _fold_batch_norm(body)
        if not config.positions:
            _hide_positions(body)
        self.body = body.requires_grad_(False).to(memory_format=torch.channels_last)
        for name, values in (("mean", config.mean), ("std", config.std)):
            self.register_buffer(name, torch.tensor(values).view(3, 1, 1), persistent=False)
        self.strides, self.margin = self._measure()

    def train(self, mode: bool = True) -> Self:
        """Stay in evaluation mode."""
        return super().train(False)

    def forward(self, image: Tensor) -> list[Tensor]:
        """Return the layers' maps in float32."""
        image = image.contiguous(memory_format=torch.channels_last).sub(self.mean).div_(self.std)
        if self.config.window is None:
            return self._run(image)
        window, (batch, _, height, width) = self.config.window, image.shape
        rows, columns = (height + window - 1) // window, (width + window - 1) // window
        padded = _mirror(_mirror(image, 2, rows, window), 3, columns, window)
        side = self.config.window_input or window
        if side != window:
            padded = F.interpolate(padded, (rows * side, columns * side), mode="bilinear")
        windows = padded.reshape(batch, 3, rows, side, columns, side).permute(0, 2, 4, 1, 3, 5)
        maps = []
        for part in self._run(windows.reshape(-1, 3, side, side)):
            _, channels, cells, _ = part.shape
            whole = part.reshape(batch, rows, columns, channels, cells, cells)
            whole = whole.permute(0, 3, 1, 4, 2, 5).flatten(4, 5).flatten(2, 3)
            stride = window // cells
            maps.append(whole.narrow(2, 0, height // stride).narrow(3, 0, width // stride))
        return maps

    def _run(self, images: Tensor) -> list[Tensor]:
        with torch.autocast(images.device.type, torch.bfloat16, self.precision == "bfloat16"):
            maps = self.body(images)
        return [(grid.movedim(3, 1) if self.channels_at_end else grid).float() for grid in maps]

    def _measure(self) -> tuple[list[int], int]:
        """The layers' strides, and the margin that makes tiles exact, both in pixels.

        NaN in one patch of a strip spreads exactly as far as the layers look.
        """
        name, window = self.config.name, self.config.window
        if window:
            side = self.config.window_input or window
            maps = self._run(torch.zeros(1, 3, side, side))
            strides, reach = [window / grid.shape[3] for grid in maps], 0
        else:
            length, middle = 33 * PATCH, 16 * PATCH
            strip = torch.zeros(1, 3, PATCH, length)
            strip[..., middle : middle + PATCH] = math.nan
            maps = self._run(strip)
            strides = [length / grid.shape[3] for grid in maps]
            spread = maps[-1].isnan().flatten(0, 2).any(0).nonzero() * strides[-1]
            reach = int(max(middle - spread.min(), spread.max() + strides[-1] - middle - PATCH))
            if reach >= middle:
                raise ConfigError(f"{name} looks at the whole of its input: give it a window")
        if any(stride % 1 or PATCH % stride for stride in strides):
            raise ConfigError(
                f"{name} gives features every {strides} pixels, which must divide {PATCH}: "
                "change its layers, window or window_input"
            )
        return [int(stride) for stride in strides], round_up(reach, PATCH)


def _mirror(image: Tensor, axis: int, windows: int, window: int) -> Tensor:
    """Fill the last window along an axis with mirror images of what it holds.

    It takes nothing from the window before, which may lie in another tile.
    """
    index, start = torch.arange(windows * window, device=image.device), (windows - 1) * window
    # A tensor, because ONNX export cannot take a remainder by a size.
    period = torch.full_like(index, 2 * (image.shape[axis] - start))
    phase = (index - start) % period
    folded = start + torch.minimum(phase, period - 1 - phase)
    return image.index_select(axis, torch.where(index < start, index, folded))


def _hide_positions(body: nn.Module) -> None:
    """Give every patch token the mean of the absolute position embeddings, if there are any."""
    for module in body.modules():
        if isinstance(module, VisionTransformer) and module.pos_embed is not None:
            first = 0 if module.no_embed_class else module.num_prefix_tokens
            patches = module.pos_embed.data[:, first:]
            patches[:] = patches.mean(1, keepdim=True)


def _fold_batch_norm(body: nn.Module) -> None:
    """Merge each batch norm into the convolution before it.

    The trace only finds them. Running the traced graph would turn in-place sums into copies.
    """
    modules = dict(body.named_modules())
    if not any(type(module) is nn.BatchNorm2d for module in modules.values()):
        return
    for node in fx.symbolic_trace(body).graph.nodes:
        if node.op != "call_module" or type(modules[node.target]) is not nn.BatchNorm2d:
            continue
        source = node.args[0]
        norm, convolution = modules[node.target], modules.get(source.target)
        if type(convolution) is nn.Conv2d and len(source.users) == 1:
            body.set_submodule(source.target, nn.utils.fuse_conv_bn_eval(convolution, norm))
            body.set_submodule(node.target, nn.Identity())

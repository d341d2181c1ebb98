"""Choosing where to compute."""

from pathlib import Path

import torch

from iqagl_plugin.errors import ConfigError


def choose_device(name: str | torch.device | None = None) -> torch.device:
    """The named device, once it is seen to work; by default a GPU if there is one."""
    try:
        return torch.empty(
            0, device=name or ("cuda" if torch.cuda.is_available() else "cpu")
        ).device
    except (RuntimeError, AssertionError) as error:
        raise ConfigError(f"cannot use the device {name}: {str(error).splitlines()[0]}") from error


def synchronise(device: torch.device) -> None:
    """Wait for queued work, so that a clock may be read."""
    if device.type != "cpu":
        torch.accelerator.synchronize(device)


def peak_memory(device: torch.device) -> int:
    """In bytes: what torch has held on a GPU, or else the process's resident memory, on Linux."""
    if device.type == "cuda":
        return torch.cuda.max_memory_allocated(device)
    # getrusage would report the parent's peak if that was higher.
    status = Path("/proc/self/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) * 1024

"""The versions that a result should be reported with."""

import platform
from importlib import metadata


def versions() -> dict[str, str]:
    """Python's version, and those of the installed packages that decide a score."""
    found = {"python": platform.python_version()}
    for name in ("iqagl", "pyiqa", "torch", "torchvision", "timm", "pillow"):
        found |= {name: package.version for package in metadata.distributions(name=name)}
    return found

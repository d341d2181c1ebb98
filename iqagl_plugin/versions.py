"""The versions that a result should be reported with."""

import platform
from contextlib import suppress
from importlib import metadata


def versions() -> dict[str, str]:
    """Python's version, and those of the installed packages that decide a score."""
    found = {"python": platform.python_version()}
    for name in ("iqagl", "pyiqa", "torch", "torchvision", "timm", "pillow"):
        with suppress(metadata.PackageNotFoundError):
            found[name] = metadata.version(name)
    return found

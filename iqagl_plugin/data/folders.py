"""Pairing the files of two folders by their relative paths, whatever the extensions."""

import os
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple, NoReturn

from PIL import Image

from iqagl_plugin.data.pairs import Pair
from iqagl_plugin.data.paths import fold
from iqagl_plugin.errors import ImageError

# Pillow also claims extensions that, beside images, mean something else.
_NOT_IMAGES = {".bin", ".eps", ".h5", ".hdf", ".mpeg", ".mpg", ".pdf", ".ps"}
# Images that the reader cannot open must show up as errors, not be passed over.
_OTHER_IMAGES = {".exr", ".hdr", ".heic", ".heif", ".jxl"}


class Matching(NamedTuple):
    """The pairs, and a message for each image that is in none."""

    pairs: list[Pair]
    unmatched: list[str]


def match(distorted: Path, reference: Path, suffix: str = "") -> Matching:
    """Pair a file or a folder with one reference, or with the references in a folder.

    `suffix` is the end of distorted images' names that their references lack.
    """
    for path in (distorted, reference):
        if not path.exists():
            raise ImageError(f"{path} does not exist")
    root = distorted if distorted.is_dir() else distorted.parent
    files = list(_images(distorted)) if distorted.is_dir() else [distorted]
    if not reference.is_dir():
        others = [path for path in files if path == distorted or not path.samefile(reference)]
        return Matching([Pair(reference, path) for path in others], [])
    references: dict[str, list[Path]] = defaultdict(list)
    for path in _images(reference):
        references[fold(_stem(path, reference))].append(path)
    pairs, unmatched = [], []
    for path in files:
        stem = _stem(path, root).removesuffix(suffix)
        found = references.get(fold(stem), [])
        found = [other for other in found if _stem(other, reference) == stem] or found
        if len(found) > 1:
            raise ImageError(f"{path} could belong to {' or '.join(map(str, found))}: keep one")
        if found:
            pairs.append(Pair(found[0], path))
        else:
            unmatched.append(f"{path} has no reference in {reference}")
    if distorted.is_dir():
        unused = {path for paths in references.values() for path in paths}
        unused -= {pair.reference for pair in pairs}
        unmatched += [f"{path} has no distorted image in {distorted}" for path in sorted(unused)]
    return Matching(pairs, unmatched)


def _stem(path: Path, root: Path) -> str:
    return path.relative_to(root).with_suffix("").as_posix()


def _images(folder: Path) -> Iterator[Path]:
    """Image files at any depth, in order, without hidden ones such as macOS's "._name.png"."""
    extensions = (Image.registered_extensions().keys() - _NOT_IMAGES) | _OTHER_IMAGES
    for parent, folders, names in os.walk(folder, onerror=_raise, followlinks=True):
        here = Path(parent)
        above = {here.resolve(), *(path.resolve() for path in here.parents)}
        visible = (name for name in folders if not name.startswith("."))
        folders[:] = sorted(name for name in visible if (here / name).resolve() not in above)
        for name in sorted(names):
            if not name.startswith(".") and Path(name).suffix.lower() in extensions:
                yield here / name


def _raise(error: OSError) -> NoReturn:
    raise error

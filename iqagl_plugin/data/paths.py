"""Finding the file that a table means, although it was typed or saved on another system."""

import unicodedata
from collections import defaultdict
from pathlib import Path

from iqagl_plugin.errors import TableError


class Finder:
    """Resolves names whatever their slashes, case and accents' encoding. It lists a folder once."""

    def __init__(self) -> None:
        self._listings: dict[Path, dict[str, list[Path]]] = {}

    def find(self, folder: Path, name: str) -> Path:
        """The file `name` below `folder`; as it was written if there is none."""
        written = folder / name.replace("\\", "/")
        return self._resolve(written) or written

    def _resolve(self, path: Path) -> Path | None:
        if path.exists():
            return path
        parent = self._resolve(path.parent) if path.parent != path else None
        if parent is None or not parent.is_dir():
            return None
        if (exact := parent / path.name).exists():
            return exact
        if parent not in self._listings:
            self._listings[parent] = defaultdict(list)
            for entry in sorted(parent.iterdir()):
                self._listings[parent][fold(entry.name)].append(entry)
        matches = self._listings[parent][fold(path.name)]
        if len(matches) > 1:
            raise TableError(f"{path} could be {' or '.join(map(str, matches))}: match its case")
        return matches[0] if matches else None


def fold(name: str) -> str:
    """The form in which two spellings of one file name are equal."""
    return unicodedata.normalize("NFC", name).casefold()

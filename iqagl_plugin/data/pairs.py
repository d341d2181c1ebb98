"""Pairs of image files: what folders, tables and named datasets all become."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from iqagl_plugin.errors import TableError

Split = Literal["train", "val", "test"]


@dataclass(frozen=True)
class Pair:
    """Two image files and, where people have rated them, the rating on its table's own scale."""

    reference: Path
    distorted: Path
    rating: float | None = None
    distortion: str | None = None
    split: Split | None = None

    @property
    def score(self) -> float:
        """The rating of a pair that must have one."""
        if self.rating is None:
            raise TableError(f"{self.distorted} has no rating")
        return self.rating


def require_files(pairs: Iterable[Pair]) -> None:
    """Raise one error that lists every file that is missing."""
    files = {path for pair in pairs for path in (pair.reference, pair.distorted)}
    if missing := sorted(str(path) for path in files if not path.is_file()):
        raise TableError(f"{len(missing)} of the table's files are missing:\n" + "\n".join(missing))

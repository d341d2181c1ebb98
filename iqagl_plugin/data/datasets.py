"""Rated sets: a user's table, or a public set by name."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from iqagl_plugin.data import archives, kadid, quickstart
from iqagl_plugin.data.pairs import Pair, require_files
from iqagl_plugin.data.tables import read_pairs
from iqagl_plugin.errors import ConfigError, TableError

Fetch = Callable[[str, Path], None]
"""Downloads the named set into a root folder."""
HUB_SETS = "chaofengc/IQA-PyTorch-Datasets"


@dataclass(frozen=True)
class DataConfig:
    """Where a rated set is, and what its ratings mean. A public set needs only its name."""

    name: str
    table: Path | None = None
    root: Path = Path("datasets")
    """The folder that holds the public sets."""
    reference_dir: Path | None = None
    distorted_dir: Path | None = None
    range: tuple[float, float] | None = None
    lower_better: bool | None = None

    def __post_init__(self) -> None:
        if self.range and not self.range[0] < self.range[1]:
            raise ConfigError("range is [least, greatest]; lower_better gives the direction")


@dataclass(frozen=True)
class RatedSet:
    """Rated pairs whose files exist."""

    name: str
    pairs: list[Pair]
    lower_better: bool
    range: tuple[float, float] | None
    caveat: str = ""
    """"sample" or "rebuilt" where this is not the whole, original public set."""


@dataclass(frozen=True)
class _Public:
    folder: str
    references: str
    distorted: str
    table: str
    size: int
    range: tuple[float, float] | None
    lower_better: bool
    home: str
    distortion: str | None = None
    """A pattern that finds the distortion's type in a file's path."""
    validation: tuple[str, str] | None = None
    """Where the references and the distorted images of an official validation part are."""

    @property
    def toolbox_table(self) -> Path:
        """Where pyiqa keeps its labels, below the root."""
        return Path("meta_info", f"meta_info_{self.table}Dataset.csv")


_TID_TYPE = r"_(\d\d)_\d\.\w+$"
PUBLIC = {
    "kadid10k": _Public(
        "kadid10k", "images", "images", "KADID10k", 10125, (1, 5), False,
        "database.mmsp-kn.de/kadid-10k-database.html",
    ),
    "tid2013": _Public(
        "tid2013", "reference_images", "distorted_images", "TID2013", 3000, (0, 9), False,
        "ponomarenko.info/tid2013.htm", _TID_TYPE,
    ),
    "tid2008": _Public(
        "tid2008", "reference_images", "distorted_images", "TID2008", 1700, (0, 9), False,
        "ponomarenko.info/tid2008.htm", _TID_TYPE,
    ),
    "csiq": _Public(
        "CSIQ", "src_imgs", "dst_imgs", "CSIQ", 866, (0, 1), True,
        "s2.smu.edu/~eclarson/csiq.html", r"\.(\w+)\.\d\.png$",
    ),
    # These two have been published on several scales, so their ranges come from their tables.
    "live": _Public(
        "LIVEIQA_release2", "", "", "LIVEIQA", 779, None, True,
        "live.ece.utexas.edu/research/quality/subjective.htm", r"(\w+)/img\d+\.bmp$",
    ),
    "pipal": _Public(
        "PIPAL", "Train_Ref", "Dist_Imgs", "PIPAL", 23200, None, False,
        "github.com/HaomingCai/PIPAL-dataset", r"_(\d\d)_\d+\.bmp$", ("Val_Ref", "Val_Dist"),
    ),
}  # fmt: skip


def load_set(config: DataConfig, fetch: Fetch | None = None) -> RatedSet:
    """Read the set, and list every file that it lacks in one error."""
    name = config.name.lower()
    if name in PUBLIC:
        rated = _load_public(name, config, fetch)
    elif config.table:
        pairs = read_pairs(config.table, config.reference_dir, config.distorted_dir)
        rated = RatedSet(config.name, pairs, bool(config.lower_better), config.range)
    elif name == "quickstart":
        table = quickstart.make(config.root / name)
        rated = RatedSet(name, read_pairs(table), False, (0, 1), "made-up ratings")
    else:
        raise ConfigError(f"the set {config.name!r} needs a table, or a name in {list(PUBLIC)}")
    require_files(rated.pairs)
    if config.range:
        low, high = config.range
        if outside := [pair for pair in rated.pairs if not low <= pair.score <= high]:
            raise TableError(
                f"{len(outside)} ratings are outside the range {low:g} to {high:g}, such as "
                f"{outside[0].score:g} for {outside[0].distorted}"
            )
    return rated


def _load_public(name: str, config: DataConfig, fetch: Fetch | None) -> RatedSet:
    public = PUBLIC[name]
    if config.lower_better not in (None, public.lower_better):
        raise ConfigError(f"{name} has lower_better: {str(public.lower_better).lower()}")
    pairs = _read_public(public, config)
    if pairs is None and fetch:
        try:
            fetch(name, config.root)
        except Exception as error:  # The hub's client passes on the errors of several libraries.
            cause = getattr(error, "strerror", None) or type(error).__name__
            raise TableError(_absent(name, config, f" ({cause})")) from error
        pairs = _read_public(public, config)
    if pairs is None:
        raise TableError(_absent(name, config, ""))
    pairs = [replace(pair, distortion=pair.distortion or _type(name, pair)) for pair in pairs]
    rebuilt = any((path / "rebuild.json").exists() for path in pairs[0].distorted.parents[:2])
    caveat = "rebuilt" if rebuilt else "sample" if len(pairs) < public.size else ""
    ratings = [pair.score for pair in pairs]
    extent = config.range or public.range or (min(ratings), max(ratings))
    return RatedSet(name, pairs, public.lower_better, extent, caveat)


def _read_public(public: _Public, config: DataConfig) -> list[Pair] | None:
    """The user's table, else the authors' labels, else those of a rebuild, else pyiqa's."""
    folder = config.root / public.folder
    references = config.reference_dir or folder / public.references
    distorted = config.distorted_dir or folder / public.distorted
    toolbox_table = config.root / public.toolbox_table
    if config.table:
        return read_pairs(config.table, references, distorted)
    if (labels := folder / "dmos.csv").exists():
        return read_pairs(labels, references, distorted)
    if (labels := folder / "mos_with_names.txt").exists():
        return archives.read_tid(labels)
    if (labels := folder / "csiq.DMOS.xlsx").exists() and (distorted / "awgn").is_dir():
        return archives.read_csiq(labels)
    if (folder / "rebuild.json").exists():
        return read_pairs(folder / "ratings.csv")
    if toolbox_table.exists() and distorted.is_dir():
        pairs = read_pairs(toolbox_table, references, distorted)
        if public.validation:
            references, distorted = (folder / name for name in public.validation)
            others = read_pairs(toolbox_table, references, distorted)
            pairs = [b if b.distorted.exists() else a for a, b in zip(pairs, others, strict=True)]
        return pairs
    return None


def _absent(name: str, config: DataConfig, cause: str) -> str:
    public = PUBLIC[name]
    return (
        f"{name} is not in {config.root}, and could not be downloaded{cause}. Get it from "
        f"{public.home} or from the data set {HUB_SETS} on huggingface.co, "
        f"and unpack it so that its images are in {config.root / public.folder / public.distorted}"
    )


def _type(name: str, pair: Pair) -> str | None:
    if name == "kadid10k":
        return kadid.type_name(pair.distorted)
    match = re.search(PUBLIC[name].distortion or "$^", pair.distorted.as_posix())
    return match[1].lower() if match else None

"""The frozen views' evidence about each training pair, computed once and kept on disk."""

import hashlib
import json
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import safetensors.torch
import torch
from torch import Tensor

from iqagl_plugin import parallel
from iqagl_plugin.data.images import read_image
from iqagl_plugin.data.pairs import Pair
from iqagl_plugin.errors import ImageError
from iqagl_plugin.files import file_hash, write_atomically
from iqagl_plugin.model.head import Evidence
from iqagl_plugin.model.network import Network
from iqagl_plugin.model.views import FeatureView, View
from iqagl_plugin.weights.file import FORMAT_VERSION

_FLIPS = ((), (2,), (3,), (2, 3))


class Sample(NamedTuple):
    """A pair, how both its images are shown, and a name made from that and their content."""

    pair: Pair
    flips: tuple[int, ...]
    """The axes along which they are flipped."""
    corner: int | None
    """The side of the top left corner that is kept after the flips, so any of the four."""
    key: str

    def show(self, image: Tensor) -> Tensor:
        """One of its images, as the network sees it."""
        return image.flip(self.flips)[..., : self.corner, : self.corner]


def samples(
    pairs: Sequence[Pair], flip: bool, twin: bool = False, corner: int | None = None
) -> list[Sample]:
    """Name each pair. With `flip`, its content picks one of four orientations for good.

    A `twin` has one of the other three.
    """
    files = dict.fromkeys(path for pair in pairs for path in (pair.reference, pair.distorted))
    hashes = dict(zip(files, parallel.ahead(file_hash, files), strict=True))
    result = []
    for place, pair in enumerate(pairs):
        turn = int(hashes[pair.distorted], 16) + (1 + place % 3 if twin else 0)
        flips = _FLIPS[turn % len(_FLIPS)] if flip else ()
        key = _digest(hashes[pair.reference], hashes[pair.distorted], flips, corner)
        result.append(Sample(pair, flips, corner, key))
    return result


def calibrate(network: Network, references: Sequence[Path], folder: Path) -> None:
    """Calibrate the views, or reuse an earlier calibration, and so the evidence made with it."""
    hashes = [file_hash(reference) for reference in references]
    folder.mkdir(parents=True, exist_ok=True)
    for view in network.views.values():
        if isinstance(view, FeatureView) and _calibration(view):
            path = folder / f"{_digest(_identity(view), hashes)}.safetensors"
            if parallel.rank() == 0 and not path.exists():
                view.calibrate(read_image(file).to(network.device) for file in references)
                write_atomically(path, safetensors.torch.save(_calibration(view)))
            (content,) = parallel.gather([path.read_bytes()] if parallel.rank() == 0 else [])
            view.load_state_dict(safetensors.torch.load(content), strict=False)


class EvidenceCache:
    """A folder for each calibrated view, so that runs which differ in one view share the others."""

    def __init__(self, network: Network, folder: Path) -> None:
        self.network = network
        self.folders = {}
        for name, view in network.views.items():
            calibration = hashlib.sha256(safetensors.torch.save(_calibration(view))).hexdigest()
            self.folders[name] = (
                folder / f"{name}-{_digest(_identity(view), view.layout, calibration)}"
            )
            self.folders[name].mkdir(parents=True, exist_ok=True)

    def fill(self, wanted: Iterable[Sample]) -> None:
        """Compute what is missing. Processes share the work, and then each mends its own disk."""
        ordered = sorted(wanted, key=_shown_reference)
        self._compute(parallel.share(ordered))
        parallel.gather([])
        self._compute(ordered)

    def read(self, sample: Sample) -> tuple[Evidence, tuple[int, int]]:
        """The evidence, in float32 on the network's device, and the images' size."""
        evidence = {}
        for name in self.folders:
            stored = safetensors.torch.load(self._path(name, sample).read_bytes())
            height, width = stored.pop("size").tolist()
            evidence[name] = {k: v.to(self.network.device).float() for k, v in stored.items()}
        return evidence, (height, width)

    @torch.no_grad()
    def _compute(self, ordered: Sequence[Sample]) -> None:
        jobs = [(sample, names) for sample in ordered if (names := self._missing(sample))]
        images = parallel.in_bursts(read_image, (sample.pair.distorted for sample, _ in jobs))
        groups = groupby(jobs, lambda job: (_shown_reference(job[0]), job[1]))
        views, device = self.network.views, self.network.device
        with parallel.progress("features", len(jobs)) as bar:
            for ((path, *_), names), group in groups:
                alike, whole = [sample for sample, _ in group], read_image(path)
                reference = alike[0].show(whole).to(device)
                encoded = {name: views[name].encode(reference) for name in names}
                for sample, image in zip(alike, images, strict=False):
                    if image.shape != whole.shape:
                        raise ImageError(f"{sample.pair.distorted} and {path} differ in size")
                    distorted = sample.show(image).to(device)
                    for name in names:
                        view = views[name]
                        found = view.compare(view.encode(distorted), encoded[name])
                        self._write(self._path(name, sample), found, reference.shape[2:])
                    bar.update()

    def _write(self, path: Path, found: dict[str, Tensor], size: Sequence[int]) -> None:
        # Maps are of order 1, which half precision holds well; distances span too many decades.
        stored = {k: (v if k == "distances" else v.half()).contiguous() for k, v in found.items()}
        write_atomically(path, safetensors.torch.save({**stored, "size": torch.tensor(size)}))

    def _missing(self, sample: Sample) -> list[str]:
        return [name for name in self.folders if not self._path(name, sample).exists()]

    def _path(self, name: str, sample: Sample) -> Path:
        return self.folders[name] / f"{sample.key}.safetensors"


def _shown_reference(sample: Sample) -> tuple[Path, tuple[int, ...], int]:
    """Samples that agree in this share their reference's encoding."""
    return sample.pair.reference, sample.flips, sample.corner or 0


def _calibration(view: View) -> dict[str, Tensor]:
    return dict(view.named_buffers(recurse=False))


def _identity(view: View) -> object:
    """All but the calibration that decides a view's output. The format fixes the formulas."""
    if isinstance(view, FeatureView):
        return FORMAT_VERSION, asdict(view.config), view.runtime.precision
    return FORMAT_VERSION


def _digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:32]

"""One safetensors file holds a head, its network's config and where it came from."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path

import safetensors
import safetensors.torch
from torch import Tensor

from iqagl_plugin.errors import WeightsError
from iqagl_plugin.files import file_hash, write_atomically
from iqagl_plugin.model.config import PATCH, NetworkConfig
from iqagl_plugin.model.network import Network
from iqagl_plugin.model.runtime import Runtime
from iqagl_plugin.options import parse

FORMAT_VERSION = 1
SHIPPED = Path(__file__).with_name("iqagl.safetensors")

# Fixed by the format version. Each backbone's normalisation is in its config.
_PREPROCESSING = {"colour": "sRGB, 0 to 1", "padding": "reflect", "patch": PATCH}


@dataclass(frozen=True)
class Provenance:
    """A head's version, and the pixel hashes of the references that it and its parents saw."""

    version: str
    trained_on: tuple[str, ...] = ()
    selected_on: tuple[str, ...] = ()
    held_out: tuple[str, ...] = ()
    """The references of its own test split."""
    parents: tuple[str, ...] = ()
    """The SHA-256 of each file that it was fine-tuned from, oldest first."""

    @property
    def seen(self) -> frozenset[str]:
        """The references on which this head cannot be tested fairly."""
        return frozenset(self.trained_on + self.selected_on)


@dataclass(frozen=True)
class Weights:
    """The content of a weights file. Its hash is its identity."""

    path: Path
    sha256: str
    config: NetworkConfig
    provenance: Provenance
    state: dict[str, Tensor] = field(repr=False, compare=False)

    def build(self, runtime: Runtime) -> Network:
        """The trained network."""
        network = Network(self.config, runtime)
        try:
            network.load_own_state(self.state)
        except RuntimeError as error:
            raise WeightsError(f"{self.path} does not fit its own config: {error}") from error
        return network


def save(path: Path, network: Network, provenance: Provenance) -> None:
    """Write everything but the backbones, which the config names and pins."""
    record = {
        "format_version": FORMAT_VERSION,
        "config": asdict(network.config),
        "preprocessing": _PREPROCESSING,
        "provenance": asdict(provenance),
    }
    state = {key: value.cpu().contiguous() for key, value in network.own_state().items()}
    # One metadata entry, because several are written in random order, which would change the hash.
    write_atomically(path, safetensors.torch.save(state, {"iqagl": json.dumps(record)}))


def load(path: Path = SHIPPED) -> Weights:
    """Read a weights file. It holds only numbers and JSON, so reading it runs no code."""
    try:
        with safetensors.safe_open(path, "pt") as file:
            record = json.loads((file.metadata() or {})["iqagl"])
        if (version := record["format_version"]) > FORMAT_VERSION:
            raise WeightsError(
                f"{path} has format {version}, and this release reads up to {FORMAT_VERSION}: "
                "upgrade iqagl"
            )
        config = parse(NetworkConfig, record["config"], "config")
        provenance = parse(Provenance, record["provenance"], "provenance")
        state = safetensors.torch.load(path.read_bytes())
    except OSError as error:
        raise WeightsError(f"cannot read the weights {path}: {error}") from error
    except (safetensors.SafetensorError, KeyError, TypeError, ValueError) as error:
        raise WeightsError(
            f"{path} is truncated, or is not a weights file written by `iqagl train` ({error!r})"
        ) from error
    if not all(tensor.isfinite().all() for tensor in state.values()):
        raise WeightsError(f"{path} is damaged: it holds values that are not finite")
    return Weights(path, file_hash(path), config, provenance, state)

"""The head, its optimiser and their history: all that a resumed run needs."""

import json
import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path

import safetensors
import safetensors.torch
import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from iqagl_plugin import parallel
from iqagl_plugin.errors import TrainingError
from iqagl_plugin.files import write_atomically
from iqagl_plugin.model.head import Evidence
from iqagl_plugin.model.network import Network
from iqagl_plugin.model.tiling import Size
from iqagl_plugin.training.settings import TrainSettings

STATE_VERSION = 1
_TWIN_WEIGHT = 25.0

Batch = Sequence[tuple[Evidence, Size]]
"""Evidence about pairs that may differ in size."""


@dataclass
class History:
    """Where a run stands."""

    step: int = 0
    loss_sum: float = 0.0
    """Over this epoch's steps so far."""
    epochs: list[dict[str, float | None]] = field(default_factory=list)
    best_epoch: int | None = None


@torch.no_grad()
def look_at(network: Network, items: Mapping[str, Tensor]) -> Batch:
    """Run the frozen views on a loader's batch of crops."""
    distorted, reference = (
        network.encode(items[role].to(network.device)) for role in ("distorted", "reference")
    )
    return [(network.compare(distorted, reference), reference.size)]


def predict(head: nn.Module, batch: Batch) -> Tensor:
    """One score for each pair, in order. Pairs of one size run together."""
    places: dict[Size, list[int]] = defaultdict(list)
    for place, (_, size) in enumerate(batch):
        places[size].append(place)
    scores: dict[int, Tensor] = {}
    for size, group in places.items():
        items = [batch[place][0] for place in group]
        stacked = {
            view: {name: torch.cat([item[view][name] for item in items]) for name in maps}
            for view, maps in items[0].items()
        }
        counts = [len(next(iter(next(iter(item.values())).values()))) for item in items]
        scores.update(zip(group, head(stacked, size).score[:, 0].split(counts), strict=True))
    return torch.cat([scores[place] for place in range(len(batch))])


class Learner:
    """Takes steps. The learning rate is a function of the step, so it has no state to restore."""

    def __init__(self, network: Network, settings: TrainSettings, total_steps: int) -> None:
        self.network, self.settings, self.total_steps = network, settings, total_steps
        self.history = History()
        self.head: nn.Module = network.head
        if parallel.world_size() > 1:
            self.head = DistributedDataParallel(network.head, broadcast_buffers=False)
        self.optimiser = torch.optim.AdamW(
            network.head.parameters(), weight_decay=settings.weight_decay, fused=True
        )

    @property
    def learning_rate(self) -> float:
        """For the next step."""
        warmup, step = self.settings.warmup * self.total_steps, self.history.step
        if step + 1 < warmup:
            return self.settings.learning_rate * (step + 1) / warmup
        annealed = max(step - warmup, 0) / (self.total_steps - warmup)
        return self.settings.learning_rate * (1 + math.cos(math.pi * annealed)) / 2

    def step(
        self, batch: Batch, targets: Tensor, twins: Mapping[int, tuple[Evidence, Size]] = {}
    ) -> float:
        """Learn from one batch, and return its squared error. One not finite changes nothing.

        `twins` holds flipped copies of some pairs, by their place in the batch.
        """
        found = predict(self.head, [*batch, *twins.values()])
        scores, flipped = found.split([len(found) - len(twins), len(twins)])
        loss = (scores - targets).square().mean()
        disagreement = (scores[list(twins)] - flipped).square().sum() / len(scores)
        self.optimiser.zero_grad()
        (loss + _TWIN_WEIGHT * disagreement).backward()
        # The gradient is shared between processes, so all of them stop together.
        if not nn.utils.clip_grad_norm_(self.head.parameters(), 1.0).isfinite():
            raise TrainingError(
                f"the loss or its gradient is not finite at step {self.history.step + 1}. The last "
                "good state and the best weights are kept. Try a lower train.learning_rate"
            )
        self.optimiser.param_groups[0]["lr"] = self.learning_rate
        self.optimiser.step()
        self.history.step += 1
        losses = parallel.gather([loss.item()])
        self.history.loss_sum += (mean := sum(losses) / len(losses))
        return mean

    def save(self, path: Path) -> None:
        """Write the state, which holds no backbone."""
        tensors = {f"network/{key}": value for key, value in self.network.own_state().items()}
        for number, moments in self.optimiser.state_dict()["state"].items():
            tensors |= {f"optimiser/{number}/{key}": value for key, value in moments.items()}
        record = json.dumps({"format_version": STATE_VERSION, "history": asdict(self.history)})
        tensors = {key: value.cpu().contiguous() for key, value in tensors.items()}
        write_atomically(path, safetensors.torch.save(tensors, {"iqagl_state": record}))

    def restore(self, path: Path) -> None:
        """The reverse of `save`."""
        self.history = read_history(path)
        network: dict[str, Tensor] = {}
        moments: dict[int, dict[str, Tensor]] = defaultdict(dict)
        for name, tensor in safetensors.torch.load(path.read_bytes()).items():
            owner, *keys = name.split("/")
            if owner == "network":
                network[keys[0]] = tensor
            else:
                moments[int(keys[0])][keys[1]] = tensor.clone()
        self.network.load_own_state(network)
        self.optimiser.load_state_dict({**self.optimiser.state_dict(), "state": moments})


def read_history(path: Path) -> History:
    """The history in a state file."""
    try:
        with safetensors.safe_open(path, "pt") as file:
            record = json.loads((file.metadata() or {})["iqagl_state"])
    except (safetensors.SafetensorError, KeyError, ValueError) as error:
        raise TrainingError(f"{path} is damaged, or is not a training state ({error!r})") from error
    if record["format_version"] > STATE_VERSION:
        raise TrainingError(f"{path} was written by a newer release: upgrade iqagl")
    return History(**record["history"])

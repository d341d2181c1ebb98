"""One run's work at each point of the toolbox's loop: start, step, end of epoch, checkpoint."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
from scipy import stats

from iqagl_plugin import parallel
from iqagl_plugin.errors import ConfigError, TrainingError
from iqagl_plugin.evaluation.statistics import Values, agreement, rmse
from iqagl_plugin.model.config import configure
from iqagl_plugin.model.network import Network
from iqagl_plugin.model.runtime import Runtime
from iqagl_plugin.training import cache, validation
from iqagl_plugin.training.draws import Draws
from iqagl_plugin.training.learner import Batch, Learner, look_at
from iqagl_plugin.training.plan import Plan
from iqagl_plugin.training.settings import DataSettings, TrainSettings
from iqagl_plugin.weights import file

STATE, WEIGHTS = "state.safetensors", "weights.safetensors"
_CALIBRATION_REFERENCES, _CALIBRATION_PAIRS = 64, 256


class Run:
    """Trains a head in the folder `output`, going on from the state there if there is one."""

    def __init__(
        self,
        name: str,
        seed: int,
        network: Mapping[str, Any],
        settings: TrainSettings,
        data: DataSettings,
        plan: Plan,
        draws: Draws,
        output: Path,
        device: torch.device,
    ) -> None:
        self.seed, self.plan, self.draws, self.output = seed, plan, draws, output
        self.parent = _parent(settings, network)
        self.provenance = _provenance(name, plan, self.parent)
        self.runtime = runtime = Runtime(precision=settings.precision)
        if self.parent:
            self.network = self.parent.build(runtime).to(device)
        else:
            self.network = Network(configure(**network), runtime, seed).to(device)
            references = list(plan.references("train").values())[:_CALIBRATION_REFERENCES]
            cache.calibrate(self.network, references, data.cache)
        self.cache = None if data.crop else cache.EvidenceCache(self.network, data.cache)
        self.twins: dict[int, cache.Sample] = {}
        if self.cache:
            chosen = np.random.default_rng(0).permutation(len(draws.pairs))[: data.twins].tolist()
            twins = cache.samples([draws.pairs[index] for index in chosen], flip=True, twin=True)
            self.twins = dict(zip(chosen, twins, strict=True))
            self.samples = cache.samples(draws.pairs, flip=True, corner=data.corner)
            self.val_samples = cache.samples(plan.parts["val"], flip=False)
            self.cache.fill(self.samples + twins + self.val_samples)
        self.targets = torch.tensor([plan.scale.score(pair.score) for pair in draws.pairs])
        self.learner = Learner(self.network, settings, settings.total_epoch * draws.steps)
        if (output / STATE).exists():
            self.learner.restore(output / STATE)
        else:
            self._start()
        draws.begin(seed, self.epoch)

    @property
    def epoch(self) -> int:
        """How many epochs are complete."""
        return self.learner.history.step // self.draws.steps

    def step(self, items: Mapping[str, Any]) -> float:
        """Learn from a batch of `Draws`' items. An epoch's last step also validates."""
        targets = self.targets[items["index"]].to(self.network.device)
        twins = {
            place: self.cache.read(self.twins[index])
            for place, index in enumerate(items["index"].tolist())
            if self.cache and index in self.twins
        }
        loss = self.learner.step(self._evidence(items), targets, twins)
        if self.learner.history.step % self.draws.steps == 0:
            self._validate(self.learner.history.loss_sum / self.draws.steps)
            self.learner.history.loss_sum = 0.0
            self.draws.begin(self.seed, self.epoch)
            self.checkpoint()
        return loss

    def checkpoint(self) -> None:
        """Save the state from which the run can go on."""
        if parallel.rank() == 0:
            self.learner.save(self.output / STATE)

    def _start(self) -> None:
        if not self.parent:
            self.draws.begin(self.seed, 0)
            count = min(len(self.draws.pairs), _CALIBRATION_PAIRS)
            items = (torch.utils.data.default_collate([self.draws[i]]) for i in range(count))
            self.network.head.calibrate(self._evidence(item)[0][0] for item in items)
        # A gated head falls with distortion even before it is trained.
        if self.parent or self.network.config.gate:
            self._check_direction(*self._validate(None))
        self.checkpoint()

    def _check_direction(self, scores: Values, targets: Values) -> None:
        if np.ptp(scores) and np.ptp(targets):
            test = stats.spearmanr(scores, targets, alternative="less")
            if test.pvalue < 0.05:
                flag = str(not self.plan.rated.lower_better).lower()
                raise TrainingError(
                    f"the ratings run against the starting model (SRCC {test.statistic:.2f}): the "
                    "worse an image, the better they call it. "
                    f"Set datasets.train.lower_better: {flag}"
                )

    def _validate(self, train_loss: float | None) -> tuple[Values, Values]:
        """Record the epoch, and save the weights if their SRCC is the best so far."""
        history, pairs = self.learner.history, self.plan.parts["val"]
        if self.cache:
            scores = np.array(validation.score_cached(self.cache, self.val_samples))
        else:
            scores = np.array(validation.score_files(self.network, self.runtime, pairs))
        targets = np.array([self.plan.scale.score(pair.score) for pair in pairs])
        if not np.isfinite(scores).all():
            raise TrainingError("validation scores are not finite: lower train.learning_rate")
        entry = {
            "epoch": self.epoch,
            "step": history.step,
            "train_loss": train_loss,
            "val_loss": rmse(scores, targets) ** 2,
            "val_srcc": agreement(scores, targets, fit=False).srcc,
        }
        history.epochs.append(entry)
        # An untrained head is no candidate; a parent is, so fine-tuning cannot lose on validation.
        candidates = [e for e in history.epochs if e["epoch"] or self.parent]
        if candidates and entry is max(candidates, key=_merit):
            history.best_epoch = self.epoch
            if parallel.rank() == 0:
                file.save(self.output / WEIGHTS, self.network, self.provenance)
        return scores, targets

    def _evidence(self, items: Mapping[str, Any]) -> Batch:
        if self.cache:
            return [self.cache.read(self.samples[index]) for index in items["index"].tolist()]
        return look_at(self.network, items)


def _merit(entry: dict[str, Any]) -> tuple[float, float]:
    return -2 if entry["val_srcc"] is None else entry["val_srcc"], -entry["val_loss"]


def _parent(settings: TrainSettings, network: Mapping[str, Any]) -> file.Weights | None:
    if settings.start_from is None:
        return None
    if network:
        raise ConfigError("train.start_from fixes the network: remove the network options")
    shipped = settings.start_from == "shipped"
    return file.load(file.SHIPPED if shipped else Path(settings.start_from).expanduser())


def _provenance(name: str, plan: Plan, parent: file.Weights | None) -> file.Provenance:
    before = parent.provenance if parent else file.Provenance("")
    return file.Provenance(
        version=name,
        trained_on=tuple(sorted({*before.trained_on, *plan.references("train")})),
        selected_on=tuple(sorted({*before.selected_on, *plan.references("val")})),
        held_out=tuple(sorted(plan.references("test").keys() - before.seen)),
        parents=(*before.parents, parent.sha256) if parent else (),
    )

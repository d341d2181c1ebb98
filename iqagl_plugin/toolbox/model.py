"""The training model that pyiqa's loop drives."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

from pyiqa.models.base_model import BaseModel

from iqagl_plugin import parallel
from iqagl_plugin.data.datasets import load_set
from iqagl_plugin.devices import choose_device
from iqagl_plugin.errors import ConfigError, TrainingError
from iqagl_plugin.options import parse
from iqagl_plugin.toolbox.config import RunConfig
from iqagl_plugin.toolbox.dataset import IqaglDataset
from iqagl_plugin.toolbox.downloads import fetch
from iqagl_plugin.training.plan import Scale
from iqagl_plugin.training.report import finish
from iqagl_plugin.training.run import Run

# What pyiqa, or our launcher, adds to a config on the way here.
_ADDED = ("dist", "rank", "world_size", "auto_resume", "is_train", "root_path", "path", "launcher")


class IqaglModel(BaseModel):
    """Passes the loop's calls on to a `Run`, which validates, saves and tests on its own terms."""

    def __init__(self, opt: dict[str, Any]) -> None:
        super().__init__(opt)
        launcher = opt.get("launcher", {})
        given = {key: value for key, value in opt.items() if key not in _ADDED}
        given["name"] = launcher.get("name", opt["name"])
        given["train"] = {key: value for key, value in opt["train"].items() if key != "total_iter"}
        self.config = config = parse(RunConfig, given, "config")
        dataset, IqaglDataset.latest = IqaglDataset.latest, None
        if dataset is None or "total_epoch" not in opt["train"]:
            raise ConfigError("IqaglModel needs an IqaglDataset, and train.total_epoch")
        # A set that is missing must stop the run now, not after the training.
        self.others = [load_set(other, fetch) for other in config.train.test_on]
        for rated in self.others:
            Scale.of(rated)
        self.device = choose_device(None if config.num_gpu else "cpu")
        output = Path(launcher.get("output", opt["path"]["experiments_root"]))
        self.run = Run(
            config.name, config.manual_seed, config.network, config.train,
            dataset.settings, dataset.plan, dataset, output, self.device,
        )  # fmt: skip
        self.learner = self.run.learner
        self.log_dict: dict[str, float] = {}
        self.best_metric_results: dict[str, Any] = {}
        self.bar = parallel.progress(
            "training", self.learner.total_steps, "step", self.learner.history.step
        )

    def resume_training(self, resume_state: object) -> None:
        """The run has restored itself, weights included."""

    def feed_data(self, data: dict[str, Any]) -> None:
        """Keep the batch."""
        self.items = data

    def optimize_parameters(self, current_iter: int) -> None:
        """Take a step, unless it was taken before the interruption: the loop replays an epoch."""
        history = self.learner.history
        if current_iter > history.step:
            self.log_dict = {"l_mse": self.run.step(self.items)}
            for entry in history.epochs[-1:]:
                self.log_dict |= {k: v for k, v in entry.items() if "val" in k and v is not None}
            self.bar.set_postfix(self.log_dict, refresh=False)
            self.bar.update()

    def get_current_log(self) -> dict[str, float]:
        """The last loss, and the last validation."""
        return self.log_dict

    def get_current_learning_rate(self) -> list[float]:
        """It changes at every step, not at every epoch as pyiqa's schedulers do."""
        return [self.learner.learning_rate]

    def save(self, epoch: int, current_iter: int) -> None:
        """A checkpoint. The loop's last call, with the epoch -1, starts the test phase."""
        self.run.checkpoint()
        if epoch == -1:
            self.bar.close()
            if self.learner.history.step < self.learner.total_steps:
                raise TrainingError("pyiqa ended the run early, as it does if its name has 'debug'")
            finish(self.run, self.others, self.config.train.test, asdict(self.config))

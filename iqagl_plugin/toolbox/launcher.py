"""Starting pyiqa's training pipeline in a folder of the user's choice, or resuming it there."""

import json
import logging
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import asdict, replace
from pathlib import Path
from types import SimpleNamespace
from typing import Any
from unittest import mock

import filelock
import pyiqa.train
from pyiqa.utils import get_root_logger

from iqagl_plugin import parallel
from iqagl_plugin.errors import TrainingError
from iqagl_plugin.files import plain, write_json
from iqagl_plugin.options import parse
from iqagl_plugin.toolbox.config import RunConfig
from iqagl_plugin.training.learner import read_history
from iqagl_plugin.training.report import RESULTS
from iqagl_plugin.training.run import STATE

_CONFIG, _LOCK = "config.json", ".lock"


def variations(
    config: RunConfig, seeds: Sequence[int], splits: Sequence[int]
) -> dict[str, RunConfig]:
    """A config for each seed and split, by folder name. A split is a fold, or else a seed."""
    data, runs = config.datasets.train, {}
    unchanged: list[int | None] = [None]
    for seed in seeds or unchanged:
        for number in splits or unchanged:
            varied, words = config, []
            if seed is not None:
                varied = replace(varied, manual_seed=seed)
                words.append(f"seed-{seed}")
            if number is not None:
                if data.split.by == "number":
                    raise TrainingError("a split by number is fixed: set split.by to seed")
                change: Any = {"fold" if data.split.folds else "seed": number}
                split = replace(data, split=replace(data.split, **change))
                varied = replace(varied, datasets=replace(config.datasets, train=split))
                words.append(f"split-{number}")
            runs["-".join(words)] = varied
    return runs


def train(config: RunConfig, output: Path, resume: bool = False) -> dict[str, Any]:
    """Run to the end, and return what results.json holds."""
    with ExitStack() as stack:
        problem = _claim(config, output, resume, stack) if parallel.rank() == 0 else None
        if problem := parallel.gather([problem])[0]:
            raise TrainingError(problem)
        if not parallel.gather([(output / RESULTS).exists()])[0]:
            _run_pipeline(config, output)
            parallel.gather([])
    results: dict[str, Any] = json.loads((output / RESULTS).read_bytes())
    return results


def _recorded_config(output: Path) -> tuple[RunConfig, int]:
    """A run's config and number of processes. Settings newer than the run take their defaults."""
    content = json.loads((output / _CONFIG).read_bytes())
    processes = content.pop("world_size")
    return parse(RunConfig, content, str(output / _CONFIG)), processes


def _claim(config: RunConfig, output: Path, resume: bool, stack: ExitStack) -> str | None:
    """Take the folder for this run, or say why not."""
    record = output / _CONFIG
    used = output.is_dir() and any(path.name != _LOCK for path in output.iterdir())
    if used and not record.exists():
        return f"{output} holds files that are not a run's: name a new folder"
    output.mkdir(parents=True, exist_ok=True)
    try:
        stack.enter_context(filelock.FileLock(output / _LOCK, timeout=0))
    except filelock.Timeout:
        return f"another run is at work in {output}"
    # A run that failed before its first checkpoint left nothing worth keeping.
    if (output / STATE).exists() or (output / RESULTS).exists():
        if not resume:
            return f"{output} holds another run: name a new folder, or add --resume"
        if _recorded_config(output) != (config, parallel.world_size()):
            return f"this run's config or number of processes differs from that in {record}"
    write_json(record, asdict(config) | {"world_size": parallel.world_size()})
    return None


def _run_pipeline(config: RunConfig, output: Path) -> None:
    logs = output / "logs"
    logs.mkdir(exist_ok=True)
    opt = plain(asdict(config)) | {
        # pyiqa cuts short any run with "debug" in its name, so it is not told ours.
        "name": "run",
        "launcher": {"name": config.name, "output": str(output)},
        "path": {"experiments_root": str(logs), "log": str(logs)},
        "is_train": True,
        "dist": parallel.world_size() > 1,
        "rank": parallel.rank(),
        "world_size": parallel.world_size(),
    }
    start = {"epoch": 0, "iter": 0}
    if (output / STATE).exists() and (epochs := read_history(output / STATE).epochs):
        start = {"epoch": int(epochs[-1]["epoch"] or 0), "iter": int(epochs[-1]["step"] or 0)}
    # pyiqa's own loader of states needs CUDA and unpickles. Having a state also keeps the
    # pipeline from renaming the folder.
    with mock.patch.object(pyiqa.train, "load_resume_state", lambda _: start), _logging_to(logs):
        pyiqa.train.train_pipeline(str(logs), opt, SimpleNamespace(opt=str(output / _CONFIG)))
    with suppress(OSError):
        (logs / _CONFIG).unlink()


@contextmanager
def _logging_to(folder: Path) -> Iterator[None]:
    """Send pyiqa's log to a file, and leave the terminal to the progress bars."""
    logger = get_root_logger()
    handlers, level = logger.handlers, logger.level
    file = logging.FileHandler(folder / "train.log", encoding="utf-8")
    file.setFormatter(logging.Formatter("%(asctime)s %(message)s"))
    logger.handlers = [file]
    logger.setLevel(logging.ERROR if parallel.rank() else logging.INFO)
    try:
        yield
    finally:
        file.close()
        logger.handlers = handlers
        logger.setLevel(level)

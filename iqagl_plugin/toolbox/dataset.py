"""The dataset that pyiqa's loop builds from a config's `datasets.train`."""

from typing import Any, ClassVar

import torch

from iqagl_plugin import parallel
from iqagl_plugin.options import parse
from iqagl_plugin.toolbox.downloads import fetch
from iqagl_plugin.toolbox.peers import Peer
from iqagl_plugin.training import synthetic
from iqagl_plugin.training.draws import Draws
from iqagl_plugin.training.plan import make_plan
from iqagl_plugin.training.settings import DataSettings


class IqaglDataset(Draws):
    """The training side of a split. pyiqa's own paired crop is misaligned, so it is not used."""

    latest: ClassVar[IqaglDataset | None] = None
    """pyiqa builds the dataset and then the model, and hands neither the other."""

    def __init__(self, opt: dict[str, Any]) -> None:
        self.settings = parse(DataSettings, opt, "datasets.train")
        self.plan = make_plan(self.settings, fetch)
        pairs = self.plan.parts["train"]
        if count := self.settings.synthetic:
            teachers = {name: Peer(name, torch.device("cpu")) for name in synthetic.TEACHERS}
            pairs = pairs + synthetic.make_pairs(self.plan, count, self.settings.cache, teachers)
        batch = self.settings.batch_size_per_gpu * parallel.world_size()
        super().__init__(pairs, self.settings.crop, batch)
        IqaglDataset.latest = self

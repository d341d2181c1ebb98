"""Fetching a public set from where pyiqa keeps it, into pyiqa's layout.

`pyiqa.load_dataset` unpacks in place and ignores errors, and then takes half a set for a whole one.
"""

import shutil
import tempfile
from pathlib import Path

import filelock
from huggingface_hub import hf_hub_download
from pyiqa.data.dataset_api import dataset_download_name

from iqagl_plugin.data.datasets import HUB_SETS, PUBLIC


def fetch(name: str, root: Path) -> None:
    """Get the set's table and images, where absent. Each appears whole or not at all."""
    table, folder = root / PUBLIC[name].toolbox_table, root / PUBLIC[name].folder
    root.mkdir(parents=True, exist_ok=True)
    with filelock.FileLock(root / f".{name}.lock"):  # Processes that share a disk take turns.
        if not table.exists():
            _download(f"{HUB_SETS}-metainfo", table.name, table.parent)
        if not any(folder.glob("*")):
            archive = _download(HUB_SETS, dataset_download_name[name], root)
            with tempfile.TemporaryDirectory(dir=root, prefix=".unpacking-") as staging:
                shutil.unpack_archive(archive, staging, filter="data")
                Path(staging, folder.name).replace(folder)


def _download(repository: str, file: str, folder: Path) -> str:
    return hf_hub_download(repository, file, repo_type="dataset", local_dir=folder)

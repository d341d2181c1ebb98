"""Finding a backbone's weights: in the user's folder, in the local cache, or on the hub."""

import os
from dataclasses import replace
from pathlib import Path

import timm
from huggingface_hub import (
    constants,
    get_hf_file_metadata,
    hf_hub_download,
    hf_hub_url,
    try_to_load_from_cache,
)

from iqagl_plugin.errors import ConfigError, WeightsError
from iqagl_plugin.files import file_hash
from iqagl_plugin.model.config import BackboneConfig

FOLDER_VARIABLE = "IQAGL_BACKBONE_DIR"
_FILE = "model.safetensors"


def locate(config: BackboneConfig, folder: Path | None = None) -> tuple[Path, BackboneConfig]:
    """Return the backbone's file, and its config with the revision and hash filled in.

    The network is used only if no folder is named and the file is not in the hub's cache.
    """
    repository = str(published(config).hf_hub_id)
    source = f"https://huggingface.co/{repository}/blob/{config.revision or 'main'}/{_FILE}"
    if named := folder or os.environ.get(FOLDER_VARIABLE):
        path, revision = Path(named).expanduser() / config.name / _FILE, config.revision
        if not path.is_file():
            raise WeightsError(f"the backbone {path} is missing: save {source} there")
    else:
        try:
            cached = try_to_load_from_cache(repository, _FILE, revision=config.revision)
            if not isinstance(cached, str):
                # A download retries for half a minute. This fails at once if there is no network.
                # It also opens the connection, which the client cannot do with a timeout of weeks.
                url = hf_hub_url(repository, _FILE, revision=config.revision)
                get_hf_file_metadata(url, timeout=min(constants.HF_HUB_ETAG_TIMEOUT, 3600))
                cached = hf_hub_download(repository, _FILE, revision=config.revision)
        except Exception as error:  # The hub's client passes on the errors of several libraries.
            raise WeightsError(
                f"cannot download the backbone {config.name} ({type(error).__name__}). Go online "
                f"once, or save {source} as FOLDER/{config.name}/{_FILE} and set "
                f"{FOLDER_VARIABLE}=FOLDER"
            ) from error
        path = Path(cached)
        revision = path.parent.name
    sha256 = file_hash(path)
    if config.sha256 not in (None, sha256):
        raise WeightsError(
            f"{path} is not the backbone that this head was trained on: replace it with {source}"
        )
    return path, replace(config, revision=revision, sha256=sha256)


def published(config: BackboneConfig) -> timm.models.PretrainedCfg:
    """What timm records about the backbone's published weights."""
    try:
        record = timm.get_pretrained_cfg(config.name)
    except RuntimeError as error:
        raise ConfigError(f"timm has no model {config.name}: {error}") from error
    if record is None or not record.hf_hub_id:
        raise ConfigError(f"timm has no pretrained model {config.name}")
    return record

"""Reading YAML configs, the user's or the packaged ones, with overrides."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import yaml

from iqagl_plugin.errors import ConfigError
from iqagl_plugin.options import merge

_PACKAGE = Path(__file__).parent
# A wheel has the configs inside the package, and a checkout beside it.
PACKAGED = _PACKAGE / "configs" if (_PACKAGE / "configs").is_dir() else _PACKAGE.parent / "configs"


class _Loader(yaml.SafeLoader):
    def construct_mapping(self, node: Any, deep: bool = False) -> Any:
        """Refuse a repeated key, of which PyYAML would silently keep the last."""
        keys = [key.value for key, _ in node.value]
        for position, (key, _) in enumerate(node.value):
            if key.value in keys[:position]:
                raise yaml.YAMLError(
                    f"{key.value!r} is given twice (line {key.start_mark.line + 1})"
                )
        return super().construct_mapping(node, deep)


def read_config(name: str | Path | None, overrides: Sequence[str] = ()) -> dict[str, Any]:
    """Read a file, or a packaged config such as "paper/csiq", and apply each "dotted.key=value"."""
    config = _read_file(Path(name)) if name else {}
    for override in overrides:
        config = merge(config, _parse_override(override))
    return config


def _read_file(path: Path) -> dict[str, Any]:
    if not path.is_file():
        packaged = {p.relative_to(PACKAGED).as_posix(): p for p in PACKAGED.rglob("*.yml")}
        short = path.as_posix().removeprefix("configs/").removesuffix(".yml") + ".yml"
        if short not in packaged:
            names = ", ".join(sorted(key.removesuffix(".yml") for key in packaged))
            raise ConfigError(f"{path} is neither a file nor a packaged config: {names}")
        path = packaged[short]
    config = _parse(path.read_bytes(), str(path))
    if not isinstance(config, dict):
        raise ConfigError(f"{path} must hold lines of the form `key: value`")
    return config


def _parse_override(text: str) -> dict[str, Any]:
    """Turn "a.b=1" into {"a": {"b": 1}}. The value is YAML."""
    keys, equals, value = text.partition("=")
    if not equals:
        raise ConfigError(f"{text!r} is not of the form KEY=VALUE, as in train.total_epoch=5")
    change: Any = _parse(value, text)
    for key in reversed(keys.strip().split(".")):
        change = {key: change}
    return dict(change)


def _parse(content: str | bytes, where: str) -> Any:
    try:
        return yaml.load(content, _Loader)
    except yaml.YAMLError as error:
        raise ConfigError(f"{where} is not valid YAML: {error}") from error

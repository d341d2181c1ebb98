"""Turning plain data, from YAML, JSON or keyword arguments, into typed dataclasses."""

import dataclasses
import difflib
import math
import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from numbers import Real
from pathlib import Path
from types import NoneType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

from iqagl_plugin.errors import ConfigError


def parse[T](kind: type[T], value: object, where: str) -> T:
    """Check `value` against a type, and build it. Errors name the option, starting at `where`."""
    result: T = _parse(kind, value, where)
    return result


def merge(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """`base` with `changes` applied, at every depth."""
    merged = dict(base)
    for key, value in changes.items():
        nested = isinstance(value, Mapping) and isinstance(base.get(key), Mapping)
        merged[key] = merge(base[key], value) if nested else value
    return merged


def refuse_unknown(given: Iterable[str], known: Iterable[str], where: str) -> None:
    """Raise for the first name in `given` that is not in `known`."""
    names = sorted(known)
    for name in given:
        if name not in names:
            close = difflib.get_close_matches(str(name), names, n=1)
            hint = f"did you mean {close[0]!r}?" if close else f"the options are {', '.join(names)}"
            raise ConfigError(f"{where}: unknown option {name!r}; {hint}")


def require_positive(options: object, *names: str) -> None:
    """Raise unless each named attribute is None, or a finite number above 0, or a tuple of them."""
    for name in names:
        value = getattr(options, name)
        values = value if isinstance(value, tuple) else (value,)
        if not all(item is None or 0 < item < math.inf for item in values):
            raise ConfigError(f"{name} must be above 0, not {value}")


def _parse(kind: Any, value: object, where: str) -> Any:
    origin, arguments = get_origin(kind), get_args(kind)
    if origin is Union and arguments[1:] == (NoneType,):
        return None if value is None else _parse(arguments[0], value, where)
    if value is None and (origin is dict or dataclasses.is_dataclass(kind)):
        value = {}  # YAML reads a heading with nothing under it as None.
    if dataclasses.is_dataclass(kind) and isinstance(value, Mapping):
        return _parse_dataclass(kind, value, where)
    if origin is tuple and isinstance(value, list | tuple):
        kinds = arguments[:1] * len(value) if arguments[-1] is ... else arguments
        if len(kinds) == len(value):
            return tuple(_parse(k, item, where) for k, item in zip(kinds, value, strict=True))
    if origin is dict and isinstance(value, Mapping):
        return dict(value)
    if kind is Path and isinstance(value, str | os.PathLike):
        return Path(value).expanduser()
    if kind in (int, float, str) and isinstance(value, Real | str) and not isinstance(value, bool):
        with suppress(ValueError):  # YAML reads 1e-4 as a string, and a name like 2026 as a number.
            return kind(str(value))
    if type(value) is kind or (origin is Literal and value in arguments):
        return value
    if origin is Literal:
        expected = "one of " + ", ".join(map(repr, arguments))
    elif dataclasses.is_dataclass(kind):
        expected = "a mapping of options"
    else:
        expected = f"of type {kind if origin else kind.__name__}"
    raise ConfigError(f"{where} must be {expected}, not {value!r}")


def _parse_dataclass(kind: Any, values: Mapping[str, object], where: str) -> Any:
    hints = get_type_hints(kind)
    refuse_unknown(values, hints, where)
    for field in dataclasses.fields(kind):
        required = field.default is field.default_factory is dataclasses.MISSING
        if required and field.name not in values:
            raise ConfigError(f"{where}: the option {field.name!r} is required")
    parsed = {key: _parse(hints[key], values[key], f"{where}.{key}") for key in values}
    try:
        return kind(**parsed)
    except ConfigError as error:
        raise ConfigError(f"{where}: {error}") from error

"""Reading a run's settings from a TOML file."""

import difflib
import tomllib
from collections.abc import Mapping
from dataclasses import Field
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

from mj_common.errors import UsageError
from mj_common.files import expanded
from mj_common.text import text_of

_MAX_BYTES = 1 << 16
_WORDS = {int: "a whole number", float: "a number", str: "text in quotes", bool: "true or false"}


def read_config(path: Path, declared: Mapping[str, Field[Any]]) -> dict[str, Any]:
    """The file's `name = value` lines, checked against the types of the `declared` settings."""
    with expanded(path).open("rb") as file:
        data = file.read(_MAX_BYTES + 1)
    if len(data) > _MAX_BYTES:
        raise UsageError(f"{path} is over {_MAX_BYTES >> 10} KiB, too large for a settings file.")
    try:
        lines = tomllib.loads(text_of(data))
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{path} is not TOML: {error}") from error
    settings = {}
    for key, value in lines.items():
        name = key.lower().replace("-", "_")
        if name not in declared or isinstance(value, dict):
            close = difflib.get_close_matches(name, declared, 1)
            hint = f"Did you mean {close[0]}?" if close else "--help-all lists the settings."
            if isinstance(value, dict):
                hint = f"Settings stand at the top level: remove the [{key}] line."
            raise UsageError(f"{path}: there is no setting {key}. {hint}")
        if name in settings:
            raise UsageError(f"{path}: {name} is set twice.")
        settings[name] = _checked(value, declared[name].type, f"{path}: {key}")
    return settings


def _checked(value: Any, annotation: Any, place: str) -> Any:
    kind = annotation
    if get_origin(annotation) is not Literal and get_args(annotation):  # X | None
        kind = get_args(annotation)[0]
    if get_origin(kind) is Literal:
        if str(value).lower() not in get_args(kind):
            raise UsageError(f"{place} must be one of {', '.join(get_args(kind))}, not {value!r}.")
        return value.lower()
    if kind is float and type(value) is int:
        return float(value)
    if type(value) is not kind:
        raise UsageError(f"{place} must be {_WORDS[kind]}, not {value!r}.")
    return value

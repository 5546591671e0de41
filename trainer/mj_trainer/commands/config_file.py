"""Reading a run's settings from a TOML file."""

from collections.abc import Mapping
from dataclasses import Field
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

from mj_common.errors import UsageError
from mj_common.toml import read_settings

_WORDS = {int: "a whole number", float: "a number", str: "text in quotes", bool: "true or false"}


def read_config(path: Path, declared: Mapping[str, Field[Any]]) -> dict[str, Any]:
    """The file's `name = value` lines, checked against the types of the `declared` settings."""
    given = read_settings(path, declared, "--help-all lists the settings.")
    return {name: _checked(v, declared[name].type, f"{path}: {name}") for name, v in given.items()}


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

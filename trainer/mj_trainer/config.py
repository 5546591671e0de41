"""Settings from a TOML file, for any command whose options are a dataclass."""

import difflib
import tomllib
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any, Literal, get_args, get_origin, get_type_hints

from mj_datasets.errors import UsageError

_MAX_BYTES = 1 << 16
_WORDS = {int: "a whole number", float: "a number", str: "text in quotes", bool: "true or false"}


def flags_given(arguments: Sequence[str]) -> set[str]:
    """The names of the fields that a command line sets."""
    flags = (argument for argument in arguments if argument.startswith("--"))
    return {flag[2:].partition("=")[0].replace("-", "_") for flag in flags}


def read_config(path: Path, options: type, names: Collection[str]) -> dict[str, Any]:
    """The file's `name = value` lines, checked against the types of those fields of `options`."""
    with path.expanduser().open("rb") as file:
        data = file.read(_MAX_BYTES + 1)
    if len(data) > _MAX_BYTES:
        raise UsageError(f"{path} is over {_MAX_BYTES >> 10} KiB, too large for a settings file.")
    try:
        lines = tomllib.loads(data.decode("utf-8-sig"))
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{path} is not TOML in UTF-8: {error}") from error
    types, settings = get_type_hints(options), {}
    for key, value in lines.items():
        name = key.lower().replace("-", "_")
        if name not in names:
            close = difflib.get_close_matches(name, names, 1)
            hint = f"Did you mean {close[0]}?" if close else "The flags in --help are the settings."
            if isinstance(value, dict):
                hint = f"Settings stand at the top level: remove the [{key}] line."
            raise UsageError(f"{path}: there is no setting {key}. {hint}")
        if name in settings:
            raise UsageError(f"{path}: {name} is set twice.")
        settings[name] = _checked(value, types[name], f"{path}: {key}")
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

"""A run's settings, which are a dataclass: reading them from a TOML file, and checking them."""

import difflib
import math
import tomllib
from collections.abc import Collection, Mapping, Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any, Literal, get_args, get_origin, get_type_hints

from mj_common.errors import UsageError
from mj_common.files import expanded

LENGTHS = ("steps", "epochs", "minutes")
POSITIVE = math.ulp(0)
"""As the start of a range, it leaves out 0."""

_MAX_BYTES = 1 << 16
_WORDS = {int: "a whole number", float: "a number", str: "text in quotes", bool: "true or false"}


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def check_settings(values: Mapping[str, Any], ranges: Mapping[str, tuple[float, float]]) -> None:
    """Raise a `UsageError` for a number out of its range, two lengths, or a bad name."""
    for name, (least, most) in ranges.items():
        value = values[name]
        if value is not None and not (least <= value <= most and value != math.inf):
            start = "above 0" if least == POSITIVE else f"at least {least}"
            end = f" and at most {most:,}" if most < math.inf else ""
            raise UsageError(f"{flag(name)} must be {start}{end}, not {value}.")
    lengths = [name for name in LENGTHS if name in values]
    if sum(values[name] is not None for name in lengths) > 1:
        *others, last = map(flag, lengths)
        raise UsageError(f"Give only one of {', '.join(others)} and {last}.")
    folder = values["name"]
    if folder is not None and (folder in ("", ".", "..") or set(folder) & set("/\\")):
        raise UsageError(f"--name must be the name of a folder, not {folder!r}.")


def from_file(path: Path | None, settings: type, arguments: Sequence[str]) -> dict[str, Any]:
    """The lines of a settings file, but for those that the command line overrules."""
    if path is None:
        return {}
    lines = read_config(path, settings, [field.name for field in fields(settings)])
    given = flags_given(arguments)
    if given.intersection(LENGTHS):
        given.update(LENGTHS)
    return {name: value for name, value in lines.items() if name not in given}


def flags_given(arguments: Sequence[str]) -> set[str]:
    """The names of the fields that a command line sets."""
    flags = (argument for argument in arguments if argument.startswith("--"))
    return {flag[2:].partition("=")[0].replace("-", "_") for flag in flags}


def read_config(path: Path, options: type, names: Collection[str]) -> dict[str, Any]:
    """The file's `name = value` lines, checked against the types of those fields of `options`."""
    with expanded(path).open("rb") as file:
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

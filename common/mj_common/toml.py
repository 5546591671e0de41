"""Reading a small TOML file of `name = value` lines."""

import difflib
import tomllib
from collections.abc import Collection
from pathlib import Path
from typing import Any

from mj_common.errors import UsageError
from mj_common.files import expanded
from mj_common.text import text_of

_MAX_BYTES = 1 << 16


def read_toml(path: Path) -> dict[str, Any]:
    with expanded(path).open("rb") as file:
        data = file.read(_MAX_BYTES + 1)
    if len(data) > _MAX_BYTES:
        raise UsageError(f"{path} is over {_MAX_BYTES >> 10} KiB, too large for a settings file.")
    try:
        return tomllib.loads(text_of(data))
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{path} is not TOML: {error}") from error


def read_settings(path: Path, names: Collection[str], where_listed: str) -> dict[str, Any]:
    """By name, in any letter case and with either dash. `where_listed` helps with a wrong one."""
    settings = {}
    for key, value in read_toml(path).items():
        name = key.lower().replace("-", "_")
        if name not in names or isinstance(value, dict):
            close = difflib.get_close_matches(name, names, 1)
            hint = f"Did you mean {close[0]}?" if close else where_listed
            if isinstance(value, dict):
                hint = f"Settings stand at the top level: remove the [{key}] line."
            raise UsageError(f"{path}: there is no setting {key}. {hint}")
        if name in settings:
            raise UsageError(f"{path}: {name} is set twice.")
        settings[name] = value
    return settings

"""The failures that a command expects, and reports without a traceback."""

from collections.abc import Mapping
from importlib.util import find_spec
from typing import Any


class MjError(Exception):
    """An expected failure. The message is a sentence or two that give cause and remedy.

    `result` is what the command achieved all the same; `--json` prints it beside the message.
    """

    exit_code = 1

    def __init__(self, message: str, result: Mapping[str, Any] | None = None) -> None:
        super().__init__(message)
        self.result = dict(result or {})


class UsageError(MjError):
    """The command line asks for something that makes no sense."""

    exit_code = 2


class BadValue(ValueError):
    """A fault in outside input, in words for the user. Whoever catches it adds the place."""


def need_extra(extra: str, user: str, *modules: str) -> None:
    """Refuse at once if the `modules` of one of mjforge's extras are not installed."""
    if not all(map(find_spec, modules)):
        raise MjError(f"{user} needs the {extra} extra: pip install 'mjforge[{extra}]'.")

"""The two ways in which a log yields no game."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from enum import StrEnum

from mj_common.errors import BadValue


class SkipReason(StrEnum):
    """Why a sound log is of no use. Manifests count games under these names."""

    THREE_PLAYERS = "three players"
    FOUR_PLAYERS = "four players"
    PARLOUR = "parlour rules"
    ONE_HAND = "one-hand rules"
    CUSTOM = "custom rules"
    MAHJONG_SOUL = "Mahjong Soul rules"  # only in the manifests of version 1
    OTHER_RULES = "other rules"
    HIDDEN_HANDS = "hidden hands"
    UNFINISHED = "unfinished"


class Skipped(Exception):
    """The log is sound, but not a whole game of the sort that was asked for."""

    def __init__(self, reason: str, detail: str = "") -> None:
        super().__init__(reason, detail)
        self.reason = str(reason)
        self.detail = detail

    def __str__(self) -> str:
        return f"{self.reason}: {self.detail}" if self.detail else self.reason


class Unreadable(ValueError):
    """The log breaks its format. The message names the place."""

    def __init__(self, message: str, round: int | None = None) -> None:
        super().__init__(message)
        self.round = round


MALFORMED = (ArithmeticError, AttributeError, LookupError, RecursionError, TypeError, ValueError)
"""What taking a log's values on trust raises when one is missing or of the wrong sort,
or is nested too deeply to be printed."""


def shown(value: object) -> str:
    """A value from a log, as JSON spells it. Text is quoted as in every other message."""
    return f"{value!r:.40}" if isinstance(value, str) else f"{json.dumps(value):.40}"


def unreadable(error: Exception, place: str, round: int | None = None) -> Unreadable:
    """`error`, one of MALFORMED, as a sentence about a place in the log."""
    if isinstance(error, Unreadable):
        return error
    if isinstance(error, BadValue):
        fault = str(error)
    elif isinstance(error, KeyError) and isinstance(error.args[0], str):
        fault = f"{error} is missing"
    else:  # Python's own words would be about our code, and not about the log
        fault = "a value is missing, or is not of the sort that belongs there"
    where = place if round is None else f"round {round}, {place}"
    return Unreadable(f"{where}: {fault:.200}", round)


@contextmanager
def reading(place: str, round: int | None = None) -> Iterator[None]:
    try:
        yield
    except MALFORMED as error:
        raise unreadable(error, place, round) from error

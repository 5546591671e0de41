"""Why a file yields no log."""

import enum
from dataclasses import dataclass


class Reason(enum.StrEnum):
    NOT_A_LOG = "not a log"
    EMPTY = "empty"
    DAMAGED = "damaged"
    UNREADABLE = "unreadable"
    UNSUPPORTED = "unsupported packing"
    TOO_LARGE = "too large"
    TOO_DEEP = "nested too deeply"
    NOT_DOWNLOADED = "not downloaded"
    """Rows of another tool's database that only list a game. They are no fault."""


@dataclass(frozen=True)
class Rejection:
    source: str
    reason: Reason
    detail: str
    count: int = 1

    def __str__(self) -> str:
        return f"{self.source}: {self.reason}: {self.detail}"


class Refused(Exception):
    """Stops the reading of `stream`, and of all inside it; by default, of the innermost one."""

    def __init__(self, reason: Reason, detail: str, stream: object = None) -> None:
        super().__init__(detail)
        self.reason, self.detail, self.stream = reason, detail, stream

"""How much to search. Needs no torch."""

import math
from dataclasses import dataclass

from mj_common.errors import UsageError
from mj_common.language import msg

FOR_A_GAME, FOR_A_QUESTION = 80_000, 10_000
"""Playouts, by default. That is a number and not a time, so that an answer is always the same."""
USUAL_RATE = 4000
"""Playouts a second, on two cores."""
MOST_PLAYOUTS, MOST_SECONDS = 20_000_000, 3600


@dataclass(frozen=True)
class Effort:
    seconds: float | None = None
    playouts: int | None = None

    def __post_init__(self) -> None:
        if self.seconds is not None and self.playouts is not None:
            raise UsageError(msg("Give --seconds or --playouts, and not both."))
        if not (math.isfinite(self.seconds or 0) and 0 <= (self.seconds or 0) <= MOST_SECONDS):
            raise UsageError(_range("--seconds", MOST_SECONDS))
        if not 0 <= (self.playouts or 0) <= MOST_PLAYOUTS:
            raise UsageError(_range("--playouts", MOST_PLAYOUTS))

    def size(self, usual: int) -> int:
        """In playouts, with a time taken at the usual rate."""
        if self.seconds is not None:
            return round(self.seconds * USUAL_RATE)
        return usual if self.playouts is None else self.playouts


def _range(flag: str, most: int) -> str:
    return msg("{flag} must be from 0 to {most}.", flag=flag, most=f"{most:,}")

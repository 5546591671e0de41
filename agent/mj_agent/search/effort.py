"""How much to search. Needs no torch."""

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
        for name, most in ("seconds", MOST_SECONDS), ("playouts", MOST_PLAYOUTS):
            if not 0 <= (getattr(self, name) or 0) <= most:
                slots = {"flag": f"--{name}", "most": f"{most:,}"}
                raise UsageError(msg("{flag} must be from 0 to {most}.", **slots))

    def size(self, usual: int) -> int:
        """In playouts, with a time taken at the usual rate."""
        if self.seconds is not None:
            return round(self.seconds * USUAL_RATE)
        return usual if self.playouts is None else self.playouts

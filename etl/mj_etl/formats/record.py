"""What every reader gathers while it goes through a log."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from mj_engine.events import SEATS, Ending, EventType, event, indicator_event
from mj_engine.results import UNSTATED, YAKU_COUNT, unstated_results

_UNSTATED_YAKU = np.full(YAKU_COUNT, UNSTATED, np.int8).tobytes()


@dataclass(slots=True)
class Claim:
    """What a log states about one result; the fields are RESULT's."""

    changes: Sequence[int] = (UNSTATED,) * SEATS
    points: int = UNSTATED
    fu: int = UNSTATED
    han: int = UNSTATED
    yaku: bytes | bytearray = _UNSTATED_YAKU
    liable: int = UNSTATED
    tenpai: Sequence[int] = (UNSTATED,) * SEATS


@dataclass
class Record:
    """Events, in the order that all formats share, and a claim for each result."""

    events: list[int] = field(default_factory=list)
    claims: list[Claim] = field(default_factory=list)
    round: int | None = None
    """The round being read, from 0."""
    _first_win: int | None = None
    _has_ura: bool = False

    def start_round(self, opening: Sequence[int]) -> None:
        self.round = 0 if self.round is None else self.round + 1
        self._first_win, self._has_ura = None, False
        self.events += opening

    def win(self, seat: int, source: int, ura: Sequence[int], claim: Claim) -> None:
        """Logs give the ura indicators with each winner in riichi; events, before the first."""
        if self._first_win is None:
            self._first_win = len(self.events)
        if ura and not self._has_ura:
            self._has_ura = True
            at = self._first_win
            self.events[at:at] = [indicator_event(tile, EventType.URA) for tile in ura]
        self.events.append(event(EventType.WIN, seat, value=source))
        self.claims.append(claim)

    def ryuukyoku(self, ending: Ending, claim: Claim) -> None:
        self.events.append(event(EventType.RYUUKYOKU, value=ending))
        self.claims.append(claim)

    def claimed_results(self) -> NDArray[np.void]:
        results = unstated_results(len(self.claims))
        if self.claims:
            for name in ("changes", "points", "fu", "han", "liable", "tenpai"):
                results[name] = [getattr(claim, name) for claim in self.claims]
            yaku = b"".join(claim.yaku for claim in self.claims)
            results["yaku"] = np.frombuffer(yaku, np.int8).reshape(-1, YAKU_COUNT)
        return results


def four(values: Sequence[int], what: str) -> Sequence[int]:
    if len(values) != SEATS:
        raise ValueError(f"{what} has {len(values)} values, not one for each of {SEATS} seats")
    return values

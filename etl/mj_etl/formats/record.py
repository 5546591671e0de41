"""What every reader gathers while it goes through a log."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from mj_engine.hand.yaku_list import YAKU_COUNT
from mj_engine.rules.events import SEATS
from mj_engine.rules.game import Game
from mj_engine.rules.results import UNSTATED, unstated_results

T = TypeVar("T")

MAX_ROUNDS = 200
"""A long game has about 25."""

_UNSTATED_YAKU = np.full(YAKU_COUNT, UNSTATED, np.int8).tobytes()


class ParsedLog(NamedTuple):
    game: Game
    mahjong_soul: bool = False
    """Whether the log says that it was played there."""
    says_it_is_over: bool = True
    """tenhou.net/6 without final scores does not, and may be an excerpt."""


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
class GameRecord:
    """Events, in the order that all formats share, and a claim for each result."""

    events: list[int] = field(default_factory=list)
    claims: list[Claim] = field(default_factory=list)
    round: int | None = None
    """The round being read, from 0."""
    _first_win: int | None = None
    _has_ura: bool = False

    def start_round(self, opening: Sequence[int]) -> None:
        self.round = 0 if self.round is None else self.round + 1
        if self.round >= MAX_ROUNDS:
            raise ValueError(f"a game may have {MAX_ROUNDS} rounds at most")
        self._first_win, self._has_ura = None, False
        self.events += opening

    def win(self, win: int, ura: Sequence[int], claim: Claim) -> None:
        """Logs give the ura indicators with each winner in riichi; events, before the first."""
        if self._first_win is None:
            self._first_win = len(self.events)
        if ura and not self._has_ura:
            self._has_ura = True
            self.events[self._first_win : self._first_win] = ura
        self.events.append(win)
        self.claims.append(claim)

    def ryuukyoku(self, ryuukyoku: int, claim: Claim) -> None:
        self.events.append(ryuukyoku)
        self.claims.append(claim)

    def claimed_results(self) -> NDArray[np.void]:
        results = unstated_results(len(self.claims))
        if self.claims:
            for name in ("changes", "points", "fu", "han", "liable", "tenpai"):
                results[name] = [getattr(claim, name) for claim in self.claims]
            yaku = b"".join(claim.yaku for claim in self.claims)
            results["yaku"] = np.frombuffer(yaku, np.int8).reshape(-1, YAKU_COUNT)
        return results


def four(values: Sequence[T], what: str) -> Sequence[T]:
    if len(values) != SEATS:
        raise ValueError(f"{what} has {len(values)} values, not one for each of {SEATS} seats")
    return values


def whole_number(value: object, bits: int = 32) -> int:
    """A number from a log that a signed field of a result can hold."""
    if type(value) is not int or value.bit_length() >= bits:
        raise ValueError(f"{value!r:.40} is not a whole number that can stand here")
    return value


def four_amounts(values: Sequence[object], what: str) -> list[int]:
    return [whole_number(value) for value in four(values, what)]


def player_name(value: object) -> str:
    """A name from JSON, which can spell halves of characters that no file can hold."""
    return "" if value is None else str(value).encode(errors="replace").decode()

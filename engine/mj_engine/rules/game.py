"""A game as a log states it: a header, events, and the results that it claims."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from mj_engine.hand.tiles import WIND_NAMES
from mj_engine.rules.events import SEATS
from mj_engine.rules.results import unstated_results

STARTING_SCORE = 25_000
TARGET_SCORE = 30_000
RIICHI_STICK = 1000
MAX_SCORE = 1_000_000
MAX_COUNTERS = 1000  # honba or sticks
_UMA = (20, 10, -10, -20)

Room = Literal["general", "upper", "special", "phoenix"]


@dataclass(frozen=True)
class Rules:
    """What differs between Tenhou's four-player games. The defaults are today's hanchan."""

    red_fives: bool = True
    open_tanyao: bool = True
    hanchan: bool = True
    """False for an east-only game."""
    tenpai_stop: bool | None = None
    """Whether a leading last dealer's tenpai ends the game, as a win does. Early games played on.
    None accepts either from a log, and plays today's rule."""
    short_extension: bool | None = None
    """Whether a game in which nobody has 30,000 stops after one more wind. Early games played on.
    None is as above."""


@dataclass(frozen=True)
class PlayerInfo:
    name: str = ""
    dan: int | None = None
    """As Tenhou counts: 0 novice, 1-9 the kyu, 10-19 first to tenth dan, 20 Tenhoui."""
    rating: float | None = None


@dataclass(frozen=True, eq=False)
class Game:
    events: NDArray[np.void]
    """An array of EVENT."""
    rules: Rules = Rules()
    claims: NDArray[np.void] = field(default_factory=lambda: unstated_results(0))
    """A RESULT for each WIN and RYUUKYOKU, as far as the log states it; or none at all."""
    final_scores: tuple[int, ...] | None = None
    """If the log states them: leftover sticks included, uma not."""
    players: tuple[PlayerInfo, ...] = (PlayerInfo(),) * SEATS
    game_id: str | None = None
    date: datetime | None = None
    """The hour at which it began, in Japan's time."""
    room: Room | None = None
    lobby: int | None = None


def round_name(number: int) -> str:
    """`"East 1"` for 0, `"South 1"` for 4."""
    wind, deal = divmod(number, SEATS)
    return f"{WIND_NAMES[wind % len(WIND_NAMES)]} {deal + 1}"


def placement_points(scores: Sequence[int], ranks: Sequence[int]) -> list[float]:
    """Each seat's points with uma and oka, from final scores and ranks (1 is first)."""
    points = [
        (score - TARGET_SCORE) / 1000 + _UMA[rank - 1]
        for score, rank in zip(scores, ranks, strict=True)
    ]
    points[list(ranks).index(1)] -= sum(points)
    return [round(value, 1) for value in points]

"""A game as a log states it: a header, events, and the results that it claims."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime

import numpy as np
from numpy.typing import NDArray

from mj_common.tenhou_id import Room
from mj_engine.hand.tiles import WIND_NAMES
from mj_engine.rules.events import SEATS
from mj_engine.rules.results import unstated_results
from mj_engine.rules.ruleset import Rules

RIICHI_STICK = 1000
HONBA_SHARE = 100  # for each of a winner's opponents
MAX_COUNTERS = 1000  # honba or sticks
PLACES = {4: ("self", "right", "across", "left"), 3: ("self", "right", "left")}
"""The seats as one of them sees them, in the order of play; by the number of players."""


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
    """Only a game that was played on Tenhou has one."""
    lobby: int | None = None
    final_points: tuple[float, ...] | None = None
    """With uma and oka, as the log states them. Empty if nothing says what its uma was, and None
    if they follow from `rules`."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "players", self.players[: self.rules.players])

    def points(self, scores: Sequence[int], ranks: Sequence[int]) -> Sequence[float]:
        """The final points of the game that ended so; empty if they are not known."""
        stated = self.final_points
        return placement_points(scores, ranks, self.rules) if stated is None else stated


def round_name(number: int) -> str:
    """`"East 1"` for 0, `"South 1"` for 4."""
    wind, deal = divmod(number, SEATS)
    return f"{WIND_NAMES[wind % len(WIND_NAMES)]} {deal + 1}"


def placement_points(scores: Sequence[int], ranks: Sequence[int], rules: Rules) -> list[float]:
    """Each seat's points with uma and oka, from final scores and ranks (1 is first)."""
    par = rules.target_score if rules.oka else rules.starting_score
    points = [
        (score - par) / 1000 + rules.uma[rank - 1]
        for score, rank in zip(scores, ranks, strict=True)
    ]
    points[list(ranks).index(1)] -= sum(points)
    return [round(value, 1) for value in points]

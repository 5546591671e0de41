"""A replayed game taken apart into rounds, as the writers need it."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from mj_engine.rules.events import CONNECTIONS, HAND_SIZE, Ending, EventType
from mj_engine.rules.game import Game

Event = tuple[int, int, int, int, int]
"""Type, seat, tile, flags and value."""

_FIRST_SCORE = 3


@dataclass(frozen=True)
class Round:
    before: list[Event]
    """Who left or returned since the last round's play."""
    number: int
    dealer: int
    honba: int
    sticks: int
    scores: list[int]
    hands: list[list[int]]
    indicator: int
    play: list[Event]
    """From the first draw up to the results."""
    ura: list[int]
    results: NDArray[np.void]
    """None at all if the game stops in this round."""

    def is_accepted(self, riichi: Event) -> bool:
        """Whether a discard that declares riichi escapes ron, so that the stick is paid."""
        if riichi != next(move for move in reversed(self.play) if move[0] not in CONNECTIONS):
            return True
        endings = self.results["ending"]
        return len(endings) > 0 and endings[0] not in (Ending.RON, Ending.TRIPLE_RON)


def rounds_of(game: Game, results: NDArray[np.void]) -> Iterator[Round]:
    events: list[Event] = game.events.tolist()
    types, first_deal = game.events["type"], _FIRST_SCORE + game.rules.players
    indicator = first_deal + game.rules.players * HAND_SIZE
    starts = np.flatnonzero(types == EventType.ROUND).tolist()
    is_result = np.isin(types, (EventType.URA, EventType.WIN, EventType.RYUUKYOKU))
    after_play = events[: starts[0]] if starts else []
    for index, (start, end) in enumerate(pairwise([*starts, len(events)])):
        before = [event for event in after_play if event[0] in CONNECTIONS]
        ending = is_result[start:end]
        play_end = start + int(ending.argmax()) if ending.any() else end
        opening, after_play = events[start : start + indicator + 1], events[play_end:end]
        hands: list[list[int]] = [[] for _ in range(game.rules.players)]
        for _, seat, tile, _, _ in opening[first_deal:indicator]:
            hands[seat].append(tile)
        number, honba, sticks, *scores = (value for *_, value in opening[:first_deal])
        yield Round(
            before=before,
            number=number,
            dealer=opening[0][1],
            honba=honba,
            sticks=sticks,
            scores=scores,
            hands=hands,
            indicator=opening[indicator][2],
            play=events[start + indicator + 1 : play_end],
            ura=[tile for type, _, tile, _, _ in after_play if type == EventType.URA],
            results=results[results["round"] == index],
        )

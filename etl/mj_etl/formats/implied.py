"""What the JSON formats leave unsaid, or say in their own order, worked out from the play."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from mj_engine.events import SEATS, EventType
from mj_engine.game import TARGET_SCORE
from mj_engine.tiles import COPIES, FIRST_RED_FIVE, KIND_OF

_TYPE = 0xFF  # the part of an event's integer that holds its type
_LAST_ROUND_OF_HANCHAN = 7
_OPEN_KANS = (EventType.OPEN_KAN, EventType.ADDED_KAN)
_SHOW_A_NEW_TILE = (EventType.DEAL, EventType.DRAW, EventType.DORA, EventType.URA)


def with_indicators(moves: Sequence[int], indicators: Sequence[int]) -> list[int]:
    """A round's moves with the DORA events of its kans where Tenhou's XML has them.

    A closed kan's comes before its replacement draw. An open one's comes before the discard or,
    if another kan follows, before that kan's replacement. Any left over go last, for replay to
    object to.
    """
    if not indicators:
        return list(moves)
    events: list[int] = []
    turned = kans = due = 0
    for move in moves:
        type = move & _TYPE
        if type == EventType.CLOSED_KAN:
            due = kans = kans + 1
        elif type in _OPEN_KANS:
            due, kans = kans, kans + 1
        elif type in (EventType.DRAW, EventType.DISCARD):
            due = kans if type == EventType.DISCARD else due
            events += indicators[turned:due]
            turned = due
        events.append(move)
    return [*events, *indicators[turned:]]


def has_red_fives(events: NDArray[np.void], stated: bool | None) -> bool:
    """Unless the log says, there are red fives until a round shows four plain ones of a suit."""
    shown = np.isin(events["type"], _SHOW_A_NEW_TILE)
    tiles = events["tile"][shown]
    if (tiles >= FIRST_RED_FIVE).any():
        return True
    if stated is not None:
        return stated
    rounds = np.cumsum(events["type"] == EventType.ROUND)[shown]
    return all(
        np.bincount(rounds[tiles == five], minlength=1).max() < COPIES
        for five in KIND_OF[FIRST_RED_FIVE:]
    )


def is_hanchan(events: NDArray[np.void], last_scores: Sequence[int]) -> bool:
    """For a log that does not say: whether anything but the end of an east-only game ended it."""
    numbers = events["value"][events["type"] == EventType.ROUND]
    if numbers[-1] >= _LAST_ROUND_OF_HANCHAN or min(last_scores) < 0:
        return True
    best = events["value"][events["type"] == EventType.SCORE].reshape(-1, SEATS).max(axis=1)
    deal_passed_in_south = (np.diff(numbers, prepend=0) > 0) & (numbers >= SEATS)
    return bool((best[deal_passed_in_south] >= TARGET_SCORE).any())

"""A seat's history: the events of the round so far, as that seat saw them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from mj_engine.compiling.jit import kernel
from mj_engine.features.layout import Layout
from mj_engine.hand.tiles import UNKNOWN
from mj_engine.rules.events import CALLS, CONNECTIONS, EVENT, MOVES, EventType, event

NO_EVENT = -1
"""The `type` of the padding that follows a history."""
_OF_A_SEAT = (EventType.ROUND, EventType.SCORE, EventType.DEAL, *MOVES)
_PADDING = event(NO_EVENT & 0xFF)


class Rounds:
    """The events of any number of rounds, end to end."""

    def __init__(self, events: NDArray[np.void], players: int) -> None:
        self._events, self._players = np.require(events, EVENT, ["C", "W"]), players
        self._starts = np.flatnonzero(events["type"] == EventType.ROUND.value)

    def histories(
        self,
        stops: NDArray[np.integer],
        seats: NDArray[np.integer],
        features: NDArray[np.uint8],
        layout: Layout,
    ) -> NDArray[np.void]:
        """`(rows, longest)` EVENTs: for each row, those of its round before `events[stop]`.

        Seats count from the viewer. The others' deals are left out, and their draws are UNKNOWN.
        """
        # A log names an open kan's indicator before anybody sees it. The row knows how many are up.
        shown = layout.unpack(features, "dora").sum(axis=1)
        starts = self._starts[self._starts.searchsorted(stops) - 1]
        rows = np.array([starts, stops, seats, shown], np.int64)
        seen = np.full((len(stops), (stops - starts).max(initial=0)), _PADDING, "<i8").view(EVENT)
        return seen[:, : _see(self._events, rows, self._players, seen)]


@kernel
def _see(events: Any, rows: Any, players: int, seen: Any) -> int:
    longest = 0
    for row in range(len(seen)):
        viewer, indicators, length = rows[2, row], rows[3, row], 0
        for at in range(rows[0, row], rows[1, row]):
            type, is_own = events[at].type, events[at].seat == viewer
            indicators -= 1 if type == EventType.DORA else 0
            is_hidden = type == EventType.URA or (type == EventType.DORA and indicators < 0)
            if is_hidden or type in CONNECTIONS or (type == EventType.DEAL and not is_own):
                continue
            seen[row, length] = events[at]
            copy, length = seen[row, length], length + 1
            if type in _OF_A_SEAT:
                copy.seat = (copy.seat - viewer) % players
            if type in CALLS:
                copy.value = (copy.value - viewer) % players
            if type == EventType.DRAW and not is_own:
                copy.tile = UNKNOWN
        longest = max(longest, length)
    return longest

"""A seat's history: the events of the round so far, as that seat saw them.

In a packed row it is a strip in which each kind holds its own number, and then two bytes for each
event. A symmetry moves that strip like any other, which so tells what became of the events' kinds.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from mj_engine.compiling.jit import Record, inner, kernel
from mj_engine.features.layout import HISTORY_LENGTH, Layout
from mj_engine.hand.hand import is_red, kind_of
from mj_engine.hand.tiles import KINDS, UNKNOWN
from mj_engine.rules.events import CALLS, CONNECTIONS, EVENT, MOVES, USES_RED, EventType, event

NO_EVENT = -1
"""The `type` of the padding that follows a history."""
FLAGS_UNIT, SEAT_UNIT = 32, 64
"""An event is packed as `type + FLAGS_UNIT * flags` and `kind + SEAT_UNIT * seat`."""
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


def pack_history(seen: NDArray[np.void]) -> NDArray[np.uint8]:
    """From `Rounds.histories`: the dora that are up, then the latest moves that fit, then zeros.

    It keeps nothing in which sites differ: the order of a deal, or when an indicator is named.
    """
    packed = np.zeros((len(seen), KINDS + 2 * HISTORY_LENGTH), np.uint8)
    packed[:, :KINDS] = np.arange(KINDS)
    _pack(np.ascontiguousarray(seen.view("<i8")).view(EVENT), packed)
    return packed


@kernel
def _pack(seen: Any, packed: Any) -> None:
    for row in range(len(seen)):
        length, moves = 0, 0
        for at in range(seen.shape[1]):
            moves += 1 if _is_told(seen[row, at]) else 0
            if seen[row, at].type == EventType.DORA and length < HISTORY_LENGTH:
                _write(seen[row, at], seen[row, at].value, packed, row, length)
                length += 1
        for at in range(seen.shape[1]):
            if _is_told(seen[row, at]):
                if length + moves <= HISTORY_LENGTH:
                    _write(seen[row, at], kind_of(seen[row, at].tile), packed, row, length)
                    length += 1
                moves -= 1


@inner
def _is_told(event: Record) -> bool:
    """Another seat's draw says nothing that its next move does not."""
    return event.type in MOVES and event.tile != UNKNOWN


@inner
def _write(event: Record, kind: int, packed: Any, row: int, place: int) -> None:
    flags = event.flags | (USES_RED if is_red(event.tile) else 0)
    packed[row, KINDS + 2 * place] = event.type + FLAGS_UNIT * flags
    packed[row, KINDS + 2 * place + 1] = kind + SEAT_UNIT * event.seat

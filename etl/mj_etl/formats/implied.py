"""What the JSON formats leave unsaid, or say in their own order, worked out from the play."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from mj_engine.rules.events import CALLS, DECLARES_RIICHI, KANS, MELDS, MOVES, TSUMOGIRI, EventType
from mj_engine.rules.melds import tiles_from_hand

_TYPE = 0xFF  # the part of an event's integer that holds its type
_LONGEST_ROUND = 400  # events, with room to spare
_OPEN_KANS = (EventType.OPEN_KAN, EventType.ADDED_KAN)
_IS_MOVE, _IS_CALL = (np.isin(range(len(EventType)), types) for types in (MOVES, CALLS))


def with_indicators(moves: Sequence[int], indicators: Sequence[int]) -> list[int]:
    """A round's moves with the DORA events of its kans where Tenhou's XML has them.

    A closed kan's comes before its replacement draw. An open one's comes before the discard or,
    if a kan or a kita follows, before its replacement. Any left over go last, for replay to judge.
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
        elif type == EventType.KITA:
            due = kans
        elif type in (EventType.DRAW, EventType.DISCARD):
            due = kans if type == EventType.DISCARD else due
            events += indicators[turned:due]
            turned = due
        events.append(move)
    return [*events, *indicators[turned:]]


def with_indicators_at_once(events: NDArray[np.void]) -> NDArray[np.void]:
    """With each kan's DORA moved up to just after the kan."""
    types, places = events["type"], np.arange(len(events), dtype=float)
    kans: list[int] = []
    for at in np.flatnonzero(np.isin(types, (EventType.ROUND, EventType.DORA, *KANS))).tolist():
        if types[at] == EventType.ROUND:
            kans.clear()
        elif types[at] != EventType.DORA:
            kans.append(at)
        elif kans:
            places[at] = kans.pop(0) + 0.5
    return events[places.argsort()]


def forget_first_tsumogiri(events: NDArray[np.void]) -> None:
    """Where the dealer is dealt 14 tiles, none of them is the one just drawn."""
    types = events["type"].copy()
    moves = (_IS_MOVE.take(types) | (types == EventType.ROUND.value)).nonzero()[0]
    events["flags"][moves[2:][types[moves[:-2]] == EventType.ROUND.value]] &= ~TSUMOGIRI


def correct_tsumogiri(events: NDArray[np.void]) -> None:
    """Flag a discard that can only be the drawn tile, and none that follows a call.

    Some bots call no discard tsumogiri, and some leave the flag as it was at the last draw.
    """
    types, flags = events["type"].copy(), events["flags"]
    moves = _IS_MOVE.take(types).nonzero()[0]
    before, after, tiles = types[moves[:-1]], types[moves[1:]], events["tile"][moves]
    flags[moves[1:][_IS_CALL.take(before)]] &= ~TSUMOGIRI
    is_turn = (before == EventType.DRAW.value) & (after == EventType.DISCARD.value)
    like_the_draw = moves[1:][is_turn & (tiles[:-1] == tiles[1:])]
    starts = (types == EventType.ROUND.value).nonzero()[0]
    for at in like_the_draw[flags[like_the_draw] & TSUMOGIRI == 0].tolist():
        _, seat, tile, _, _ = events[at].item()
        start = max([at - _LONGEST_ROUND, 0, *starts[starts < at][-1:]])
        if _must_be_drawn(events[start:at], seat, tile):
            flags[at] |= TSUMOGIRI


def _must_be_drawn(round_so_far: NDArray[np.void], seat: int, discard: int) -> bool:
    held = 0
    for type, _, tile, flags, _ in round_so_far[round_so_far["seat"] == seat].tolist():
        if flags & DECLARES_RIICHI:
            return True
        if type in (EventType.DEAL, EventType.DRAW):
            held += 1 if tile == discard else 0
        elif type in (EventType.DISCARD, EventType.ADDED_KAN, EventType.KITA):
            held -= 1 if tile == discard else 0
        elif type in MELDS:
            held -= tiles_from_hand(type, tile, flags).count(discard)
    return held == 1

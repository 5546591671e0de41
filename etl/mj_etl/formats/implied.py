"""What the JSON formats leave unsaid, or say in their own order, worked out from the play."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from mj_engine.events import DECLARES_RIICHI, SEATS, TSUMOGIRI, EventType
from mj_engine.game import TARGET_SCORE
from mj_engine.tiles import COPIES, FIRST_RED_FIVE, KIND_OF
from mj_etl.formats.melds import tiles_from_hand

_TYPE = 0xFF  # the part of an event's integer that holds its type
_LAST_ROUND_OF_HANCHAN = 7
_LONGEST_ROUND = 400  # events, with room to spare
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


def mark_forced_tsumogiri(events: NDArray[np.void]) -> None:
    """Flag a discard that can only be the drawn tile, though the log says it came from the hand.

    Exports from Mahjong Soul, which deals the dealer 14 tiles, say so of the first discard, and
    some bots say so of every one.
    """
    is_unflagged = (events["type"] == EventType.DISCARD) & (events["flags"] & TSUMOGIRI == 0)
    follows_its_like = np.zeros(len(events), bool)
    moves = np.flatnonzero(np.isin(events["type"], (EventType.DRAW, EventType.DISCARD)))
    before, after = events[moves[:-1]], events[moves[1:]]
    follows_its_like[moves[1:]] = (before["type"] == EventType.DRAW) & (
        before["tile"] == after["tile"]
    )
    starts = np.flatnonzero(events["type"] == EventType.ROUND)
    for at in np.flatnonzero(is_unflagged & follows_its_like).tolist():
        _, seat, tile, _, _ = events[at].item()
        start = max([at - _LONGEST_ROUND, 0, *starts[starts < at][-1:]])
        if _must_be_drawn(events[start:at], seat, tile):
            events["flags"][at] |= TSUMOGIRI


def _must_be_drawn(round_so_far: NDArray[np.void], seat: int, discard: int) -> bool:
    held = 0
    for type, _, tile, flags, _ in round_so_far[round_so_far["seat"] == seat].tolist():
        if flags & DECLARES_RIICHI:
            return True
        if type in (EventType.DEAL, EventType.DRAW):
            held += tile == discard
        elif type in (EventType.DISCARD, EventType.ADDED_KAN):
            held -= tile == discard
        elif EventType.CHI_LOW <= type <= EventType.CLOSED_KAN:
            held -= tiles_from_hand(type, tile, flags).count(discard)
    return held == 1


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

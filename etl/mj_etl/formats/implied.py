"""What the JSON formats leave unsaid, or say in their own order, worked out from the play."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from mj_engine.hand.tiles import COPIES, FIRST_RED_FIVE, KIND_OF
from mj_engine.rules.events import DECLARES_RIICHI, MELDS, SEATS, TSUMOGIRI, EventType
from mj_engine.rules.game import RIICHI_STICK, TARGET_SCORE
from mj_engine.rules.melds import tiles_from_hand
from mj_engine.rules.results import UNSTATED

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
    types, tiles, flags = events["type"].copy(), events["tile"], events["flags"]
    moves = ((types == EventType.DRAW.value) | (types == EventType.DISCARD.value)).nonzero()[0]
    is_draw, tiles = types[moves] == EventType.DRAW.value, tiles[moves]
    like_the_draw = moves[1:][is_draw[:-1] & ~is_draw[1:] & (tiles[:-1] == tiles[1:])]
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
        elif type in (EventType.DISCARD, EventType.ADDED_KAN):
            held -= 1 if tile == discard else 0
        elif type in MELDS:
            held -= tiles_from_hand(type, tile, flags).count(discard)
    return held == 1


def has_red_fives(events: NDArray[np.void], stated: bool | None) -> bool:
    """Unless the log says, there are red fives until a round shows four plain ones of a suit."""
    if (events["tile"] >= FIRST_RED_FIVE).any():
        return True
    if stated is not None:
        return stated
    shown = np.isin(events["type"], _SHOW_A_NEW_TILE)
    tiles = events["tile"][shown]
    rounds = np.cumsum(events["type"] == EventType.ROUND)[shown]
    return all(
        np.bincount(rounds[tiles == five], minlength=1).max() < COPIES
        for five in KIND_OF[FIRST_RED_FIVE:]
    )


def last_scores(events: NDArray[np.void], claims: NDArray[np.void]) -> list[int]:
    """The scores after the last round, by what the log says was paid in it."""
    round = events[np.flatnonzero(events["type"] == EventType.ROUND)[-1] :]
    types = round["type"]
    scores = round["value"][types == EventType.SCORE].astype(np.int64)
    scores[round["seat"][round["flags"] & DECLARES_RIICHI != 0]] -= RIICHI_STICK
    results = np.count_nonzero((types == EventType.WIN) | (types == EventType.RYUUKYOKU))
    changes = claims["changes"][len(claims) - results :]
    return (scores + np.where(changes == UNSTATED, 0, changes).sum(axis=0)).tolist()


def is_hanchan(events: NDArray[np.void], last_scores: Sequence[int]) -> bool:
    """For a whole game that does not say. Where it could be either, it is a hanchan."""
    numbers = events["value"][events["type"] == EventType.ROUND]
    if numbers[-1] > _LAST_ROUND_OF_HANCHAN or min(last_scores) < 0:
        return True
    if numbers[-1] == _LAST_ROUND_OF_HANCHAN and max(last_scores) >= TARGET_SCORE:
        return True
    best = events["value"][events["type"] == EventType.SCORE].reshape(-1, SEATS).max(axis=1)
    deal_passed_in_south = (np.diff(numbers, prepend=0) > 0) & (numbers >= SEATS)
    return bool((best[deal_passed_in_south] >= TARGET_SCORE).any())

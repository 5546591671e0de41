"""Putting a round's turns back in order.

tenhou.net/6 lists each seat's turns apart. A call names its tile and who supplied it, but that seat
may have discarded the same tile twice, and which one was called shows only when the rest of the
round fits or does not. So the order is found by a search.
"""

import re
from collections.abc import Sequence
from functools import cache
from itertools import zip_longest
from typing import Any, NamedTuple

from mj_common.errors import BadValue
from mj_engine.hand.tiles import EAST, FIRST_RED_FIVE, KINDS, NORTH, RANKS, SUITS, UNKNOWN
from mj_engine.rules.events import DECLARES_RIICHI, SEATS, TSUMOGIRI, EventType, event
from mj_etl.formats import melds
from mj_etl.formats.errors import shown

MAX_TURNS = 128
"""In a round. The wall allows 70 draws, and the hands 16 calls."""
MAX_DEAD_ENDS = 2_000
"""Of the search in one round."""

_TILES = {
    **{10 * (kind // RANKS + 1) + kind % RANKS + 1: kind for kind in range(EAST)},
    **{41 + kind - EAST: kind for kind in range(EAST, KINDS)},
    **{51 + suit: FIRST_RED_FIVE + suit for suit in range(SUITS)},
}
_THE_DRAWN_TILE = 60
_KITA = "f44"
_NO_DISCARD = 0  # follows an open kan
_MELD = re.compile(r"((?:\d\d){0,3})([cpmka])(\d\d)((?:\d\d){0,3})", re.ASCII)
_CALLS = {"c": "chi", "p": "pon", "m": "daiminkan"}
_LEFT, _OPPOSITE, _RIGHT = 3, 2, 1


class Turn(NamedTuple):
    events: tuple[int, ...]
    called: tuple[int, int] | None
    """The seat and tile of the discard that it begins by calling; None for a draw."""
    discarded: int | None
    """None if it ends in a kan or a kita, or the round ends during it."""
    is_chi: bool
    declares_riichi: bool = False


def tile_of(code: Any) -> int:
    if code not in _TILES:
        raise BadValue(f"{shown(code)} is not a tile")
    return _TILES[code]


def turns_of(
    seat: int, takes: Sequence[Any], discards: Sequence[Any], players: int, is_hidden: bool
) -> list[Turn]:
    """The draws of a hand that `is_hidden` are fillers, but for those that it discards at once."""
    if not 0 <= len(takes) - len(discards) <= 1:
        raise BadValue(f"seat {seat} takes {len(takes)} tiles and gives up {len(discards)}")
    return [_turn(seat, *each, players, is_hidden) for each in zip_longest(takes, discards)]


def _turn(seat: int, take: Any, discard: Any, players: int, is_hidden: bool) -> Turn:
    if isinstance(take, str):
        first, called = _call(seat, take, players)
    else:
        first, called = event(EventType.DRAW, seat, UNKNOWN if is_hidden else tile_of(take)), None
    is_chi = isinstance(take, str) and "c" in take
    if discard in (None, _NO_DISCARD):
        return Turn((first,), called, None, is_chi)
    flags = 0
    if isinstance(discard, str):
        if not discard.startswith("r"):
            return Turn((first, _own_kan(seat, discard)), called, None, is_chi)
        discard, flags = int(discard[1:]), DECLARES_RIICHI
    if discard == _THE_DRAWN_TILE and not called:
        tile, flags = tile_of(take), flags | TSUMOGIRI
    else:
        tile = tile_of(discard)
    second = event(EventType.DISCARD, seat, tile, flags)
    return Turn((first, second), called, tile, is_chi, bool(flags & DECLARES_RIICHI))


def _meld(text: str, letters: str) -> tuple[str, int, list[int], int]:
    """A meld's letter, the tile after it, its other tiles, and how many of those come before."""
    if not (match := _MELD.fullmatch(text)) or match[2] not in letters:
        raise BadValue(f"{text!r} is not a meld that can stand here")
    before, letter, marked, after = match.groups()
    others = [tile_of(int(code)) for code in re.findall("..", before + after)]
    return letter, tile_of(int(marked)), others, len(before) // 2


def _call(seat: int, text: str, players: int) -> tuple[int, tuple[int, int]]:
    letter, tile, from_hand, place = _meld(text, "cpm")
    side = (
        _LEFT if place == 0 or letter == "c" else _RIGHT if place == len(from_hand) else _OPPOSITE
    )
    source = (seat + side) % SEATS
    if source >= players:  # not every exporter counts the empty seat
        source = 0 if side == _RIGHT else players - 1
    return melds.call_event(_CALLS[letter], seat, tile, from_hand, source), (source, tile)


def _own_kan(seat: int, text: str) -> int:
    if text == _KITA:
        return event(EventType.KITA, seat, NORTH)
    letter, tile, others, _ = _meld(text, "ka")
    if letter == "k":
        return melds.added_kan_event(seat, tile, others)
    return melds.closed_kan_event(seat, [tile, *others])


def in_order(turns: Sequence[Sequence[Turn]], dealer: int, last: int | None) -> list[int]:
    """The moves of a round in which `last`, if known, had the last turn.

    Where several orders fit, each call takes the earliest discard that it can.
    """
    total = sum(map(len, turns))
    if total > MAX_TURNS:
        raise BadValue(f"no round has {total} turns")

    @cache
    def moves_after(taken: tuple[int, ...], seat: int, discard: int | None) -> list[int] | None:
        """None at a dead end. `taken` counts each seat's turns so far, and `seat` had the last."""
        if sum(taken) == total:
            return [] if last in (None, seat) else None
        if moves_after.cache_info().currsize > MAX_DEAD_ENDS:
            raise BadValue(f"no order of the turns was found in {MAX_DEAD_ENDS:,} tries")
        waiting = {other: turns[other][n] for other, n in enumerate(taken) if n < len(turns[other])}
        followers = [other for other, turn in waiting.items() if turn.called == (seat, discard)]
        followers.sort(key=lambda other: waiting[other].is_chi)
        drawer = seat if discard is None else (seat + 1) % len(turns)
        if drawer in waiting and not waiting[drawer].called:
            followers.append(drawer)
        for other in followers:
            now_taken = (*taken[:other], taken[other] + 1, *taken[other + 1 :])
            if (rest := moves_after(now_taken, other, waiting[other].discarded)) is not None:
                return [*waiting[other].events, *rest]
        return None

    moves = moves_after((0,) * len(turns), dealer, None)
    if moves is None:
        raise BadValue("the seats' draws, calls and discards fit together in no order")
    return moves

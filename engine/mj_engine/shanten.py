"""Shanten (0 is tenpai, -1 complete) and acceptance: the kinds whose draw would lower it.

No hand waits on a fifth copy of its own concealed tiles. Copies in melds do not void a wait.
"""

from typing import NamedTuple

import numpy as np

from mj_engine.bits import members, size
from mj_engine.hand import Hand
from mj_engine.jit import frozen, inner
from mj_engine.suit_tables import KEY_STEP, LOW_BITS, MAX_SETS, suit_tables
from mj_engine.tiles import ALL_KINDS, HONOURS, MAN, ORPHANS, PIN, SOU, SUITS

OUT_OF_REACH = 13  # the shanten of a form that a meld rules out

_high_starts = frozen(lambda: suit_tables().high_starts)
_low_places = frozen(lambda: suit_tables().low_places)
_families = frozen(lambda: suit_tables().families)
_merged = frozen(lambda: suit_tables().merged)
_shanten = frozen(lambda: suit_tables().shanten)


class Outlook(NamedTuple):
    """A hand between turns."""

    shanten: int
    accepted: int  # a kind set
    regular_shanten: int  # as four sets and a pair
    regular_accepted: int


@inner
def _family(suit: int, key: int) -> int:
    # Unsigned indices spare numba's test for negative ones in the engine's hottest line.
    start = _high_starts()[suit, np.uint32(key >> LOW_BITS)]
    return _families()[np.uint32(start + _low_places()[np.uint32(key & (1 << LOW_BITS) - 1)])]


@inner
def regular_shanten(hand: Hand) -> int:
    merged = _merged()
    rest = merged[_family(0, hand.keys[0]), _family(1, hand.keys[1])]
    rest = merged[rest, _family(2, hand.keys[2])]
    return _shanten()[MAX_SETS - hand.melds, rest, _family(SUITS, hand.keys[SUITS])] + 0


@inner
def pairs_shanten(hand: Hand) -> int:
    if hand.melds:
        return OUT_OF_REACH
    return 6 - size(hand.paired) + max(0, 7 - size(hand.held))


@inner
def orphans_shanten(hand: Hand) -> int:
    if hand.melds:
        return OUT_OF_REACH
    return 13 - size(hand.held & ORPHANS) - (hand.paired & ORPHANS != 0)


@inner
def shanten(hand: Hand) -> int:
    """With a tile to discard, that is the shanten after the best discard, or -1."""
    return min(regular_shanten(hand), pairs_shanten(hand), orphans_shanten(hand))


@inner
def _suit_accepts(hand: Hand, suit: int, kinds: int, rest: int, now: int) -> int:
    shanten_by_family, key = _shanten()[MAX_SETS - hand.melds, rest], hand.keys[suit]
    accepted = 0
    # A loop over a range is compiled to vector gathers, which take several times as long.
    for kind in members(kinds & ~hand.quads):
        family = _family(suit, key + KEY_STEP[np.uint64(kind)])
        accepted |= (shanten_by_family[family] < now) << kind
    return accepted


@inner
def _regular_outlook(hand: Hand) -> tuple[int, int]:
    man, pin = _family(0, hand.keys[0]), _family(1, hand.keys[1])
    sou, honours = _family(2, hand.keys[2]), _family(SUITS, hand.keys[SUITS])
    merged = _merged()
    front, back = merged[man, pin], merged[sou, honours]
    now = _shanten()[MAX_SETS - hand.melds, merged[front, sou], honours] + 0
    return now, (
        _suit_accepts(hand, 0, MAN, merged[pin, back], now)
        | _suit_accepts(hand, 1, PIN, merged[man, back], now)
        | _suit_accepts(hand, 2, SOU, merged[front, honours], now)
        | _suit_accepts(hand, SUITS, HONOURS, merged[front, sou], now)
    )


@inner
def outlook(hand: Hand) -> Outlook:
    regular, regular_accepted = _regular_outlook(hand)
    pairs, orphans = pairs_shanten(hand), orphans_shanten(hand)
    best = min(regular, pairs, orphans)
    accepted = regular_accepted if regular == best else 0
    if pairs == best:
        accepted |= (hand.held if size(hand.held) >= 7 else ALL_KINDS) & ~hand.paired
    if orphans == best:
        accepted |= ORPHANS & ~hand.held if hand.paired & ORPHANS else ORPHANS
    return Outlook(best, accepted, regular, regular_accepted)


@inner
def waits(hand: Hand) -> int:
    """The kinds that complete the hand, with or without a yaku."""
    return outlook(hand).accepted if shanten(hand) == 0 else 0

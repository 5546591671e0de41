"""Shanten (0 is tenpai, -1 complete) and acceptance: the kinds whose draw would lower it.

No hand waits on a fifth copy of its own concealed tiles. Copies in melds do not void a wait.
"""

from typing import Any, NamedTuple

import numpy as np

from mj_engine.compiling.bits import size
from mj_engine.compiling.jit import as_int, inlined, inner, shared
from mj_engine.hand.hand import Hand
from mj_engine.hand.suit_tables import LOW_BITS, MAX_SETS, suit_tables
from mj_engine.hand.tiles import ALL_KINDS, MAN, ORPHANS, RANKS, SUITS

OUT_OF_REACH = 13  # the shanten of a form that a meld rules out

_tables = shared(suit_tables)


class Efficiency(NamedTuple):
    """The tile efficiency of a hand between turns."""

    shanten: int
    accepted: int  # a kind set
    regular_shanten: int  # as four sets and a pair
    regular_accepted: int


@inner
def _pattern(hand: Hand, suit: int) -> Any:
    # Unsigned indices spare numba's test for negative ones in the engine's hottest lines.
    tables, key = _tables(), hand.keys[suit]
    start = tables.high_starts[suit, np.uint32(key >> LOW_BITS)]
    return np.uint32(start + tables.low_places[np.uint32(key & (1 << LOW_BITS) - 1)])


@inlined
def _families(hand: Hand) -> Any:
    families = _tables().families
    man, pin = families[_pattern(hand, 0)], families[_pattern(hand, 1)]
    return man, pin, families[_pattern(hand, 2)], families[_pattern(hand, SUITS)]


@inner
def _sets_needed(hand: Hand) -> Any:
    return np.uint32(MAX_SETS - hand.melds)


@inlined
def regular_shanten(hand: Hand) -> int:
    tables = _tables()
    man, pin, sou, honours = _families(hand)
    suited = tables.merged[tables.merged[man, pin], sou]
    return as_int(tables.shanten[_sets_needed(hand), suited, honours])


@inner
def pairs_shanten(hand: Hand) -> int:
    if hand.melds:
        return OUT_OF_REACH
    return 6 - size(hand.paired) + max(0, 7 - size(hand.held))


@inner
def orphans_shanten(hand: Hand) -> int:
    if hand.melds:
        return OUT_OF_REACH
    missing = 13 - size(hand.held & ORPHANS)
    return missing - 1 if hand.paired & ORPHANS else missing


@inner
def shanten(hand: Hand) -> int:
    """With a tile to discard, that is the shanten after the best discard, or -1."""
    return min(regular_shanten(hand), pairs_shanten(hand), orphans_shanten(hand))


@inlined
def _suit_kinds(hand: Hand, ranks_by_goal: Any, suit: int, family: int, rest: int) -> int:
    tables, words = _tables(), ranks_by_goal[_pattern(hand, suit)]
    goals = tables.best_goals[_sets_needed(hand), np.uint32(rest), np.uint32(family)]
    ranks = words[0] & tables.goal_bits[goals[0]] | words[1] & tables.goal_bits[goals[1]]
    ranks |= ranks >> 3 * RANKS
    return ((ranks | ranks >> RANKS | ranks >> 2 * RANKS) & MAN) << suit * RANKS


@inlined
def _of_best_goals(hand: Hand, ranks_by_goal: Any) -> int:
    """The kinds that a table lists for any of their suit's best goals."""
    merged = _tables().merged
    man, pin, sou, honours = _families(hand)
    front, back = merged[man, pin], merged[sou, honours]
    return (
        _suit_kinds(hand, ranks_by_goal, 0, man, merged[pin, back])
        | _suit_kinds(hand, ranks_by_goal, 1, pin, merged[man, back])
        | _suit_kinds(hand, ranks_by_goal, 2, sou, merged[front, honours])
        | _suit_kinds(hand, ranks_by_goal, SUITS, honours, merged[front, sou])
    )


@inlined
def spare_kinds(hand: Hand) -> int:
    """The discards that keep the shanten as four sets and a pair. A complete hand has none."""
    return _of_best_goals(hand, _tables().spares)


@inner
def efficiency(hand: Hand) -> Efficiency:
    regular, regular_accepted = regular_shanten(hand), _of_best_goals(hand, _tables().needs)
    pairs, orphans = pairs_shanten(hand), orphans_shanten(hand)
    best = min(regular, pairs, orphans)
    accepted = regular_accepted if regular == best else 0
    if pairs == best:
        accepted |= (hand.held if size(hand.held) >= 7 else ALL_KINDS) & ~hand.paired
    if orphans == best:
        accepted |= ORPHANS & ~hand.held if hand.paired & ORPHANS else ORPHANS
    return Efficiency(best, accepted, regular, regular_accepted)


@inner
def waits(hand: Hand) -> int:
    """The kinds that complete the hand, with or without a yaku."""
    return efficiency(hand).accepted if shanten(hand) == 0 else 0

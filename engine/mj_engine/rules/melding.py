"""What a meld does to a hand."""

import numpy as np

from mj_engine.compiling.bits import lowest, members, only_if
from mj_engine.compiling.jit import inner
from mj_engine.hand.hand import Hand, change_count, is_red, kind_of
from mj_engine.hand.tiles import KINDS
from mj_engine.rules.events import CHIS, EVENT_TYPES, EventType
from mj_engine.rules.melds import KINDS_FROM_HAND

_OWN_KINDS = np.zeros((EVENT_TYPES, KINDS), np.int64)
_OWN_COPIES = np.zeros(EVENT_TYPES, np.int64)
for (_meld, _kind), _own in KINDS_FROM_HAND.items():
    _OWN_KINDS[_meld, _kind] = sum({1 << each for each in _own})
    _OWN_COPIES[_meld] = _own.count(_own[0])


@inner
def own_kinds(meld: int, kind: int) -> int:
    """The kinds that a meld on `kind` takes from the hand; none if there is no such run."""
    return _OWN_KINDS[meld, kind]


@inner
def own_copies(meld: int) -> int:
    """How many of each of its `own_kinds` a meld takes."""
    return _OWN_COPIES[meld]


@inner
def make_meld(hand: Hand, meld: int, tile: int, uses_red: bool) -> None:
    """Meld on `tile`, which is the called one, the added one, or the kind of a closed kan."""
    kind = kind_of(tile)
    for own in members(own_kinds(meld, kind)):
        change_count(hand, own, -own_copies(meld))
        hand.melded[own] += own_copies(meld)
    reds = only_if(is_red(tile), kind)
    if uses_red:
        reds |= hand.reds & own_kinds(meld, kind)
    hand.melded_reds |= reds
    hand.reds &= ~reds

    if meld == EventType.ADDED_KAN:
        hand.pons &= ~(1 << kind)
        hand.open_kans |= 1 << kind
        return
    hand.melds += 1
    if meld == EventType.CLOSED_KAN:
        hand.closed_kans |= 1 << kind
        return
    hand.calls += 1
    hand.melded[kind] += 1
    if meld in CHIS:
        hand.chis |= 1 << lowest(own_kinds(meld, kind) | 1 << kind)
    elif meld == EventType.PON:
        hand.pons |= 1 << kind
    else:
        hand.open_kans |= 1 << kind

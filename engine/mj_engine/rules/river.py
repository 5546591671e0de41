"""A seat's discards, with the running tallies that every observation would otherwise count anew."""

import numpy as np

from mj_engine.compiling.bits import only_if
from mj_engine.compiling.jit import Record, inner
from mj_engine.hand.tiles import KINDS
from mj_engine.rules.events import DECLARES_RIICHI, TSUMOGIRI

_MAX_DISCARDS = 48  # 18 turns, and one more for each of the 16 calls there can be, fit well

River = Record
RIVER = np.dtype(
    [
        ("kinds", "i1", _MAX_DISCARDS),  # in order
        ("counts", "i1", KINDS),
        ("first_turns", "i1", KINDS),  # 0 for a kind that is not there
        ("tsumogiri_streak", "i8"),
        # Kind sets:
        ("from_hand", "i8"),  # not tsumogiri
        ("last_from_hand", "i8"),
        ("last_two_from_hand", "i8"),
        ("declared_riichi", "i8"),
    ],
    align=True,
)


@inner
def add_discard(river: River, turn: int, kind: int, flags: int) -> None:
    """`turn` counts from 1."""
    river.kinds[turn - 1] = kind
    river.counts[kind] += 1
    river.first_turns[kind] = river.first_turns[kind] or turn
    river.declared_riichi |= only_if(flags & DECLARES_RIICHI != 0, kind)
    if flags & TSUMOGIRI:
        river.tsumogiri_streak += 1
    else:
        river.tsumogiri_streak = 0
        river.from_hand |= 1 << kind
        river.last_two_from_hand = river.last_from_hand | 1 << kind
        river.last_from_hand = 1 << kind


@inner
def latest_kinds(river: River, discards: int, count: int) -> int:
    """The kinds of the last `count` of the river's `discards`."""
    kinds = 0
    for age in range(count):  # a fixed count, which the processor can predict
        kinds |= only_if(discards > 0, river.kinds[np.uint64(max(discards - 1 - age, 0))])
    return kinds

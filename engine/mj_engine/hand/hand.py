"""One seat's tiles: the concealed ones and the melds."""

import numpy as np

from mj_engine.compiling.bits import has, only_if, size
from mj_engine.compiling.jit import Record, as_int, inlined, inner
from mj_engine.hand.suit_tables import KEY_STEP
from mj_engine.hand.tiles import COPIES, FIRST_RED_FIVE, KIND_OF, KINDS, RANKS, SUITS

Hand = Record
HAND = np.dtype(
    [
        ("counts", "i1", KINDS),  # concealed copies of each kind
        ("melded", "i1", KINDS),
        ("keys", "i4", SUITS + 1),  # the counts again, as the shanten tables index them
        ("size", "i8"),  # concealed tiles
        ("melds", "i8"),
        ("calls", "i8"),  # melds that open the hand
        ("norths", "i8"),  # set aside; they are dora, and no part of the hand's shape
        # Kind sets:
        ("held", "i8"),
        ("paired", "i8"),  # held twice or more
        ("quads", "i8"),  # held four times
        ("reds", "i8"),  # the fives whose red one is concealed
        ("melded_reds", "i8"),
        ("chis", "i8"),  # by their lowest kind
        ("pons", "i8"),
        ("open_kans", "i8"),
        ("closed_kans", "i8"),
    ],
    align=True,
)


@inner
def kind_of(tile: int) -> int:
    return as_int(KIND_OF[tile])


@inner
def is_red(tile: int) -> bool:
    return tile >= FIRST_RED_FIVE


@inner
def red_five(kind: int) -> int:
    """The red tile of a five's suit."""
    return FIRST_RED_FIVE + kind // RANKS


@inner
def change_count(hand: Hand, kind: int, change: int) -> None:
    index = np.uint64(kind)  # spares numba's care for negative numbers
    count = hand.counts[index] + change
    hand.counts[index] = count
    hand.size += change
    hand.keys[index // np.uint64(RANKS)] += change * KEY_STEP[index]
    hand.held = hand.held & ~(1 << kind) | only_if(count >= 1, kind)
    hand.paired = hand.paired & ~(1 << kind) | only_if(count >= 2, kind)
    hand.quads = hand.quads & ~(1 << kind) | only_if(count == COPIES, kind)


@inner
def add_tile(hand: Hand, tile: int) -> None:
    change_count(hand, kind_of(tile), 1)
    hand.reds |= only_if(is_red(tile), kind_of(tile))


@inner
def remove_tile(hand: Hand, tile: int) -> None:
    change_count(hand, kind_of(tile), -1)
    hand.reds &= ~only_if(is_red(tile), kind_of(tile))


@inner
def copies_of(hand: Hand, tile: int) -> int:
    """Concealed copies of exactly this tile: a red five is not a plain one."""
    reds = 1 if has(hand.reds, kind_of(tile)) else 0
    return reds if is_red(tile) else hand.counts[tile] - reds


@inner
def plainest(hand: Hand, kind: int) -> int:
    """The tile to part with: a red five only if there is no plain one."""
    return kind if copies_of(hand, kind) else red_five(kind)


@inner
def melded_triplets(hand: Hand) -> int:
    return hand.pons | hand.open_kans | hand.closed_kans


@inner
def all_kinds(hand: Hand) -> int:
    return hand.held | melded_triplets(hand) | hand.chis | hand.chis << 1 | hand.chis << 2


@inlined
def count_in(hand: Hand, kinds: int) -> int:
    """Tiles of these kinds, concealed and melded."""
    count = 0
    for kind in range(KINDS):
        if has(kinds, kind):
            count += hand.counts[kind] + hand.melded[kind]
    return count


@inner
def red_count(hand: Hand) -> int:
    return size(hand.reds | hand.melded_reds)

"""The numbers and names that mjlog packs things into.

A *tile id* is one of the 136 physical tiles: four times its kind, plus which copy it is.
"""

from collections.abc import Sequence
from functools import cache

from mj_engine.hand.tiles import COPIES, KINDS, RANKS, RED_OF
from mj_engine.rules.events import Ending

TILE_IDS = KINDS * COPIES
SCORE_UNIT = 100
DRAW_TAGS = "TUVW"
DISCARD_TAGS = "DEFG"

ENDINGS = {
    "nm": Ending.NAGASHI,
    "yao9": Ending.NINE_TERMINALS,
    "kaze4": Ending.FOUR_WINDS,
    "reach4": Ending.FOUR_RIICHI,
    "kan4": Ending.FOUR_KANS,
    "ron3": Ending.TRIPLE_RON,
}

# The low bits of a meld's code: who supplied the tile, counted from the caller, then its sort.
SUPPLIER, CHI, PON, ADDED_KAN, NORTH = 0x03, 0x04, 0x08, 0x10, 0x20
RUNS_PER_SUIT = 7


@cache
def tiles_by_id(red_fives: bool) -> tuple[int, ...]:
    """The tile of each id. A red five is the first copy of its kind."""
    tiles = [tile_id // COPIES for tile_id in range(TILE_IDS)]
    if red_fives:
        for five, red in RED_OF.items():
            tiles[five * COPIES] = red
    return tuple(tiles)


def chi_code(called: int, from_hand: Sequence[int], supplier: int) -> int:
    """`supplier` is counted from the caller, here and below: 3 is the seat on the left."""
    ids = sorted([called, *from_hand])
    suit, start = divmod(ids[0] // COPIES, RANKS)
    copies = sum(tile_id % COPIES << 3 + 2 * i for i, tile_id in enumerate(ids))
    return ((suit * RUNS_PER_SUIT + start) * 3 + ids.index(called)) << 10 | copies | CHI | supplier


def pon_code(called: int, from_hand: Sequence[int], supplier: int) -> int:
    ids = sorted([called, *from_hand])
    kind = called // COPIES
    (fourth,) = set(range(COPIES)) - {tile_id % COPIES for tile_id in ids}
    return (kind * 3 + ids.index(called)) << 9 | fourth << 5 | PON | supplier

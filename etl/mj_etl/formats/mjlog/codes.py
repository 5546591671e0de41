"""The numbers and names that mjlog packs things into.

A *tile id* is one of the 136 physical tiles: four times its kind, plus which copy it is.
"""

from collections.abc import Sequence
from functools import cache, lru_cache

from mj_common.errors import BadValue
from mj_engine.hand.tiles import COPIES, FIRST_RED_FIVE, KINDS, RANKS, RED_OF, SUITS
from mj_engine.rules.events import CHIS, SEATS, USES_RED, Ending, EventType, event

TILE_IDS = KINDS * COPIES
SCORE_UNIT = 100
DRAW_TAGS = "TUVW"
DISCARD_TAGS = "DEFG"

ENDINGS = {
    None: Ending.EXHAUSTED,
    "nm": Ending.NAGASHI,
    "yao9": Ending.NINE_TERMINALS,
    "kaze4": Ending.FOUR_WINDS,
    "reach4": Ending.FOUR_RIICHI,
    "kan4": Ending.FOUR_KANS,
    "ron3": Ending.TRIPLE_RON,
}

# The low bits of a meld's code: who supplied the tile, counted from the caller, then its sort.
_SUPPLIER, _CHI, _PON, _ADDED_KAN, _NORTH = 0x03, 0x04, 0x08, 0x10, 0x20
_RUNS_PER_SUIT = 7


@cache
def tiles_by_id(red_fives: bool) -> tuple[int, ...]:
    """The tile of each id. A red five is the first copy of its kind."""
    tiles = [tile_id // COPIES for tile_id in range(TILE_IDS)]
    if red_fives:
        for five, red in RED_OF.items():
            tiles[five * COPIES] = red
    return tuple(tiles)


@lru_cache(maxsize=2**15)
def meld_event(seat: int, code: int, red_fives: bool) -> int:
    """The event of `<N who=seat m=code>`."""
    tiles = tiles_by_id(red_fives)
    type, named, from_hand = _unpack_meld(code)
    if code < 0 or named >= TILE_IDS:
        raise BadValue(f"{code} is not a meld")
    flags = USES_RED if any(tiles[tile_id] >= FIRST_RED_FIVE for tile_id in from_hand) else 0
    if type == EventType.CLOSED_KAN:
        return event(type, seat, named // COPIES, flags)
    if type in (EventType.ADDED_KAN, EventType.KITA):
        return event(type, seat, tiles[named])
    return event(type, seat, tiles[named], flags, (seat + (code & _SUPPLIER)) % SEATS)


def _unpack_meld(code: int) -> tuple[int, int, Sequence[int]]:
    """A meld's event type, the id that was called or added, and the ids that join it."""
    if code & _CHI:
        run, called = divmod(code >> 10, 3)
        suit, start = divmod(run, _RUNS_PER_SUIT)
        if suit >= SUITS:
            raise BadValue(f"{code} is not a meld")
        ids = [(suit * RANKS + start + i) * COPIES + (code >> 3 + 2 * i & 3) for i in range(3)]
        return CHIS[called], ids.pop(called), ids
    if code & (_PON | _ADDED_KAN):
        kind, called = divmod(code >> 9, 3)
        ids = _copies(kind)
        fourth = ids.pop(code >> 5 & 3)
        if code & _PON:
            return EventType.PON, ids.pop(called), ids
        return EventType.ADDED_KAN, fourth, ()
    if code & _NORTH:
        return EventType.KITA, code >> 8, ()
    kind, called = divmod(code >> 8, COPIES)
    ids = _copies(kind)
    if code & _SUPPLIER:
        return EventType.OPEN_KAN, ids.pop(called), ids
    return EventType.CLOSED_KAN, ids[called], ids


def _copies(kind: int) -> list[int]:
    return list(range(kind * COPIES, (kind + 1) * COPIES))


def chi_code(called: int, from_hand: Sequence[int], supplier: int) -> int:
    """`supplier` is counted from the caller, here and below: 3 is the seat on the left."""
    ids = sorted([called, *from_hand])
    suit, start = divmod(ids[0] // COPIES, RANKS)
    copies = sum(tile_id % COPIES << 3 + 2 * i for i, tile_id in enumerate(ids))
    return (
        ((suit * _RUNS_PER_SUIT + start) * 3 + ids.index(called)) << 10 | copies | _CHI | supplier
    )


def pon_code(called: int, from_hand: Sequence[int], supplier: int) -> int:
    ids = sorted([called, *from_hand])
    kind = called // COPIES
    fourth = sum(_copies(kind)) - sum(ids)
    return (kind * 3 + ids.index(called)) << 9 | fourth % COPIES << 5 | _PON | supplier


def added_kan_code(pon: int) -> int:
    return pon & ~_PON | _ADDED_KAN


def kita_code(north: int) -> int:
    return north << 8 | _NORTH


def kan_code(called: int, supplier: int = 0) -> int:
    return called << 8 | supplier

"""Which tiles make a meld. Readers of logs use this too, so it needs no numba.

A meld's event names one tile: the called one, the added one, or the kind of a closed kan.
"""

from collections.abc import Iterable

from mj_engine.hand.tiles import KIND_OF, KINDS, RED_OF, RUN_STARTS, kinds_in
from mj_engine.rules.events import CHIS, USES_RED, EventType

_KIND: list[int] = KIND_OF.tolist()
_STEPS = {  # from the named tile to those that leave the hand
    EventType.CHI_LOW: (1, 2),
    EventType.CHI_MIDDLE: (-1, 1),
    EventType.CHI_HIGH: (-2, -1),
    EventType.PON: (0, 0),
    EventType.OPEN_KAN: (0, 0, 0),
    EventType.ADDED_KAN: (0,),
    EventType.CLOSED_KAN: (0, 0, 0, 0),
}

KINDS_FROM_HAND: dict[tuple[int, int], tuple[int, ...]] = {
    (meld, kind): tuple(kind + step for step in steps)
    for meld, steps in _STEPS.items()
    for kind in range(KINDS)
    if meld not in CHIS or kind + min(0, *steps) in kinds_in(RUN_STARTS)
}
"""By the event's type and kind, for every meld that there is."""
_MELD_OF = {(kind, own): EventType(meld) for (meld, kind), own in KINDS_FROM_HAND.items()}


def tiles_from_hand(meld: int, tile: int, flags: int) -> list[int]:
    """The tiles that a chi, pon, open kan or closed kan takes from the hand."""
    tiles = list(KINDS_FROM_HAND[meld, _KIND[tile]])
    if flags & USES_RED:
        five = next(kind for kind in tiles if kind in RED_OF)
        tiles[tiles.index(five)] = RED_OF[five]
    return tiles


def meld_type(tile: int, from_hand: Iterable[int]) -> EventType | None:
    """The meld on `tile` that takes just these tiles from the hand, if there is one."""
    return _MELD_OF.get((_KIND[tile], tuple(sorted(_KIND[each] for each in from_hand))))

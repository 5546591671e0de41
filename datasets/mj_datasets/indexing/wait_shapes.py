"""The names that players give to waits."""

from enum import IntEnum

from mj_engine.compiling.bits import has, lowest, size
from mj_engine.compiling.jit import inner
from mj_engine.features.safety import LOW_SIDES
from mj_engine.hand.hand import Hand, change_count
from mj_engine.hand.shanten import regular_shanten
from mj_engine.hand.tiles import HONOURS, RANKS, RUN_STARTS

NO_SHAPE = -1


class WaitShape(IntEnum):
    RYANMEN = 0
    KANCHAN = 1
    PENCHAN = 2
    SHANPON = 3
    TANKI = 4
    NOBETAN = 5
    COMPLEX = 6


@inner
def wait_shape(hand: Hand, waits: int) -> int:
    if not waits:
        return NO_SHAPE
    low = lowest(waits)
    if size(waits) == 1:
        if _waits_alone(hand, low):
            return WaitShape.TANKI.value
        if has(RUN_STARTS << 1, low) and _waits_with(hand, low - 1, low + 1):
            return WaitShape.KANCHAN.value
        for first in (low + 1, low - 2):  # the lower of two tiles in a row
            fits = has(RUN_STARTS, low) if first > low else has(RUN_STARTS << 2, low)
            if fits and _waits_with(hand, first, first + 1):
                is_edge = first % RANKS in (0, RANKS - 2)  # else the hand has all of the other end
                return WaitShape.PENCHAN.value if is_edge else WaitShape.RYANMEN.value
        return WaitShape.TANKI.value  # of seven pairs or thirteen orphans
    if size(waits) == 2:
        high = lowest(waits & ~(1 << low))
        is_suji = has(LOW_SIDES, low) and high == low + 3
        if is_suji and _waits_with(hand, low + 1, low + 2):
            return WaitShape.RYANMEN.value
        if _waits_with(hand, low, low) and _waits_with(hand, high, high):
            return WaitShape.SHANPON.value
        if is_suji and _waits_alone(hand, low) and _waits_alone(hand, high):
            return WaitShape.NOBETAN.value
    return WaitShape.COMPLEX.value


@inner
def _waits_with(hand: Hand, first: int, second: int) -> bool:
    """Whether all is complete but for these two tiles."""
    if hand.counts[first] < (2 if first == second else 1) or not hand.counts[second]:
        return False
    change_count(hand, first, -1)
    change_count(hand, second, -1)
    hand.melds += 1
    is_complete = regular_shanten(hand) < 0
    hand.melds -= 1
    change_count(hand, first, 1)
    change_count(hand, second, 1)
    return is_complete


@inner
def _waits_alone(hand: Hand, kind: int) -> bool:
    """Whether all other tiles make sets. A pair of an honour that is not held stands in for it."""
    if not (hand.counts[kind] and HONOURS & ~hand.held):
        return False
    stand_in = lowest(HONOURS & ~hand.held)
    change_count(hand, kind, -1)
    change_count(hand, stand_in, 2)
    is_complete = regular_shanten(hand) < 0
    change_count(hand, stand_in, -2)
    change_count(hand, kind, 1)
    return is_complete

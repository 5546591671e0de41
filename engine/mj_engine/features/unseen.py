"""The tiles that a seat cannot see, kept so that counting those of any kind set is quick."""

from typing import NamedTuple

from mj_engine.compiling.bits import size
from mj_engine.compiling.jit import inner
from mj_engine.features.planes import kinds_with_bit
from mj_engine.features.view import View
from mj_engine.hand.tiles import COPIES, KINDS
from mj_engine.rules.table import Table


class Unseen(NamedTuple):
    """Each kind's count in binary: the kind sets whose count has that digit."""

    ones: int
    twos: int
    fours: int


@inner
def see_unseen(table: Table, seat: int, view: View) -> Unseen:
    counts = view.unseen
    visible, own = table.round.visible, table.round.seats[seat].hand.counts
    for kind in range(KINDS):
        counts[kind] = COPIES - visible[kind] - own[kind]
    return Unseen(kinds_with_bit(counts, 1), kinds_with_bit(counts, 2), kinds_with_bit(counts, 4))


@inner
def count_unseen(unseen: Unseen, kinds: int) -> int:
    return (
        size(unseen.ones & kinds) + 2 * size(unseen.twos & kinds) + 4 * size(unseen.fours & kinds)
    )


@inner
def live_kinds(unseen: Unseen) -> int:
    return unseen.ones | unseen.twos | unseen.fours

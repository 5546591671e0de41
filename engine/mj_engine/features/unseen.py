"""The tiles that a seat cannot see, kept so that counting those of any kind set is quick."""

from typing import NamedTuple

from mj_engine.bits import size
from mj_engine.features.view import View
from mj_engine.jit import inner
from mj_engine.table import Table
from mj_engine.tiles import COPIES, KINDS


class Unseen(NamedTuple):
    """Each kind's count in binary: the kind sets whose count has that digit."""

    ones: int
    twos: int
    fours: int


@inner
def see_unseen(table: Table, seat: int, view: View) -> Unseen:
    counts, visible = table.round.seats[seat].hand.counts, table.round.visible
    ones = twos = fours = 0
    for kind in range(KINDS):
        unseen = COPIES - visible[kind] - counts[kind]
        view.unseen[kind] = unseen
        ones |= (unseen & 1) << kind
        twos |= (unseen >> 1 & 1) << kind
        fours |= (unseen >> 2) << kind
    return Unseen(ones, twos, fours)


@inner
def count_unseen(unseen: Unseen, kinds: int) -> int:
    return (
        size(unseen.ones & kinds) + 2 * size(unseen.twos & kinds) + 4 * size(unseen.fours & kinds)
    )


@inner
def live_kinds(unseen: Unseen) -> int:
    return unseen.ones | unseen.twos | unseen.fours

"""The tiles that a seat cannot see, and the waits that they and furiten leave each opponent."""

from typing import NamedTuple

from mj_engine.compiling.bits import size
from mj_engine.compiling.jit import inner
from mj_engine.features.planes import add_plane, kinds_with_bit, mark
from mj_engine.features.view import View
from mj_engine.hand.tiles import ALL_KINDS, COPIES, RUN_STARTS, SEVENS, THREES, kind_set
from mj_engine.rules.table import Table, furiten_kinds, seat_after

LOW_SIDES = kind_set("123456m123456p123456s")  # the lower waits of 23 to 78


class Unseen(NamedTuple):
    """Each kind's count in binary, so that any set is quick to count: the kinds with each digit."""

    ones: int
    twos: int
    fours: int


@inner
def see_unseen(table: Table, seat: int, view: View) -> Unseen:
    counts = view.unseen
    mark(counts, ALL_KINDS, COPIES)
    add_plane(counts, table.round.visible, -1)
    add_plane(counts, table.round.seats[seat].hand.counts, -1)
    return Unseen(kinds_with_bit(counts, 1), kinds_with_bit(counts, 2), kinds_with_bit(counts, 4))


@inner
def count_unseen(unseen: Unseen, kinds: int) -> int:
    return (
        size(unseen.ones & kinds) + 2 * size(unseen.twos & kinds) + 4 * size(unseen.fours & kinds)
    )


@inner
def live_kinds(unseen: Unseen) -> int:
    return unseen.ones | unseen.twos | unseen.fours


@inner
def see_safety(table: Table, seat: int, unseen: Unseen, view: View) -> None:
    live = live_kinds(unseen)
    both_above = live >> 1 & live >> 2
    edges = both_above & SEVENS | live << 1 & live << 2 & THREES
    closed = live << 1 & live >> 1 & RUN_STARTS << 1
    dangerous = one_side = both_sides = 0  # against any riichi
    for place in range(table.players - 1):
        player = table.round.seats[seat_after(table, seat, 1 + place)]
        barred = furiten_kinds(player)
        low_sides = LOW_SIDES & both_above & ~barred & ~barred >> 3
        high_sides = low_sides << 3
        mark(view.safe[place], barred, 1)
        mark(view.safe[place], barred | player.passed_unchanged, 1)
        mark(view.open_sides[place], low_sides, 1)
        mark(view.open_sides[place], high_sides, 1)
        if player.riichi:
            dangerous |= ALL_KINDS & ~barred
            one_side |= low_sides | high_sides
            both_sides |= low_sides & high_sides
    mark(view.riichi_danger, one_side, 2)
    mark(view.riichi_danger, both_sides, 2)
    mark(view.riichi_danger, dangerous & (edges | closed), 1)
    mark(view.riichi_danger, dangerous & live, 1)  # a single wait
    mark(view.riichi_danger, dangerous & (unseen.twos | unseen.fours), 1)  # a double pair

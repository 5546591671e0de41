"""Which waits each opponent can still have, by furiten and by the tiles that are used up."""

from mj_engine.compiling.jit import inner
from mj_engine.features.planes import mark
from mj_engine.features.unseen import Unseen, live_kinds
from mj_engine.features.view import View
from mj_engine.hand.tiles import ALL_KINDS, RUN_STARTS, SEVENS, THREES, kind_set
from mj_engine.rules.table import Table, furiten_kinds, players_at, seat_after

LOW_SIDES = kind_set("123456m123456p123456s")  # the lower waits of 23 to 78


@inner
def see_safety(table: Table, seat: int, unseen: Unseen, view: View) -> None:
    live = live_kinds(unseen)
    both_above = live >> 1 & live >> 2
    edges = both_above & SEVENS | live << 1 & live << 2 & THREES
    closed = live << 1 & live >> 1 & RUN_STARTS << 1
    dangerous = one_side = both_sides = 0  # against any riichi
    for place in range(players_at(table) - 1):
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

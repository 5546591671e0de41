"""Which waits each opponent can still have, by furiten and by the tiles that are used up."""

from mj_engine.bits import has, members
from mj_engine.events import SEATS
from mj_engine.features.unseen import Unseen, live_kinds
from mj_engine.features.view import View
from mj_engine.jit import inner
from mj_engine.table import Table, barred_kinds, seat_after
from mj_engine.tiles import ALL_KINDS, KINDS, RUN_STARTS, kind_set

_LOW_SIDES = kind_set("123456m123456p123456s")  # the lower waits of 23 to 78
_THREES, _SEVENS = kind_set("3m3p3s"), kind_set("7m7p7s")


@inner
def see_safety(table: Table, seat: int, unseen: Unseen, view: View) -> None:
    live = live_kinds(unseen)
    both_above = live >> 1 & live >> 2
    edges = both_above & _SEVENS | live << 1 & live << 2 & _THREES
    narrow = edges | live << 1 & live >> 1 & RUN_STARTS << 1
    for place in range(SEATS - 1):
        player = table.round.seats[seat_after(seat, 1 + place)]
        barred = barred_kinds(player)
        passed = barred | player.passed_unchanged
        low_sides = _LOW_SIDES & both_above & ~barred & ~barred >> 3
        high_sides = low_sides << 3
        for kind in range(KINDS):
            view.safe[place, kind] = has(barred, kind) + has(passed, kind)
            view.open_sides[place, kind] = has(low_sides, kind) + has(high_sides, kind)
        if player.riichi:
            for kind in members(ALL_KINDS & ~barred):
                pair_waits = min(view.unseen[kind], 2)  # a single wait, then a double pair too
                danger = 2 * view.open_sides[place, kind] + has(narrow, kind) + pair_waits
                view.riichi_danger[kind] = max(view.riichi_danger[kind], danger)

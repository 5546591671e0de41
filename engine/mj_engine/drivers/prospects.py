"""What each discard leaves, in the words of a player: shanten, accepted tiles and their value."""

from typing import Any

import numpy as np

from mj_engine.compiling.bits import members, only_if
from mj_engine.compiling.jit import blank, kernel
from mj_engine.drivers.position import Position, table_of
from mj_engine.hand.hand import add_tile, plainest, remove_tile
from mj_engine.hand.scoring import ron_payment
from mj_engine.hand.shanten import efficiency
from mj_engine.hand.tiles import KINDS
from mj_engine.hand.yaku_list import Yaku
from mj_engine.rules.table import is_first_turn
from mj_engine.rules.winning import value_of

PROSPECT = np.dtype(
    [
        ("shanten", "i8"),
        ("accepted", "i8"),  # a kind set
        # At tenpai: of a ron on each kind, without and with riichi. 0 means no yaku.
        ("han", "i8", (KINDS, 2)),
        ("points", "i8", (KINDS, 2)),
    ]
)


def prospects_of(position: Position) -> np.ndarray:
    """A PROSPECT for each kind; it means something for those in the hand."""
    prospects = blank(KINDS, PROSPECT)
    _try_discards(table_of(position), prospects)
    return prospects


@kernel
def _try_discards(tables: Any, prospects: Any) -> None:
    table = tables[0]
    hand = table.round.seats[0].hand
    declared = Yaku.DOUBLE_RIICHI.value if is_first_turn(table, 0) else Yaku.RIICHI.value
    for kind in members(hand.held):
        tile, prospect = plainest(hand, kind), prospects[kind]
        remove_tile(hand, tile)
        after = efficiency(hand)
        prospect.shanten, prospect.accepted = after.shanten, after.accepted
        for wait in members(after.accepted if after.shanten == 0 else 0):
            for riichi in range(2):
                value = value_of(table, 0, hand, wait, False, only_if(riichi == 1, declared), 0)
                prospect.han[wait, riichi] = value.han
                prospect.points[wait, riichi] = ron_payment(value.base, table.dealer == 0)
        add_tile(hand, tile)

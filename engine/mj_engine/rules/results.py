"""The result of a round: what a log claims, and what the rules compute, in one form."""

import numpy as np
from numpy.typing import NDArray

from mj_engine.hand.yaku_list import YAKU_COUNT
from mj_engine.rules.events import SEATS

UNSTATED = -1  # no payment or count can be -1
NOBODY = -2

# One for each WIN or RYUUKYOKU event, so a double ron has two. An empty seat has zeros.
RESULT = np.dtype(
    [
        # Compared with what a log claims, unless it left them UNSTATED:
        ("changes", "i4", SEATS),  # points won and lost, with honba and collected sticks
        ("points", "i4"),  # the hand's value without honba and sticks
        ("fu", "i2"),  # not compared for a yakuman
        ("han", "i2"),  # 13 for each yakuman
        ("yaku", "i1", YAKU_COUNT),  # the han of each
        ("liable", "i1"),  # the seat under pao, or NOBODY
        ("tenpai", "i1", SEATS),  # compared when the wall ran out
        # Only computed:
        ("round", "i2"),  # counted from 0 in the game
        ("number", "i1"),  # 0 for East 1, 4 for South 1
        ("dealer", "i1"),
        ("honba", "i2"),
        ("sticks", "i2"),  # on the table just before this result
        ("scores", "i4", SEATS),  # just before this result, riichi sticks paid
        ("ending", "i1"),
        ("winner", "i1"),  # or NOBODY
        ("source", "i1"),  # who dealt in; the winner for tsumo; or NOBODY
        ("tile", "i1"),  # the winning tile, or NO_TILE
        ("riichi", "i1", SEATS),  # 1 for a seat that declared it
        ("sticks_paid", "i1", SEATS),  # the same, unless the declaring discard was won on
        ("calls", "i1", SEATS),  # open melds
        ("discards", "i1", SEATS),
    ],
    align=True,
)


def unstated_results(count: int) -> NDArray[np.void]:
    """RESULTs that claim nothing, for a reader to fill with what its log states."""
    return np.full(count * RESULT.itemsize, UNSTATED, np.int8).view(RESULT)

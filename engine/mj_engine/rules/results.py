"""The result of a round: what a log claims, and what the rules compute, in one form."""

from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from mj_engine.rules.events import SEATS

UNSTATED = -1  # no payment or count can be -1
NOBODY = -2
YAKUMAN_HAN = 13


class Yaku(IntEnum):
    """Numbered as in Tenhou's logs."""

    TSUMO = 0
    RIICHI = 1
    IPPATSU = 2
    CHANKAN = 3
    RINSHAN = 4
    HAITEI = 5
    HOUTEI = 6
    PINFU = 7
    TANYAO = 8
    IIPEIKOU = 9
    SEAT_EAST = 10
    SEAT_SOUTH = 11
    SEAT_WEST = 12
    SEAT_NORTH = 13
    ROUND_EAST = 14
    ROUND_SOUTH = 15
    ROUND_WEST = 16
    ROUND_NORTH = 17
    WHITE_DRAGON = 18
    GREEN_DRAGON = 19
    RED_DRAGON = 20
    DOUBLE_RIICHI = 21
    CHIITOITSU = 22
    CHANTA = 23
    ITTSU = 24
    SANSHOKU = 25
    SANSHOKU_DOUKOU = 26
    SANKANTSU = 27
    TOITOI = 28
    SANANKOU = 29
    SHOUSANGEN = 30
    HONROUTOU = 31
    RYANPEIKOU = 32
    JUNCHAN = 33
    HONITSU = 34
    CHINITSU = 35
    RENHOU = 36  # not played on Tenhou
    TENHOU = 37
    CHIIHOU = 38
    DAISANGEN = 39
    SUUANKOU = 40
    SUUANKOU_TANKI = 41
    TSUUIISOU = 42
    RYUUIISOU = 43
    CHINROUTOU = 44
    CHUUREN = 45
    PURE_CHUUREN = 46
    KOKUSHI = 47
    KOKUSHI_THIRTEEN = 48
    DAISUUSHII = 49
    SHOUSUUSHII = 50
    SUUKANTSU = 51
    DORA = 52
    URA = 53
    RED_FIVE = 54


YAKU_COUNT = len(Yaku)

# One for each WIN or RYUUKYOKU event, so a double ron has two.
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

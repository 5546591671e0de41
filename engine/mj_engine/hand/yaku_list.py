"""Every yaku by name. Readers of logs use this too, so it needs no numba."""

from enum import IntEnum

MANGAN_HAN, YAKUMAN_HAN = 5, 13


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


def yaku_name(yaku: Yaku) -> str:
    return yaku.name.lower().replace("_", " ")

"""The yaku that a complete hand's tiles make. A set of yaku has bit y for Yaku y."""

from typing import NamedTuple

import numpy as np

from mj_engine.compiling.bits import has, lowest, members, size
from mj_engine.compiling.jit import inner
from mj_engine.hand.hand import Hand, all_kinds, melded_triplets
from mj_engine.hand.tiles import (
    DRAGONS,
    EAST,
    HONOURS,
    MAN,
    ORPHANS,
    PIN,
    RANKS,
    SOU,
    TERMINALS,
    WHITE,
    WINDS,
    kind_set,
)
from mj_engine.hand.yaku_list import YAKU_COUNT, YAKUMAN_HAN, Yaku

YAKUMAN = sum(1 << yaku for yaku in range(Yaku.TENHOU, Yaku.SUUKANTSU + 1))
_GREEN = kind_set("23468s6z")
_OUTSIDE_RUNS = kind_set("17m17p17s")
_ONES = kind_set("1m1p1s")


def _han_table() -> np.ndarray:
    """Each yaku's han in a closed hand, and in an open one."""
    han = np.ones((YAKU_COUNT, 2), np.int8)
    han[[Yaku.TSUMO, Yaku.PINFU, Yaku.IIPEIKOU]] = 1, 0
    han[[Yaku.DOUBLE_RIICHI, Yaku.CHIITOITSU]] = 2, 0
    han[[Yaku.CHANTA, Yaku.ITTSU, Yaku.SANSHOKU]] = 2, 1
    han[Yaku.SANSHOKU_DOUKOU : Yaku.HONROUTOU + 1] = 2, 2
    han[Yaku.RYANPEIKOU] = 3, 0
    han[[Yaku.JUNCHAN, Yaku.HONITSU]] = 3, 2
    han[Yaku.CHINITSU] = 6, 5
    han[Yaku.TENHOU : Yaku.SUUKANTSU + 1] = YAKUMAN_HAN
    return han


_HAN = _han_table()


class Win(NamedTuple):
    """All that counts besides the hand's tiles."""

    kind: int  # of the winning tile
    tsumo: bool
    seat_wind: int
    round_wind: int
    situation: int  # the yaku that no tile makes: riichi, haitei and so on
    dora: int  # han from dora, ura dora and red fives
    open_tanyao: bool


class Reading(NamedTuple):
    """One way to see the hand, melds included, as four sets and a pair."""

    pair: int
    runs: int  # a kind set of their lowest tiles
    twin_runs: int  # pairs of equal concealed runs
    triplets: int  # a kind set; kans too
    concealed: int  # the triplets that were neither called nor completed by ron


@inner
def han_of(yaku: int, hand: Hand) -> int:
    return _HAN[yaku, 1 if hand.calls else 0] + 0


@inner
def total_han(yaku_set: int, hand: Hand) -> int:
    han = 0
    for yaku in members(yaku_set):
        han += han_of(yaku, hand)
    return han


@inner
def yaku_of_any_form(hand: Hand, win: Win) -> int:
    """The yaku that do not depend on how the tiles are grouped."""
    kinds = all_kinds(hand)
    simple = not kinds & ORPHANS and (win.open_tanyao or not hand.calls)
    return (
        win.situation
        | win.tsumo << Yaku.TSUMO
        | simple << Yaku.TANYAO
        | (not kinds & ~ORPHANS) << Yaku.HONROUTOU
        | (not kinds & ~HONOURS) << Yaku.TSUUIISOU
        | (not kinds & ~TERMINALS) << Yaku.CHINROUTOU
        | (not kinds & ~_GREEN) << Yaku.RYUUIISOU
        | _flush(hand, kinds, win)
    )


@inner
def yaku_of_reading(hand: Hand, reading: Reading, win: Win) -> int:
    """The yaku of one grouping, but for pinfu, which follows from the fu."""
    return (
        _value_triplets(reading, win)
        | _honour_groups(reading)
        | _triplet_counts(hand, reading, win)
        | _outside_hand(reading)
        | (reading.twin_runs == 1) << Yaku.IIPEIKOU
        | (reading.twin_runs == 2) << Yaku.RYANPEIKOU
        | _has_straight(reading.runs) << Yaku.ITTSU
        | _in_three_suits(reading.runs) << Yaku.SANSHOKU
        | _in_three_suits(reading.triplets) << Yaku.SANSHOKU_DOUKOU
    )


@inner
def _flush(hand: Hand, kinds: int, win: Win) -> int:
    if (kinds & MAN != 0) + (kinds & PIN != 0) + (kinds & SOU != 0) != 1:
        return 0
    if kinds & HONOURS:
        return 1 << Yaku.HONITSU
    return 1 << Yaku.CHINITSU | _nine_gates(hand, win)


@inner
def _nine_gates(hand: Hand, win: Win) -> int:
    one = lowest(hand.held)
    if hand.melds or size(hand.held) < RANKS or min(hand.counts[one], hand.counts[one + 8]) < 3:
        return 0
    won_on_the_spare = hand.counts[win.kind] % 2 == 0
    return 1 << Yaku.PURE_CHUUREN if won_on_the_spare else 1 << Yaku.CHUUREN


@inner
def _value_triplets(reading: Reading, win: Win) -> int:
    return (
        has(reading.triplets, win.seat_wind) << Yaku.SEAT_EAST + win.seat_wind - EAST
        | has(reading.triplets, win.round_wind) << Yaku.ROUND_EAST + win.round_wind - EAST
        | (reading.triplets & DRAGONS) >> WHITE << Yaku.WHITE_DRAGON
    )


@inner
def _honour_groups(reading: Reading) -> int:
    with_pair = reading.triplets | 1 << reading.pair
    if with_pair & DRAGONS == DRAGONS:
        return 1 << Yaku.SHOUSANGEN if has(DRAGONS, reading.pair) else 1 << Yaku.DAISANGEN
    if with_pair & WINDS == WINDS:
        return 1 << Yaku.SHOUSUUSHII if has(WINDS, reading.pair) else 1 << Yaku.DAISUUSHII
    return 0


@inner
def _triplet_counts(hand: Hand, reading: Reading, win: Win) -> int:
    concealed, kans = size(reading.concealed), size(melded_triplets(hand) & ~hand.pons)
    return (
        (size(reading.triplets) == 4) << Yaku.TOITOI
        | (concealed == 3) << Yaku.SANANKOU
        | (concealed == 4 and win.kind != reading.pair) << Yaku.SUUANKOU
        | (concealed == 4 and win.kind == reading.pair) << Yaku.SUUANKOU_TANKI
        | (kans == 3) << Yaku.SANKANTSU
        | (kans == 4) << Yaku.SUUKANTSU
    )


@inner
def _outside_hand(reading: Reading) -> int:
    others = reading.triplets | 1 << reading.pair
    if not reading.runs or reading.runs & ~_OUTSIDE_RUNS or others & ~ORPHANS:
        return 0
    return 1 << Yaku.CHANTA if others & HONOURS else 1 << Yaku.JUNCHAN


@inner
def _has_straight(runs: int) -> bool:
    return (runs & runs >> 3 & runs >> 6 & _ONES) != 0


@inner
def _in_three_suits(kinds: int) -> bool:
    return (kinds & kinds >> RANKS & kinds >> 2 * RANKS & MAN) != 0

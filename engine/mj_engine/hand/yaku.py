"""The yaku that a complete hand's tiles make. A set of yaku has bit y for Yaku y."""

from typing import NamedTuple

import numpy as np

from mj_engine.compiling.bits import has, lowest, members, only_if, size
from mj_engine.compiling.jit import Record, inner, lookup
from mj_engine.hand import tiles
from mj_engine.hand.hand import Hand, all_kinds, melded_triplets
from mj_engine.hand.tiles import DRAGONS, HONOURS, ORPHANS, RANKS, TERMINALS, WINDS, kind_set
from mj_engine.hand.yaku_list import YAKU_COUNT, YAKUMAN_HAN, Yaku

_ALL_GREEN = kind_set("23468s6z")
_OUTSIDE_RUNS = kind_set("17m17p17s")
_ONES = kind_set("1m1p1s")
_WIND_KINDS = list(enumerate(tiles.WIND_NAMES, tiles.EAST))
_SEAT_WIND_YAKU = lookup({kind: Yaku[f"SEAT_{name.upper()}"] for kind, name in _WIND_KINDS})
_ROUND_WIND_YAKU = lookup({kind: Yaku[f"ROUND_{name.upper()}"] for kind, name in _WIND_KINDS})

_YAKUMAN = [
    *(Yaku.TENHOU, Yaku.CHIIHOU, Yaku.DAISANGEN, Yaku.SUUANKOU, Yaku.SUUANKOU_TANKI),
    *(Yaku.TSUUIISOU, Yaku.RYUUIISOU, Yaku.CHINROUTOU, Yaku.CHUUREN, Yaku.PURE_CHUUREN),
    *(Yaku.KOKUSHI, Yaku.KOKUSHI_THIRTEEN, Yaku.DAISUUSHII, Yaku.SHOUSUUSHII, Yaku.SUUKANTSU),
]
YAKUMAN = sum(1 << yaku for yaku in _YAKUMAN)
_DOUBLED = [Yaku.SUUANKOU_TANKI, Yaku.KOKUSHI_THIRTEEN, Yaku.PURE_CHUUREN, Yaku.DAISUUSHII]
DOUBLE_YAKUMAN = sum(1 << yaku for yaku in _DOUBLED)
_HAN_CLOSED_AND_OPEN = {  # any other yaku has one han
    (1, 0): [Yaku.TSUMO, Yaku.PINFU, Yaku.IIPEIKOU],
    (2, 0): [Yaku.DOUBLE_RIICHI, Yaku.CHIITOITSU],
    (2, 1): [Yaku.CHANTA, Yaku.ITTSU, Yaku.SANSHOKU],
    (2, 2): [
        *(Yaku.SANSHOKU_DOUKOU, Yaku.SANKANTSU, Yaku.TOITOI, Yaku.SANANKOU),
        *(Yaku.SHOUSANGEN, Yaku.HONROUTOU),
    ],
    (3, 0): [Yaku.RYANPEIKOU],
    (3, 2): [Yaku.JUNCHAN, Yaku.HONITSU],
    (6, 5): [Yaku.CHINITSU],
    (YAKUMAN_HAN, YAKUMAN_HAN): _YAKUMAN,
}
_HAN = np.ones((YAKU_COUNT, 2), np.int64)
for _han, _yaku in _HAN_CLOSED_AND_OPEN.items():
    _HAN[_yaku] = _han


class Win(NamedTuple):
    """All that counts besides the hand's tiles."""

    kind: int  # of the winning tile
    tsumo: bool
    seat_wind: int
    round_wind: int
    situation: int  # the yaku that no tile makes: riichi, haitei and so on
    dora: int  # han from dora, ura dora, red fives and norths
    rules: Record


class Reading(NamedTuple):
    """One way to see the hand, melds included, as four sets and a pair."""

    pair: int
    runs: int  # a kind set of their lowest tiles
    twin_runs: int  # pairs of equal concealed runs
    triplets: int  # a kind set; kans too
    concealed: int  # the triplets that were neither called nor completed by ron


@inner
def han_of(yaku: int, hand: Hand) -> int:
    return _HAN[yaku, 1 if hand.calls else 0]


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
    simple = not kinds & ORPHANS and (win.rules.open_tanyao or not hand.calls)
    return (
        win.situation
        | only_if(win.tsumo, Yaku.TSUMO)
        | only_if(simple, Yaku.TANYAO)
        | only_if(not kinds & ~ORPHANS, Yaku.HONROUTOU)
        | only_if(not kinds & ~HONOURS, Yaku.TSUUIISOU)
        | only_if(not kinds & ~TERMINALS, Yaku.CHINROUTOU)
        | only_if(not kinds & ~_ALL_GREEN, Yaku.RYUUIISOU)
        | _flush(hand, kinds, win)
    )


@inner
def yaku_of_reading(hand: Hand, reading: Reading, win: Win) -> int:
    """The yaku of one grouping, but for pinfu, which follows from the fu."""
    return (
        _yakuhai(reading, win)
        | _honour_groups(reading)
        | _triplet_counts(hand, reading, win)
        | _outside_hand(reading)
        | only_if(reading.twin_runs == 1, Yaku.IIPEIKOU)
        | only_if(reading.twin_runs == 2, Yaku.RYANPEIKOU)
        | only_if(_has_straight(reading.runs), Yaku.ITTSU)
        | only_if(_in_three_suits(reading.runs), Yaku.SANSHOKU)
        | only_if(_in_three_suits(reading.triplets), Yaku.SANSHOKU_DOUKOU)
    )


@inner
def _flush(hand: Hand, kinds: int, win: Win) -> int:
    suited = kinds & ~HONOURS
    if not suited or (suited & ~tiles.MAN and suited & ~tiles.PIN and suited & ~tiles.SOU):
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
def _yakuhai(reading: Reading, win: Win) -> int:
    return (
        only_if(has(reading.triplets, win.seat_wind), _SEAT_WIND_YAKU[win.seat_wind])
        | only_if(has(reading.triplets, win.round_wind), _ROUND_WIND_YAKU[win.round_wind])
        | only_if(has(reading.triplets, tiles.WHITE), Yaku.WHITE_DRAGON)
        | only_if(has(reading.triplets, tiles.GREEN), Yaku.GREEN_DRAGON)
        | only_if(has(reading.triplets, tiles.RED), Yaku.RED_DRAGON)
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
        only_if(size(reading.triplets) == 4, Yaku.TOITOI)
        | only_if(concealed == 3, Yaku.SANANKOU)
        | only_if(concealed == 4 and win.kind != reading.pair, Yaku.SUUANKOU)
        | only_if(concealed == 4 and win.kind == reading.pair, Yaku.SUUANKOU_TANKI)
        | only_if(kans == 3, Yaku.SANKANTSU)
        | only_if(kans == 4, Yaku.SUUKANTSU)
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
    return (kinds & kinds >> RANKS & kinds >> 2 * RANKS & tiles.MAN) != 0

"""A complete hand's value: its best reading's yaku, han and fu, and the points that they make."""

from typing import NamedTuple

from mj_engine.compiling.bits import has, members, only_if, size
from mj_engine.compiling.jit import Record, inner
from mj_engine.hand.hand import Hand, melded_triplets
from mj_engine.hand.shanten import orphans_shanten, pairs_shanten
from mj_engine.hand.tiles import DRAGONS, ORPHANS, RUN_STARTS, SEVENS, THREES
from mj_engine.hand.yaku import (
    DOUBLE_YAKUMAN,
    YAKUMAN,
    Reading,
    Win,
    total_han,
    yaku_of_any_form,
    yaku_of_reading,
)
from mj_engine.hand.yaku_list import YAKUMAN_HAN, Yaku

MANGAN = 2000  # in base points
_YAKUMAN_BASE = 8000
NEARLY_MANGAN = 1920  # 4 han 30 fu, or 3 han 60 fu
_LIMITS = ((11, 6000), (8, 4000), (6, 3000), (5, MANGAN))  # by han
_NO_GROUPING = -1


class Value(NamedTuple):
    """Ordered so that the greater is the better. All are 0 without a yaku."""

    base: int  # the points that payments are multiples of
    yakuman: int
    han: int
    fu: int
    yaku: int  # a set, without dora


@inner
def hand_value(hand: Hand, win: Win) -> Value:
    """The value of a complete hand, the winning tile included."""
    common = yaku_of_any_form(hand, win)
    if orphans_shanten(hand) < 0:
        kokushi = Yaku.KOKUSHI_THIRTEEN if has(hand.paired, win.kind) else Yaku.KOKUSHI
        return _value(hand, win, common | 1 << kokushi, 0)
    best = Value(0, 0, 0, 0, 0)
    if pairs_shanten(hand) < 0:
        best = _value(hand, win, common | 1 << Yaku.CHIITOITSU, 25)
    for pair in members(hand.paired):
        candidates = 0
        for kind in members(hand.paired & ~(1 << pair)):
            candidates |= only_if(hand.counts[kind] >= 3, kind)
        triplets = candidates
        while True:  # through every subset of the candidates
            best = _better(best, _grouping_value(hand, win, common, pair, triplets))
            if not triplets:
                break
            triplets = triplets - 1 & candidates
    return best


@inner
def payment(base: int, shares: int) -> int:
    return (base * shares + 99) // 100 * 100


@inner
def ron_payment(base: int, to_dealer: bool) -> int:
    return payment(base, 6 if to_dealer else 4)


@inner
def _better(first: Value, second: Value) -> Value:
    return second if second[:] > first[:] else first


@inner
def _concealed_runs(hand: Hand, pair: int, triplets: int) -> tuple[int, int]:
    """The runs that the other concealed tiles make, and how many pairs of them are equal."""
    runs = twins = begun_last = begun_before = 0
    starts = RUN_STARTS & hand.held >> 1 & hand.held >> 2
    for kind in members(hand.held):
        spare = hand.counts[kind] - (2 if kind == pair else 0) - (3 if has(triplets, kind) else 0)
        begun = spare - begun_last - begun_before
        if begun < 0 or (begun and not has(starts, kind)):
            return _NO_GROUPING, 0
        runs |= only_if(begun > 0, kind)
        twins += begun // 2
        begun_last, begun_before = begun, begun_last
    return runs, twins


@inner
def _grouping_value(hand: Hand, win: Win, common: int, pair: int, triplets: int) -> Value:
    """The best value among the places that the winning tile can take in one grouping."""
    best = Value(0, 0, 0, 0, 0)
    runs, twins = _concealed_runs(hand, pair, triplets)
    if runs == _NO_GROUPING:
        return best
    every_triplet, concealed = triplets | melded_triplets(hand), triplets | hand.closed_kans
    reading = Reading(pair, runs | hand.chis, twins, every_triplet, concealed)
    lows, middles, highs = runs, runs << 1, runs << 2
    edges = lows & SEVENS | highs & THREES
    if has(lows & ~SEVENS | highs & ~THREES, win.kind):  # a two-sided wait
        best = _reading_value(hand, win, common, reading, 0, True)
    if has(edges | middles | 1 << pair, win.kind):  # an edge, closed or single wait
        best = _better(best, _reading_value(hand, win, common, reading, 2, False))
    if has(triplets, win.kind):  # a double pair
        if not win.tsumo:
            concealed &= ~(1 << win.kind)
        reading = Reading(pair, runs | hand.chis, twins, every_triplet, concealed)
        best = _better(best, _reading_value(hand, win, common, reading, 0, False))
    return best


@inner
def _reading_value(
    hand: Hand, win: Win, common: int, reading: Reading, wait_fu: int, two_sided: bool
) -> Value:
    pair_han = yakuhai_han(reading.pair, win.seat_wind, win.round_wind)
    pair_fu = win.rules.double_wind_fu if pair_han == 2 else 2 * pair_han
    shape_fu = wait_fu + pair_fu + _triplet_fu(hand, reading)
    pinfu = two_sided and shape_fu == 0 and not hand.calls
    fu = 20 + shape_fu
    if win.tsumo:
        fu += 0 if pinfu else 2
    elif not hand.calls:
        fu += 10
    fu = max((fu + 9) // 10 * 10, 30 if hand.calls else 20)
    yaku = common | yaku_of_reading(hand, reading, win) | only_if(pinfu, Yaku.PINFU)
    return _value(hand, win, yaku, fu)


@inner
def yakuhai_han(kind: int, seat_wind: int, round_wind: int) -> int:
    """The han that a triplet of this kind is worth."""
    if kind == seat_wind and kind == round_wind:
        return 2
    return 1 if has(DRAGONS, kind) or kind in (seat_wind, round_wind) else 0


@inner
def _triplet_fu(hand: Hand, reading: Reading) -> int:
    fu = 0
    for kind in members(reading.triplets):
        triplet = 4 if has(ORPHANS, kind) else 2
        if has(reading.concealed, kind):
            triplet *= 2
        if has(hand.open_kans | hand.closed_kans, kind):
            triplet *= 4
        fu += triplet
    return fu


@inner
def _value(hand: Hand, win: Win, yaku: int, fu: int) -> Value:
    yakuman = size(yaku & YAKUMAN)
    if yakuman:
        if win.rules.double_yakuman:
            yakuman += size(yaku & DOUBLE_YAKUMAN)
        return Value(yakuman * _YAKUMAN_BASE, yakuman, yakuman * YAKUMAN_HAN, fu, yaku & YAKUMAN)
    han = total_han(yaku, hand)
    if not han:
        return Value(0, 0, 0, 0, 0)
    han += win.dora
    return Value(_base_points(han, fu, win.rules), 0, han, fu, yaku)


@inner
def _base_points(han: int, fu: int, rules: Record) -> int:
    if han >= YAKUMAN_HAN and rules.counted_yakuman:
        return _YAKUMAN_BASE
    for least_han, limit in _LIMITS:
        if han >= least_han:
            return limit
    base = fu << 2 + han
    return MANGAN if base >= (NEARLY_MANGAN if rules.kiriage else MANGAN) else base

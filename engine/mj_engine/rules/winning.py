"""What a win is worth at this table, at this moment."""

from typing import Any

from mj_engine.compiling.bits import only_if
from mj_engine.compiling.jit import inner
from mj_engine.hand.hand import Hand, add_tile, kind_of, red_count, remove_tile
from mj_engine.hand.scoring import Value, hand_value
from mj_engine.hand.tiles import NORTH
from mj_engine.hand.yaku import Win
from mj_engine.hand.yaku_list import Yaku
from mj_engine.rules.table import Phase, Table, is_first_turn, round_wind, seat_wind


@inner
def count_dora(hand: Hand, dora_kinds: Any, count: int) -> int:
    han = 0
    for index in range(count):
        han += hand.counts[dora_kinds[index]] + hand.melded[dora_kinds[index]]
        han += hand.norths if dora_kinds[index] == NORTH else 0
    return han


@inner
def open_dora(table: Table, hand: Hand) -> int:
    """The han from dora, red fives and norths that the hand's owner knows of."""
    indicated = count_dora(hand, table.round.dora_kinds, table.round.indicators_shown)
    return indicated + red_count(hand) + hand.norths


@inner
def riichi_yaku(table: Table, seat: int) -> int:
    player = table.round.seats[seat]
    return 1 << Yaku.DOUBLE_RIICHI if player.double_riichi else only_if(player.riichi, Yaku.RIICHI)


@inner
def situation_yaku(table: Table, seat: int) -> int:
    """The yaku that the moment gives to a win on the tile just drawn or offered."""
    round = table.round
    yaku = riichi_yaku(table, seat) | only_if(round.seats[seat].ippatsu, Yaku.IPPATSU)
    if round.phase == Phase.KAN_OFFERED:
        return yaku | 1 << Yaku.CHANKAN
    if round.phase == Phase.NORTH_OFFERED:
        return yaku
    if round.phase == Phase.DISCARD_OFFERED:
        return yaku | only_if(round.wall == 0, Yaku.HOUTEI)
    if round.replacement:
        return yaku | 1 << Yaku.RINSHAN
    if is_first_turn(table, seat):
        return 1 << Yaku.TENHOU if seat == table.dealer else 1 << Yaku.CHIIHOU
    return yaku | only_if(round.wall == 0, Yaku.HAITEI)


@inner
def value_of(
    table: Table, seat: int, hand: Hand, tile: int, tsumo: bool, situation: int, ura: int
) -> Value:
    """The value of `hand` in a seat's place. For a ron, the hand does not hold `tile` yet."""
    if not tsumo:
        add_tile(hand, tile)
    dora = open_dora(table, hand) + count_dora(hand, table.round.ura_kinds, ura)
    own_wind, wind = seat_wind(table, seat), round_wind(table)
    win = Win(kind_of(tile), tsumo, own_wind, wind, situation, dora, table.rules)
    value = hand_value(hand, win)
    if not tsumo:
        remove_tile(hand, tile)
    return value


@inner
def win_value(table: Table, seat: int, ura: int) -> Value:
    """The value of winning now, with the first `ura` ura dora."""
    round = table.round
    situation = situation_yaku(table, seat)
    tsumo = round.phase == Phase.TURN
    return value_of(table, seat, round.seats[seat].hand, round.tile, tsumo, situation, ura)

"""Who pays whom at the end of a round. Each function leaves its account in `table.result`."""

from mj_engine.compiling.bits import has, members
from mj_engine.compiling.jit import inner
from mj_engine.hand.hand import add_tile, red_count
from mj_engine.hand.scoring import MANGAN, Value, payment, ron_payment
from mj_engine.hand.tiles import NO_TILE
from mj_engine.hand.yaku import han_of
from mj_engine.hand.yaku_list import Yaku
from mj_engine.rules.endings import has_nagashi
from mj_engine.rules.events import ABORTS, SEATS, Ending
from mj_engine.rules.game import HONBA_SHARE, RIICHI_STICK
from mj_engine.rules.results import NOBODY
from mj_engine.rules.table import BLANK_RESULT, Phase, Table
from mj_engine.rules.winning import count_dora, win_value

_NOTEN_SHARE = 1000  # for each opponent


@inner
def settle_win(table: Table, winner: int) -> None:
    round, result = table.round, table.result
    tsumo = round.phase == Phase.TURN
    uras = round.uras_named if round.seats[winner].riichi else 0
    value = win_value(table, winner, uras)
    _begin_result(table, Ending.TSUMO.value if tsumo else Ending.RON.value)
    result.winner, result.source, result.tile = winner, round.actor, round.tile
    result.liable = round.seats[winner].liable
    _list_yaku(table, winner, value, uras)

    # Of several winners, the first takes the honba and the sticks.
    bonus = 0 if round.winners else table.honba * HONBA_SHARE
    if tsumo:
        result.points = _collect_tsumo(table, winner, value.base, bonus, result.liable)
    else:
        result.points = ron_payment(value.base, winner == table.dealer)
        payer = round.actor if result.liable == NOBODY else result.liable
        _transfer(table, payer, winner, result.points + (table.players - 1) * bonus)
        _transfer(table, round.actor, payer, result.points // 2)  # under pao, the two share
    result.changes[winner] += table.sticks * RIICHI_STICK
    table.sticks = 0

    round.winners |= 1 << winner
    table.dealer_stays = has(round.winners, table.dealer)
    _pay(table)


@inner
def settle_without_winner(table: Table, ending: int) -> None:
    seats = table.round.seats
    _begin_result(table, ending)
    table.dealer_stays = ending in ABORTS or seats[table.dealer].waits != 0
    if ending == Ending.NAGASHI:
        for seat in range(table.players):
            if has_nagashi(seats[seat]):
                _collect_tsumo(table, seat, MANGAN, 0, NOBODY)
    elif ending == Ending.EXHAUSTED:
        _collect_noten(table)
    _pay(table)


@inner
def _begin_result(table: Table, ending: int) -> None:
    table.round.ending = ending
    table.result = BLANK_RESULT[0]
    result = table.result
    result.round, result.number, result.dealer = table.rounds - 1, table.number, table.dealer
    result.honba, result.sticks, result.ending = table.honba, table.sticks, ending
    result.winner = result.source = result.liable = NOBODY
    result.tile = NO_TILE
    for seat in range(table.players):
        player = table.round.seats[seat]
        result.scores[seat] = table.scores[seat]
        result.tenpai[seat] = player.waits != 0
        result.riichi[seat] = player.riichi
        still_owed = table.round.stick_owed and seat == table.round.actor
        result.sticks_paid[seat] = player.riichi and not still_owed
        result.calls[seat] = player.hand.calls
        result.discards[seat] = player.discards


@inner
def _list_yaku(table: Table, winner: int, value: Value, uras: int) -> None:
    round, result = table.round, table.result
    hand = round.seats[winner].hand
    result.han, result.fu = value.han, value.fu
    for yaku in members(value.yaku):
        result.yaku[yaku] = han_of(yaku, hand)
    if value.yakuman:
        return
    if round.phase != Phase.TURN:
        add_tile(hand, round.tile)
    dora = count_dora(hand, round.dora_kinds, round.indicators_shown)
    result.yaku[Yaku.DORA.value] = dora + hand.norths  # as Tenhou lists them
    result.yaku[Yaku.URA.value] = count_dora(hand, round.ura_kinds, uras)
    result.yaku[Yaku.RED_FIVE.value] = red_count(hand)


@inner
def _collect_tsumo(table: Table, winner: int, base: int, bonus: int, liable: int) -> int:
    """Returns the sum of the shares. A `liable` seat pays them all."""
    for_empty_seat = 0
    if table.players < SEATS and not table.rules.tsumo_loss:
        for_empty_seat = payment(payment(base, 2 if winner == table.dealer else 1) // 2, 1)
    total = 0
    for seat in range(table.players):
        if seat != winner:
            share = payment(base, 2 if table.dealer in (seat, winner) else 1) + for_empty_seat
            _transfer(table, seat if liable == NOBODY else liable, winner, share + bonus)
            total += share
    return total


@inner
def _collect_noten(table: Table) -> None:
    result, tenpai = table.result, 0
    for seat in range(table.players):
        tenpai += result.tenpai[seat]
    total, noten = _NOTEN_SHARE * (table.players - 1), table.players - tenpai
    if tenpai and noten:
        for seat in range(table.players):
            result.changes[seat] = total // tenpai if result.tenpai[seat] else -(total // noten)


@inner
def _transfer(table: Table, payer: int, receiver: int, points: int) -> None:
    table.result.changes[payer] -= points
    table.result.changes[receiver] += points


@inner
def _pay(table: Table) -> None:
    for seat in range(table.players):
        table.scores[seat] += table.result.changes[seat]

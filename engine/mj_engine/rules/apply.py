"""What each event does to the table. Events are trusted here: `checks` vets outside ones."""

from mj_engine.compiling.bits import has, members, only_if
from mj_engine.compiling.jit import Record, inner
from mj_engine.hand.hand import add_tile, change_count, kind_of, melded_triplets, remove_tile
from mj_engine.hand.shanten import waits
from mj_engine.hand.tiles import (
    COPIES,
    DRAGONS,
    FIVES,
    NO_TILE,
    NORTH,
    NOT_FOR_THREE,
    UNKNOWN,
    WINDS,
)
from mj_engine.rules import events
from mj_engine.rules.endings import forced_ending, next_round
from mj_engine.rules.events import (
    DECLARES_RIICHI,
    HAND_SIZE,
    TSUMOGIRI,
    USES_RED,
    Ending,
    EventType,
)
from mj_engine.rules.game import RIICHI_STICK
from mj_engine.rules.legal import kuikae
from mj_engine.rules.melding import make_meld, own_copies, own_kinds
from mj_engine.rules.results import NOBODY
from mj_engine.rules.settlement import settle_win, settle_without_winner
from mj_engine.rules.table import (
    BLANK_ROUND,
    Move,
    Phase,
    Seat,
    Table,
    indicators_after,
    indicators_at_replacement,
    is_closed_kan_offered,
    is_first_turn,
    is_offering,
    is_replacement_due,
)


@inner
def apply(table: Table, move: Move) -> None:
    if move.type == EventType.DRAW:
        _draw(table, move)
    elif move.type == EventType.DISCARD:
        _discard(table, move)
    elif move.type == EventType.DEAL:
        _deal(table, move)
    elif move.type in events.MELDS:
        _meld(table, move)
    elif move.type == EventType.KITA:
        _set_north_aside(table, move.seat)
    elif move.type in events.INDICATORS:
        _name_indicator(table, move)
    elif move.type == EventType.WIN:
        settle_win(table, move.seat)
    elif move.type == EventType.RYUUKYOKU:
        ending = ending_of(table, move)
        if ending != Ending.TRIPLE_RON:
            _let_offer_pass(table)
        settle_without_winner(table, ending)
    elif move.type == EventType.ROUND:
        _begin_round(table, move)
    elif move.type == EventType.HONBA:
        table.honba = move.value
    elif move.type == EventType.STICKS:
        table.sticks = move.value
    elif move.type == EventType.SCORE:
        table.scores[move.seat] = move.value
    elif move.type == EventType.LEAVE:
        table.absent |= 1 << move.seat
    else:
        table.absent &= ~(1 << move.seat)


@inner
def ending_of(table: Table, ryuukyoku: Move) -> int:
    """The ending that the event states, or else the only one that fits the moment."""
    if ryuukyoku.value != Ending.UNSTATED:
        return ryuukyoku.value
    if table.round.phase == Phase.TURN:
        return Ending.NINE_TERMINALS.value
    ending = forced_ending(table)
    return Ending.TRIPLE_RON.value if ending == Ending.UNSTATED else ending


@inner
def _begin_round(table: Table, move: Move) -> None:
    table.honba = next_round(table)[2] if table.rounds else 0
    table.rounds += 1
    table.number, table.dealer = move.value, move.seat
    table.round = BLANK_ROUND[0]
    round = table.round
    round.phase, round.actor, round.wall = Phase.DEALING, move.seat, table.live_draws
    round.indicators_due = 1
    for player in round.seats:
        player.liable = NOBODY
    for kind in members(NOT_FOR_THREE if table.players == 3 else 0):
        round.visible[kind] = round.used[kind] = COPIES


@inner
def _take(table: Table, move: Move) -> None:
    player = table.round.seats[move.seat]
    if move.tile == UNKNOWN:
        player.unknown = True
        player.hand.size += 1
    else:
        table.round.used[move.tile] += 1
        add_tile(player.hand, move.tile)


@inner
def _show(player: Seat, tile: int) -> None:
    """Put a face to one tile of an unknown hand, just before it leaves."""
    if player.unknown:
        player.hand.size -= 1
        add_tile(player.hand, tile)


@inner
def _deal(table: Table, move: Move) -> None:
    _take(table, move)
    player = table.round.seats[move.seat]
    if player.hand.size + 3 * player.hand.melds == HAND_SIZE:
        player.waits = waits(player.hand)


@inner
def _name_indicator(table: Table, move: Move) -> None:
    round = table.round
    round.used[move.tile] += 1
    if move.type == EventType.URA:
        round.ura_kinds[round.uras_named] = move.value
        round.uras_named += 1
    else:
        round.indicators[round.indicators_named] = kind_of(move.tile)
        round.dora_kinds[round.indicators_named] = move.value
        round.indicators_named += 1
        _turn_up(table, round.indicators_due)


@inner
def _turn_up(table: Table, indicators: int) -> None:
    round = table.round
    round.indicators_due = indicators
    while round.indicators_shown < min(indicators, round.indicators_named):
        round.visible[round.indicators[round.indicators_shown]] += 1
        round.indicators_shown += 1


@inner
def _let_offer_pass(table: Table) -> None:
    """Nobody won on the offered tile: that is furiten for those who wait on it, yaku or not."""
    round = table.round
    if not is_offering(table) or is_closed_kan_offered(table):
        return
    for seat in range(table.players):
        if seat != round.actor:
            round.seats[seat].let_pass |= 1 << kind_of(round.tile)
            round.seats[seat].passed_unchanged |= 1 << kind_of(round.tile)
    if round.stick_owed:
        round.stick_owed = False
        table.scores[round.actor] -= RIICHI_STICK
        table.sticks += 1


@inner
def _end_ippatsu(table: Table) -> None:
    for player in table.round.seats:
        player.ippatsu = False


@inner
def _draw(table: Table, move: Move) -> None:
    round = table.round
    _let_offer_pass(table)
    round.replacement = is_replacement_due(table)
    if round.replacement:
        round.replacements += 1
        _end_ippatsu(table)  # only now, so that robbing the kan keeps it
        _turn_up(table, indicators_at_replacement(table))
    _take(table, move)
    round.phase, round.actor, round.tile, round.kuikae = Phase.TURN, move.seat, move.tile, 0
    round.wall -= 1


@inner
def _discard(table: Table, move: Move) -> None:
    round = table.round
    player = round.seats[move.seat]
    kind = kind_of(move.tile)
    _show(player, move.tile)
    remove_tile(player.hand, move.tile)
    if not move.flags & TSUMOGIRI:
        player.waits = waits(player.hand)
        player.passed_unchanged = 0
    if not player.riichi:
        player.let_pass = 0
    round.stick_owed = move.flags & DECLARES_RIICHI != 0
    player.ippatsu = round.stick_owed and table.rules.ippatsu != 0
    if round.stick_owed:
        player.riichi = True
        player.double_riichi = is_first_turn(table, move.seat)
    player.discards += 1
    _add_to_river(player.river, player.discards, kind, move.flags)
    player.discarded |= 1 << kind
    round.visible[kind] += 1
    round.phase, round.tile = Phase.DISCARD_OFFERED, move.tile
    _turn_up(table, indicators_after(table, round.kans))


@inner
def _add_to_river(river: Record, turn: int, kind: int, flags: int) -> None:
    """`turn` counts from 1."""
    river.kinds[turn - 1] = kind
    river.counts[kind] += 1
    river.first_turns[kind] = river.first_turns[kind] or turn
    river.declared_riichi |= only_if(flags & DECLARES_RIICHI != 0, kind)
    if flags & TSUMOGIRI:
        river.tsumogiri_streak += 1
    else:
        river.tsumogiri_streak = 0
        river.from_hand |= 1 << kind
        river.last_two_from_hand = river.last_from_hand | 1 << kind
        river.last_from_hand = 1 << kind


@inner
def _meld(table: Table, move: Move) -> None:
    round = table.round
    player = round.seats[move.seat]
    kind = kind_of(move.tile)
    _let_offer_pass(table)
    for own in members(own_kinds(move.type, kind)):
        round.visible[own] += own_copies(move.type)
        if player.unknown:
            player.hand.size -= own_copies(move.type)
            change_count(player.hand, own, own_copies(move.type))
            player.hand.reds = FIVES
    make_meld(player.hand, move.type, move.tile, move.flags & USES_RED != 0)
    player.passed_unchanged = 0
    round.interrupted = True
    if move.type in events.CALLS:
        _after_call(table, move.seat, kind)
    round.actor = move.seat
    if move.type not in events.KANS:
        round.phase, round.tile, round.kuikae = Phase.TURN, NO_TILE, kuikae(move.type, kind)
        player.waits = 0
        return
    can_be_robbed = move.type == EventType.ADDED_KAN or (
        move.type == EventType.CLOSED_KAN and table.rules.kokushi_robs_closed_kan != 0
    )
    round.phase = Phase.KAN_OFFERED if can_be_robbed else Phase.KAN_MADE
    round.tile = move.tile
    round.kans += 1
    round.kan_makers |= 1 << move.seat
    round.open_kan = move.type != EventType.CLOSED_KAN
    player.waits = waits(player.hand)


@inner
def _set_north_aside(table: Table, seat: int) -> None:
    round = table.round
    player = round.seats[seat]
    _show(player, NORTH)
    remove_tile(player.hand, NORTH)
    player.hand.norths += 1
    player.waits, player.passed_unchanged = waits(player.hand), 0
    round.visible[NORTH] += 1
    round.phase, round.tile = Phase.NORTH_OFFERED, NORTH
    round.interrupted, round.open_kan = True, False


@inner
def _after_call(table: Table, caller: int, kind: int) -> None:
    round = table.round
    round.seats[round.actor].was_called = True
    _end_ippatsu(table)
    triplets = melded_triplets(round.seats[caller].hand)
    for group in (DRAGONS, WINDS):  # pao: feeding the last set of daisangen or daisuushii
        if has(group, kind) and triplets & group == group:
            round.seats[caller].liable = round.actor

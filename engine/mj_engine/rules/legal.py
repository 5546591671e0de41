"""The moves that the rules allow a seat. Only its own hand and what is public count."""

from typing import NamedTuple

from mj_engine.compiling.bits import has, members, only_if, size
from mj_engine.compiling.jit import inner, lookup
from mj_engine.hand.hand import Hand, change_count, kind_of
from mj_engine.hand.shanten import orphans_shanten, shanten, waits
from mj_engine.hand.tiles import COPIES, NO_TILE, NORTH, ORPHANS, RUN_STARTS
from mj_engine.rules.decisions import CHOICE_OF_MELD, Choice
from mj_engine.rules.endings import forced_ending
from mj_engine.rules.events import CALLS, Ending, EventType
from mj_engine.rules.game import RIICHI_STICK
from mj_engine.rules.melding import own_kinds
from mj_engine.rules.table import (
    MAX_KANS,
    Phase,
    Table,
    is_closed_kan_offered,
    is_first_turn,
    is_furiten,
    is_offering,
    seat_after,
)
from mj_engine.rules.winning import win_value

CHI_CHOICES = 1 << Choice.CHI_LOW | 1 << Choice.CHI_MIDDLE | 1 << Choice.CHI_HIGH
CALL_CHOICES = CHI_CHOICES | 1 << Choice.PON | 1 << Choice.KAN
_MELD_OF_CALL = lookup({CHOICE_OF_MELD[call]: call for call in CALLS})


class Legal(NamedTuple):
    choices: int  # a set; empty if the seat has nothing to do
    discards: int  # kind sets
    riichis: int
    kans: int


@inner
def legal(table: Table, seat: int) -> Legal:
    if table.round.phase == Phase.TURN and seat == table.round.actor:
        return _turn_moves(table, seat)
    if is_offering(table) and seat != table.round.actor:
        return _reactions(table, seat)
    return Legal(0, 0, 0, 0)


@inner
def is_decision(moves: Legal) -> bool:
    return size(moves.choices) > 1 or size(moves.discards) > 1


@inner
def meld_of_call(choice: int) -> int:
    return _MELD_OF_CALL[choice]


@inner
def kuikae(call: int, kind: int) -> int:
    """The kinds that may not be discarded after a call: the called one, and its other end."""
    if call == EventType.CHI_LOW and has(RUN_STARTS, kind + 1):
        return 1 << kind | 1 << kind + 3
    if call == EventType.CHI_HIGH and kind >= 3 and has(RUN_STARTS, kind - 3):
        return 1 << kind | 1 << kind - 3
    return 1 << kind


@inner
def legal_discards(table: Table) -> int:
    """The kinds that the seat on turn may discard."""
    round = table.round
    player = round.seats[round.actor]
    return 1 << kind_of(round.tile) if player.riichi else player.hand.held & ~round.kuikae


@inner
def _turn_moves(table: Table, seat: int) -> Legal:
    round = table.round
    player = round.seats[seat]
    if round.tile == NO_TILE:
        return Legal(1 << Choice.DISCARD, legal_discards(table), 0, 0)
    riichis, kans = _riichi_discards(table, seat), own_kans(table, seat)
    kans |= only_if(can_set_north_aside(table, seat), NORTH)
    nine_terminals = is_first_turn(table, seat) and size(player.hand.held & ORPHANS) >= 9
    choices = (
        1 << Choice.DISCARD
        | only_if(riichis != 0, Choice.RIICHI)
        | only_if(kans != 0, Choice.KAN)
        | only_if(_can_win(table, seat), Choice.WIN)
        | only_if(nine_terminals and table.rules.abortive_draws != 0, Choice.ABORT)
    )
    return Legal(choices, legal_discards(table), riichis, kans)


@inner
def _reactions(table: Table, seat: int) -> Legal:
    round = table.round
    player = round.seats[seat]
    kind = kind_of(round.tile)
    may_ron = not is_closed_kan_offered(table) or orphans_shanten(player.hand) == 0
    choices = only_if(may_ron and not is_furiten(player) and _can_win(table, seat), Choice.WIN)
    if round.phase == Phase.DISCARD_OFFERED and not player.riichi:
        calls = only_if(player.hand.counts[kind] >= 2, Choice.PON)
        calls |= only_if(player.hand.counts[kind] >= 3 and _kan_is_possible(table), Choice.KAN)
        if table.players == 4 and seat == seat_after(table, round.actor, 1):
            for choice in members(CHI_CHOICES):
                calls |= only_if(_can_chi(player.hand, meld_of_call(choice), kind), choice)
        if calls and forced_ending(table) == Ending.UNSTATED:
            choices |= calls
    kans = only_if(has(choices, Choice.KAN), kind)
    return Legal(choices | only_if(choices != 0, Choice.PASS), 0, 0, kans)


@inner
def _can_win(table: Table, seat: int) -> bool:
    completes = has(table.round.seats[seat].waits, kind_of(table.round.tile))
    return completes and win_value(table, seat, 0).han > 0


@inner
def _can_chi(hand: Hand, chi: int, kind: int) -> bool:
    """The hand must hold the other two tiles, and then a discard that is not kuikae."""
    used = own_kinds(chi, kind)
    left = hand.held & ~used | hand.paired
    return used != 0 and hand.held & used == used and left & ~kuikae(chi, kind) != 0


@inner
def _kan_is_possible(table: Table) -> bool:
    return table.round.wall > 0 and table.round.kans < MAX_KANS


@inner
def own_kans(table: Table, seat: int) -> int:
    if not _kan_is_possible(table):
        return 0
    player = table.round.seats[seat]
    hand = player.hand
    kans = hand.pons & hand.held
    for kind in members(hand.quads):
        allowed = not player.riichi or (
            kind == kind_of(table.round.tile) and _waits_after_kan(hand, kind) == player.waits
        )
        kans |= only_if(allowed, kind)
    return kans


@inner
def can_set_north_aside(table: Table, seat: int) -> bool:
    """After a draw. In riichi, only the drawn tile may go."""
    player = table.round.seats[seat]
    is_free = table.round.tile == NORTH if player.riichi else has(player.hand.held, NORTH)
    return table.players == 3 and is_free and table.round.wall > 0


@inner
def _waits_after_kan(hand: Hand, kind: int) -> int:
    change_count(hand, kind, -COPIES)
    hand.melds += 1
    after = waits(hand)
    hand.melds -= 1
    change_count(hand, kind, COPIES)
    return after


@inner
def _riichi_discards(table: Table, seat: int) -> int:
    player = table.round.seats[seat]
    hand = player.hand
    if player.riichi or hand.calls or shanten(hand) > 0:
        return 0
    is_too_poor = table.rules.riichi_needs_points and table.scores[seat] < RIICHI_STICK
    least_wall = table.players if table.rules.riichi_needs_draw else 1
    if is_too_poor or table.round.wall < least_wall:
        return 0
    discards = 0
    for kind in members(hand.held):
        change_count(hand, kind, -1)
        discards |= only_if(shanten(hand) == 0, kind)
        change_count(hand, kind, 1)
    return discards

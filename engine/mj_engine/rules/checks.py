"""Whether an event from outside may be applied. Nothing indexes memory before it is vetted."""

from enum import IntEnum

from mj_engine.compiling.bits import has, lowest, members, size
from mj_engine.compiling.jit import inner, lookup
from mj_engine.hand.hand import copies_of, is_red, kind_of
from mj_engine.hand.tiles import COPIES, FIVES, KINDS, NORTH, TILES
from mj_engine.rules import events
from mj_engine.rules.apply import ending_of
from mj_engine.rules.decisions import CHOICE_OF_MELD, DISCARDING, Choice
from mj_engine.rules.endings import forced_ending, game_ends, next_round
from mj_engine.rules.events import (
    DECLARES_RIICHI,
    HAND_SIZE,
    SEATS,
    TSUMOGIRI,
    USES_RED,
    Ending,
    EventType,
)
from mj_engine.rules.game import MAX_COUNTERS
from mj_engine.rules.legal import can_set_north_aside, legal, legal_discards, own_kans
from mj_engine.rules.melding import own_copies, own_kinds
from mj_engine.rules.ruleset import MAX_SCORE
from mj_engine.rules.table import (
    ALWAYS,
    NORTH_FOUR,
    Move,
    Phase,
    Table,
    has_drawn_tile,
    indicators_after,
    is_offering,
    is_round_over,
    next_to_draw,
    steps_between,
    uras_due,
)

MAX_ROUNDS = 1000
_CHOICE_OF_MELD = lookup(CHOICE_OF_MELD)


class Fault(IntEnum):
    NONE = 0
    MALFORMED = 1
    OUT_OF_TURN = 2
    GAME_OVER = 3
    WRONG_START = 4
    INCOMPLETE_DEAL = 5
    TOO_MANY_COPIES = 6
    NOT_HELD = 7
    ILLEGAL = 8
    MISSING_INDICATOR = 9
    WRONG_ENDING = 10
    WRONG_RESULT = 11


EXPLANATIONS = {
    Fault.MALFORMED: "names a seat, tile or number that cannot be",
    Fault.OUT_OF_TURN: "comes out of turn",
    Fault.GAME_OVER: "comes after the rules have ended the game",
    Fault.WRONG_START: "does not follow from the round before",
    Fault.INCOMPLETE_DEAL: "comes before every seat has 13 tiles",
    Fault.TOO_MANY_COPIES: "uses a tile more often than the set holds it",
    Fault.NOT_HELD: "needs a tile that the seat does not hold",
    Fault.ILLEGAL: "is not a legal move",
    Fault.MISSING_INDICATOR: "comes without a dora or ura indicator that is due",
    Fault.WRONG_ENDING: "does not end the round as the rules do",
    Fault.WRONG_RESULT: "is not settled as the rules settle it",
}


@inner
def choice_of(table: Table, move: Move) -> int:
    """The choice that a seat's move stands for."""
    if move.type == EventType.DISCARD:
        return Choice.RIICHI.value if move.flags & DECLARES_RIICHI else Choice.DISCARD.value
    if move.type in events.MELDS:
        return _CHOICE_OF_MELD[move.type]
    if move.type == EventType.KITA:
        return Choice.KAN.value
    if move.type == EventType.RYUUKYOKU and table.round.phase == Phase.TURN:
        return Choice.ABORT.value
    return Choice.WIN.value


@inner
def fault_of(table: Table, move: Move) -> Fault:
    round = table.round
    if not (0 <= move.type < events.EVENT_TYPES and 0 <= move.seat < table.players):
        return Fault.MALFORMED
    if not (0 <= move.tile < TILES and (table.rules.red_fives or not is_red(move.tile))):
        return Fault.MALFORMED
    if move.type in events.CONNECTIONS:
        return Fault.NONE
    if move.type == EventType.ROUND:
        return _round_fault(table, move)
    if round.phase == Phase.NEW_GAME or (is_round_over(table) and move.type != EventType.WIN):
        return Fault.OUT_OF_TURN
    if move.type == EventType.DEAL or move.type in events.ROUND_FACTS:
        return _start_fault(table, move)
    if move.type in events.INDICATORS:
        return _indicator_fault(table, move)
    if round.indicators_named < round.indicators_due:
        return Fault.MISSING_INDICATOR
    if move.type == EventType.DRAW:
        return _draw_fault(table, move)
    if move.type == EventType.RYUUKYOKU:
        return _ryuukyoku_fault(table, move)
    if round.uras_named and move.type != EventType.WIN:
        return Fault.OUT_OF_TURN
    return _move_fault(table, move)


@inner
def _round_fault(table: Table, move: Move) -> Fault:
    if not 0 <= move.value <= NORTH_FOUR or table.rounds >= MAX_ROUNDS:
        return Fault.MALFORMED
    if not table.rounds:
        return Fault.NONE if move.value % SEATS < table.players else Fault.MALFORMED
    if not is_round_over(table):
        return Fault.OUT_OF_TURN
    if game_ends(table) == ALWAYS:
        return Fault.GAME_OVER
    number, dealer, _ = next_round(table)
    return Fault.NONE if move.value == number and move.seat == dealer else Fault.WRONG_START


@inner
def _start_fault(table: Table, move: Move) -> Fault:
    if table.round.phase != Phase.DEALING:
        return Fault.OUT_OF_TURN
    if move.type == EventType.DEAL:
        is_full = table.round.seats[move.seat].hand.size == HAND_SIZE
        return Fault.OUT_OF_TURN if is_full else _supply_fault(table, move.tile)
    if table.rounds > 1:  # without bankruptcy, a dealer's long run can pass any limit
        return Fault.NONE if move.value == _expected_start(table, move) else Fault.WRONG_START
    least, most = 0, MAX_COUNTERS
    if move.type == EventType.SCORE:
        least, most = 0 if table.rules.bankruptcy else -MAX_SCORE, MAX_SCORE
    return Fault.NONE if least <= move.value <= most else Fault.MALFORMED


@inner
def _expected_start(table: Table, move: Move) -> int:
    if move.type == EventType.SCORE:
        return table.scores[move.seat]
    return table.honba if move.type == EventType.HONBA else table.sticks


@inner
def _supply_fault(table: Table, tile: int) -> Fault:
    plain = COPIES - 1 if table.rules.red_fives and has(FIVES, tile) else COPIES
    supply = plain
    if is_red(tile):  # three players have no 5m at all
        supply = 1 if table.round.used[kind_of(tile)] < COPIES else 0
    return Fault.NONE if table.round.used[tile] < supply else Fault.TOO_MANY_COPIES


@inner
def _indicator_fault(table: Table, move: Move) -> Fault:
    round = table.round
    if not 0 <= move.value < KINDS:
        return Fault.MALFORMED
    if move.type == EventType.DORA:
        is_wanted = round.indicators_named < indicators_after(table, round.kans)
    else:
        is_wanted = round.uras_named < uras_due(table)
    return _supply_fault(table, move.tile) if is_wanted else Fault.OUT_OF_TURN


@inner
def _draw_fault(table: Table, move: Move) -> Fault:
    round = table.round
    if round.phase == Phase.TURN or move.seat != next_to_draw(table):
        return Fault.OUT_OF_TURN
    if forced_ending(table) != Ending.UNSTATED:
        return Fault.WRONG_ENDING
    if round.phase == Phase.DEALING:
        for seat in range(table.players):
            if round.seats[seat].hand.size < HAND_SIZE:
                return Fault.INCOMPLETE_DEAL
    return _supply_fault(table, move.tile)


@inner
def _ryuukyoku_fault(table: Table, move: Move) -> Fault:
    ending = ending_of(table, move)
    if ending == Ending.NINE_TERMINALS:
        is_right = has(legal(table, table.round.actor).choices, Choice.ABORT)
    elif ending == Ending.TRIPLE_RON:
        is_right = is_offering(table) and table.rules.ron_winners == 2
        for seat in range(SEATS):
            is_right &= seat == table.round.actor or has(legal(table, seat).choices, Choice.WIN)
    else:
        is_right = ending == forced_ending(table)
    return Fault.NONE if is_right else Fault.WRONG_ENDING


@inner
def _move_fault(table: Table, move: Move) -> Fault:
    round = table.round
    choice = choice_of(table, move)
    is_its_turn = round.phase == Phase.TURN and move.seat == round.actor
    if choice == Choice.DISCARD and is_its_turn:  # most moves are, and need not wait for `legal`
        return _discard_fault(table, move, legal_discards(table))
    moves = legal(table, move.seat)
    if not has(moves.choices, choice):
        is_claim = is_offering(table) and move.seat != round.actor and choice not in DISCARDING
        return Fault.ILLEGAL if is_claim or is_its_turn else Fault.OUT_OF_TURN
    if move.type == EventType.WIN:
        return _win_fault(table, move)
    if choice == Choice.RIICHI:
        return _discard_fault(table, move, moves.riichis)
    if move.type == EventType.KITA:
        is_right = not is_offering(table) and can_set_north_aside(table, move.seat)
        return Fault.NONE if is_right and move.tile == NORTH else Fault.ILLEGAL
    hand = round.seats[move.seat].hand
    kind = kind_of(move.tile)
    if move.type in events.CALLS:
        is_right = is_offering(table) and move.tile == round.tile and move.value == round.actor
    else:
        is_added = move.type == EventType.ADDED_KAN
        is_right = not is_offering(table) and has(own_kans(table, move.seat), kind)
        is_right &= is_added == has(hand.pons, kind)
    return _meld_tiles_fault(table, move) if is_right else Fault.ILLEGAL


@inner
def _discard_fault(table: Table, move: Move, allowed: int) -> Fault:
    player = table.round.seats[move.seat]
    is_drawn_tile = move.tile == table.round.tile and has_drawn_tile(table)
    if move.flags & TSUMOGIRI:
        if not is_drawn_tile:
            return Fault.NOT_HELD
    elif copies_of(player.hand, move.tile) < (2 if is_drawn_tile else 1):  # besides the drawn one
        return Fault.NOT_HELD
    elif player.riichi:
        return Fault.ILLEGAL
    return Fault.NONE if has(allowed, kind_of(move.tile)) else Fault.ILLEGAL


@inner
def _meld_tiles_fault(table: Table, move: Move) -> Fault:
    hand = table.round.seats[move.seat].hand
    kinds = own_kinds(move.type, kind_of(move.tile))
    if move.type == EventType.ADDED_KAN:
        is_held = copies_of(hand, move.tile) > 0
    elif move.flags & USES_RED:
        is_held = hand.reds & kinds != 0
    else:
        fives = kinds & FIVES
        is_held = not fives or copies_of(hand, lowest(fives)) >= own_copies(move.type)
    return Fault.NONE if is_held else Fault.NOT_HELD


@inner
def _win_fault(table: Table, move: Move) -> Fault:
    round = table.round
    if move.value != round.actor:
        return Fault.ILLEGAL
    if is_round_over(table):  # a further ron, which comes after the others in turn order
        if not 0 < size(round.winners) < table.rules.ron_winners:
            return Fault.OUT_OF_TURN
        steps = steps_between(table, round.actor, move.seat)
        for earlier in members(round.winners):
            if steps <= steps_between(table, round.actor, earlier):
                return Fault.OUT_OF_TURN
    if round.seats[move.seat].riichi and round.uras_named < uras_due(table):
        return Fault.MISSING_INDICATOR
    return Fault.NONE

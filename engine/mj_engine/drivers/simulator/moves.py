"""From a player's action, which is a choice and a tile, to the concrete move."""

from mj_engine.compiling.bits import has
from mj_engine.compiling.jit import Record, inner
from mj_engine.hand.hand import copies_of, is_red, kind_of, plainest, red_five
from mj_engine.hand.tiles import FIVES, NORTH, TILES
from mj_engine.rules.checks import Fault, fault_of
from mj_engine.rules.decisions import CHOICES, DISCARDING, NAMING_A_TILE, Choice
from mj_engine.rules.events import DECLARES_RIICHI, TSUMOGIRI, USES_RED, Ending, EventType
from mj_engine.rules.legal import meld_of_call
from mj_engine.rules.melding import own_kinds
from mj_engine.rules.table import Move, Phase, Table, has_drawn_tile

USUAL = -1
"""In place of flags: keep a red five where a plain one will do, use it in a call, and prefer the
drawn tile to its twin in the hand. With three players, set a north aside and make no kan of it."""


@inner
def is_allowed(table: Table, action: Record, choice: int, tile: int, flags: int) -> bool:
    """Whether the seat of an ACTION record may answer it so. Any numbers may be passed."""
    if not (0 <= choice < CHOICES and has(action.legal_choices, choice)):
        return False
    if choice in NAMING_A_TILE:
        kinds = action.legal_riichis if choice == Choice.RIICHI else action.legal_discards
        kinds = action.legal_kans if choice == Choice.KAN else kinds
        if not (0 <= tile < TILES and has(kinds, kind_of(tile))):
            return False
    if choice in (Choice.WIN, Choice.ABORT, Choice.PASS):
        return True
    if flags == USUAL:
        if choice not in DISCARDING or not is_red(tile):
            return True
    elif flags != 0 and flags != (TSUMOGIRI if choice in DISCARDING else USES_RED):
        return False
    return fault_of(table, concrete_move(table, action.seat, choice, tile, flags)) == Fault.NONE


@inner
def concrete_move(table: Table, seat: int, choice: int, tile: int, flags: int) -> Move:
    """The event of any choice but PASS."""
    round = table.round
    if choice in DISCARDING:
        return _discard(table, seat, choice, tile, flags)
    if choice == Choice.WIN:
        return Move(EventType.WIN.value, seat, 0, 0, round.actor)
    if choice == Choice.ABORT:
        return Move(EventType.RYUUKYOKU.value, 0, 0, 0, Ending.NINE_TERMINALS.value)
    hand = round.seats[seat].hand
    if round.phase != Phase.TURN:
        call = meld_of_call(choice)
        if flags == USUAL:
            flags = USES_RED if hand.reds & own_kinds(call, kind_of(round.tile)) else 0
        return Move(call, seat, round.tile, flags, round.actor)
    kind = kind_of(tile)
    if kind == NORTH and table.players == 3 and flags == USUAL:
        return Move(EventType.KITA.value, seat, NORTH, 0, 0)
    if has(hand.pons, kind):
        return Move(EventType.ADDED_KAN.value, seat, plainest(hand, kind), 0, 0)
    return Move(EventType.CLOSED_KAN.value, seat, kind, USES_RED if has(hand.reds, kind) else 0, 0)


@inner
def _discard(table: Table, seat: int, choice: int, tile: int, flags: int) -> Move:
    player, drawn = table.round.seats[seat], table.round.tile
    if flags == USUAL:
        if has(FIVES, tile) and (
            not copies_of(player.hand, tile) or (player.riichi and drawn == red_five(tile))
        ):
            tile = red_five(tile)
        flags = TSUMOGIRI if tile == drawn and has_drawn_tile(table) else 0
    if choice == Choice.RIICHI:
        flags |= DECLARES_RIICHI
    return Move(EventType.DISCARD.value, seat, tile, flags, 0)

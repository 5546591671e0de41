"""The state of one table, and the plain questions that rules and features ask of it."""

from enum import IntEnum
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mj_engine.compiling.jit import Record, as_int, blank, inner
from mj_engine.hand.hand import HAND
from mj_engine.hand.tiles import EAST, KINDS, TILES
from mj_engine.rules.events import SEATS, Ending
from mj_engine.rules.game import STARTING_SCORE, Rules
from mj_engine.rules.results import RESULT
from mj_engine.rules.river import RIVER

LIVE_DRAWS = 70
MAX_KANS = 4
NORTH_FOUR = 4 * SEATS - 1  # the number of the last round that has a wind
NEVER, ALWAYS, EITHER = 0, 1, 2
_CERTAINTY = {False: NEVER, True: ALWAYS, None: EITHER}


class Phase(IntEnum):
    NEW_GAME = 0
    DEALING = 1
    TURN = 2  # the actor has drawn or called, and has a tile too many
    DISCARD_OFFERED = 3
    KAN_OFFERED = 4  # an added kan, which can be robbed
    KAN_MADE = 5


class Move(NamedTuple):
    """An EVENT's fields."""

    type: int
    seat: int
    tile: int
    flags: int
    value: int


Seat = Record
SEAT = np.dtype(
    [
        ("hand", HAND),
        ("unknown", "?"),  # its concealed tiles were dealt face down; `hand` holds only its melds
        ("riichi", "?"),
        ("double_riichi", "?"),
        ("ippatsu", "?"),
        ("was_called", "?"),  # one of its discards
        ("discards", "i8"),
        ("river", RIVER),
        ("liable", "i8"),  # the seat under pao for this hand, or NOBODY
        # Kind sets:
        ("waits", "i8"),
        ("discarded", "i8"),
        ("let_pass", "i8"),  # since its last discard, or since riichi
        ("passed_unchanged", "i8"),  # since its hand last changed
    ],
    align=True,
)

ROUND = np.dtype(
    [
        ("seats", SEAT, SEATS),
        ("phase", "i8"),
        ("ending", "i8"),  # UNSTATED until the round is over; the phase then stays as it was
        ("winners", "i8"),  # a set of seats
        ("actor", "i8"),  # whose turn it is, or was
        ("tile", "i8"),  # the one just drawn or offered; NO_TILE after a call
        ("kuikae", "i8"),  # the kinds that may not be discarded in this turn
        ("wall", "i8"),  # draws left
        ("kans", "i8"),
        ("kan_makers", "i8"),  # a set of seats
        ("replacement", "?"),  # the tile just drawn replaced a kan's
        ("open_kan", "?"),  # the latest kan was not a closed one
        ("interrupted", "?"),  # by any call or kan
        ("stick_owed", "?"),  # the offered discard declared riichi
        ("indicators", "i1", 1 + MAX_KANS),  # kinds, as far as events have named them
        ("dora_kinds", "i1", 1 + MAX_KANS),
        ("ura_kinds", "i1", 1 + MAX_KANS),
        ("indicators_named", "i8"),
        ("indicators_due", "i8"),  # how many the rules have turned up
        ("indicators_shown", "i8"),  # the lesser of those two
        ("uras_named", "i8"),
        ("visible", "i1", KINDS),  # copies in rivers, melds and shown indicators
        ("used", "i1", TILES),  # copies that left the wall. Not public: only for checking events
    ],
    align=True,
)

Table = Record
TABLE = np.dtype(
    [
        ("red_fives", "?"),
        ("open_tanyao", "?"),
        ("last_number", "i8"),  # of the game's last round, without an extension
        ("tenpai_stop", "i8"),  # NEVER, ALWAYS or EITHER
        ("short_extension", "i8"),  # the same
        ("absent", "i8"),  # a set of seats
        ("scores", "i8", SEATS),
        ("rounds", "i8"),  # begun so far
        ("number", "i8"),
        ("dealer", "i8"),
        ("honba", "i8"),
        ("sticks", "i8"),
        ("dealer_stays", "?"),  # once the round is over
        ("round", ROUND),
        ("result", RESULT),  # the latest
    ],
    align=True,
)

# Assigning one of these clears a record in a single copy.
BLANK_ROUND = np.zeros(1, ROUND)
BLANK_RESULT = np.zeros(1, RESULT)


def new_tables(count: int, rules: Rules) -> NDArray[np.void]:
    return np.frombuffer(bytearray(_new_table(rules) * count), TABLE)


@cache
def _new_table(rules: Rules) -> bytes:
    tables = blank(1, TABLE)
    tables["red_fives"] = rules.red_fives
    tables["open_tanyao"] = rules.open_tanyao
    tables["last_number"] = (2 if rules.hanchan else 1) * SEATS - 1
    tables["tenpai_stop"] = _CERTAINTY[rules.tenpai_stop]
    tables["short_extension"] = _CERTAINTY[rules.short_extension]
    tables["scores"] = STARTING_SCORE
    return tables.tobytes()


@inner
def move_of(event: Record) -> Move:
    type, seat, tile = as_int(event.type), as_int(event.seat), as_int(event.tile)
    return Move(type, seat, tile, as_int(event.flags), as_int(event.value))


@inner
def seat_after(seat: int, steps: int) -> int:
    return (seat + steps) % SEATS


@inner
def steps_between(start: int, seat: int) -> int:
    return (seat - start) % SEATS


@inner
def next_to_draw(table: Table) -> int:
    """If nobody claims the offered tile. After a kan, that is its maker."""
    return seat_after(table.round.actor, 1 if table.round.phase == Phase.DISCARD_OFFERED else 0)


@inner
def seat_wind(table: Table, seat: int) -> int:
    return EAST + steps_between(table.dealer, seat)


@inner
def round_wind(table: Table) -> int:
    return EAST + table.number // SEATS


@inner
def rank_of(table: Table, seat: int) -> int:
    """0 is first. Of equal scores, the seat that dealt earlier ranks higher."""
    first_dealer = seat_after(table.dealer, -table.number)
    rank = 0
    for other in range(SEATS):
        earlier = steps_between(first_dealer, other) < steps_between(first_dealer, seat)
        lead = table.scores[other] - table.scores[seat]
        rank += 1 if lead > 0 or (lead == 0 and earlier) else 0
    return rank


@inner
def furiten_kinds(player: Seat) -> int:
    """The kinds that make a seat furiten if it waits on any of them."""
    return player.discarded | player.let_pass


@inner
def is_furiten(player: Seat) -> bool:
    return player.waits & furiten_kinds(player) != 0


@inner
def is_first_turn(table: Table, seat: int) -> bool:
    return table.round.seats[seat].discards == 0 and not table.round.interrupted


@inner
def is_offering(table: Table) -> bool:
    return table.round.phase in (Phase.DISCARD_OFFERED, Phase.KAN_OFFERED)


@inner
def is_after_kan(table: Table) -> bool:
    """Whether the next draw is a replacement."""
    return table.round.phase in (Phase.KAN_OFFERED, Phase.KAN_MADE)


@inner
def indicators_at_replacement(table: Table) -> int:
    """A closed kan's indicator is turned up at once; an open kan's waits for the discard."""
    return table.round.kans if table.round.open_kan else 1 + table.round.kans


@inner
def is_round_over(table: Table) -> bool:
    return table.round.ending != Ending.UNSTATED

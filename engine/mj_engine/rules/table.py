"""The state of one table, and the plain questions that rules and features ask of it."""

from enum import IntEnum
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mj_engine.compiling.jit import Record, as_int, blank, inner
from mj_engine.hand.hand import HAND
from mj_engine.hand.tiles import COPIES, EAST, KINDS, NO_TILE, NOT_FOR_THREE, TILES
from mj_engine.rules.events import HAND_SIZE, SEATS, Ending
from mj_engine.rules.results import RESULT
from mj_engine.rules.ruleset import RULE_NAMES, Rules

DEAD_WALL = 14
WALL_SIZE = {4: KINDS * COPIES, 3: (KINDS - NOT_FOR_THREE.bit_count()) * COPIES}
LIVE_DRAWS = {
    players: size - DEAD_WALL - players * HAND_SIZE for players, size in WALL_SIZE.items()
}
"""By the number of players, as is the size of the wall."""
MAX_KANS = 4
NORTH_FOUR = 4 * SEATS - 1  # the highest number that a round can have
NEVER, ALWAYS, EITHER = int(False), int(True), 2


class Phase(IntEnum):
    NEW_GAME = 0
    DEALING = 1
    TURN = 2  # the actor has drawn or called, and has a tile too many
    DISCARD_OFFERED = 3
    KAN_OFFERED = 4  # a kan that can be robbed
    KAN_MADE = 5
    NORTH_OFFERED = 6  # it was set aside, and can be won on


class Move(NamedTuple):
    """An EVENT's fields."""

    type: int
    seat: int
    tile: int
    flags: int
    value: int


_MAX_DISCARDS = 48  # 18 turns, and one more for each of the 16 calls there can be, fit well

# A seat's discards, with the tallies that every observation would otherwise count anew.
RIVER = np.dtype(
    [
        ("kinds", "i1", _MAX_DISCARDS),  # in order
        ("counts", "i1", KINDS),
        ("first_turns", "i1", KINDS),  # 0 for a kind that is not there
        ("tsumogiri_streak", "i8"),
        # Kind sets:
        ("from_hand", "i8"),  # not tsumogiri
        ("last_from_hand", "i8"),
        ("last_two_from_hand", "i8"),
        ("declared_riichi", "i8"),
    ],
    align=True,
)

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
        ("replacement", "?"),  # the tile just drawn replaced a kan's, or a north
        ("replacements", "i8"),  # drawn so far
        ("open_kan", "?"),  # the latest kan or kita was an open or added kan
        ("interrupted", "?"),  # by any call, kan or kita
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

# The fields of Rules that bear on play. One that may be None is NEVER, ALWAYS or EITHER.
RULES = np.dtype([(name, "i4") for name in RULE_NAMES if name not in ("uma", "oka")])

Table = Record
TABLE = np.dtype(
    [
        ("rules", RULES),
        ("players", "i8"),
        ("wall_size", "i8"),
        ("live_draws", "i8"),
        ("last_number", "i8"),  # of the game's last round, without an extension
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


@lru_cache(maxsize=1024)
def _new_table(rules: Rules) -> bytes:
    tables = blank(1, TABLE)
    for name in RULES.names or ():
        value = getattr(rules, name)
        tables["rules"][name] = EITHER if value is None else value
    tables["players"], tables["wall_size"] = rules.players, WALL_SIZE[rules.players]
    tables["live_draws"] = LIVE_DRAWS[rules.players]
    tables["last_number"] = (SEATS if rules.hanchan else 0) + rules.players - 1
    tables["scores"][:, : rules.players] = rules.starting_score
    return tables.tobytes()


@inner
def move_of(event: Record) -> Move:
    type, seat, tile = as_int(event.type), as_int(event.seat), as_int(event.tile)
    return Move(type, seat, tile, as_int(event.flags), as_int(event.value))


@inner
def seat_after(table: Table, seat: int, steps: int) -> int:
    """`steps` is less than a full circle. A remainder would cost a division."""
    return seat + steps if seat + steps < table.players else seat + steps - table.players


@inner
def steps_between(table: Table, start: int, seat: int) -> int:
    return seat - start if seat >= start else seat - start + table.players


@inner
def next_to_draw(table: Table) -> int:
    """If nobody claims the offered tile. After a kan or a kita, that is its maker."""
    steps = 1 if table.round.phase == Phase.DISCARD_OFFERED else 0
    return seat_after(table, table.round.actor, steps)


@inner
def deals_left(table: Table) -> int:
    """Without an extension. Round numbers go in fours, so three players skip one in each wind."""
    winds = table.last_number // SEATS - table.number // SEATS
    return max(winds * table.players + table.last_number % SEATS - table.number % SEATS, 0)


@inner
def seat_wind(table: Table, seat: int) -> int:
    return EAST + steps_between(table, table.dealer, seat)


@inner
def round_wind(table: Table) -> int:
    return EAST + table.number // SEATS


@inner
def rank_of(table: Table, seat: int) -> int:
    """0 is first. Of equal scores, the seat that dealt earlier ranks higher."""
    first_dealer = steps_between(table, table.number % SEATS, table.dealer)
    own_turn, rank = steps_between(table, first_dealer, seat), 0
    for other in range(table.players):
        lead = table.scores[other] - table.scores[seat]
        dealt_earlier = steps_between(table, first_dealer, other) < own_turn
        rank += lead > 0 or (lead == 0 and dealt_earlier)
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
def has_drawn_tile(table: Table) -> bool:
    """Whether the actor, on its turn, can tell one tile from the others as the one just drawn."""
    is_first_draw = table.round.wall == table.live_draws - 1 and not table.round.interrupted
    return table.round.tile != NO_TILE and not (is_first_draw and table.rules.dealer_gets_fourteen)


@inner
def is_offering(table: Table) -> bool:
    return table.round.phase in (Phase.DISCARD_OFFERED, Phase.KAN_OFFERED, Phase.NORTH_OFFERED)


@inner
def is_closed_kan_offered(table: Table) -> bool:
    return table.round.phase == Phase.KAN_OFFERED and not table.round.open_kan


@inner
def is_replacement_due(table: Table) -> bool:
    return table.round.phase in (Phase.KAN_OFFERED, Phase.KAN_MADE, Phase.NORTH_OFFERED)


@inner
def indicators_after(table: Table, kans: int) -> int:
    return 1 + kans if table.rules.kan_dora else 1


@inner
def indicators_at_replacement(table: Table) -> int:
    """A closed kan's indicator is turned up at once; an open kan's may wait for the discard."""
    waits = table.round.open_kan and not table.rules.open_kan_dora_at_once
    return indicators_after(table, table.round.kans - 1 if waits else table.round.kans)


@inner
def uras_due(table: Table) -> int:
    """How many ura indicators a winner in riichi is shown."""
    return table.round.indicators_shown if table.rules.ura_dora else 0


@inner
def is_round_over(table: Table) -> bool:
    return table.round.ending != Ending.UNSTATED

"""When a round ends without a winner, what the next round is, and when the game is over."""

from mj_engine.compiling.bits import size
from mj_engine.compiling.jit import inner
from mj_engine.hand.tiles import ORPHANS, WINDS
from mj_engine.rules.events import SEATS, Ending
from mj_engine.rules.game import RIICHI_STICK, TARGET_SCORE
from mj_engine.rules.table import (
    ALWAYS,
    MAX_KANS,
    NEVER,
    NORTH_FOUR,
    Phase,
    Seat,
    Table,
    rank_of,
    seat_after,
)


@inner
def forced_ending(table: Table) -> int:
    """How the round ends if the offered discard escapes ron; UNSTATED if play goes on."""
    round = table.round
    if round.phase != Phase.DISCARD_OFFERED:
        return Ending.UNSTATED.value
    riichis = discards = discarded = nagashis = 0
    for player in round.seats:
        riichis += player.riichi
        discards += player.discards
        discarded |= player.discarded
        nagashis += has_nagashi(player)
    if riichis == SEATS:
        return Ending.FOUR_RIICHI.value
    if round.kans == MAX_KANS and size(round.kan_makers) > 1:
        return Ending.FOUR_KANS.value
    if discards == SEATS and not round.interrupted and size(discarded) == 1 and discarded & WINDS:
        return Ending.FOUR_WINDS.value
    if round.wall == 0:
        return Ending.NAGASHI.value if nagashis else Ending.EXHAUSTED.value
    return Ending.UNSTATED.value


@inner
def has_nagashi(player: Seat) -> bool:
    return not player.discarded & ~ORPHANS and not player.was_called


@inner
def is_abort(ending: int) -> bool:
    return ending >= Ending.NINE_TERMINALS


@inner
def next_round(table: Table) -> tuple[int, int, int]:
    """The number, dealer and honba of the round after the one that is over."""
    honba = table.honba + 1 if table.dealer_stays or not table.round.winners else 0
    passes = not table.dealer_stays
    return table.number + passes, seat_after(table.dealer, passes + 0), honba


@inner
def game_ends(table: Table) -> int:
    """Whether the round that is over was the game's last: NEVER, ALWAYS or EITHER."""
    lowest = highest = table.scores[0]
    for score in table.scores:
        lowest, highest = min(lowest, score), max(highest, score)
    if lowest < 0:
        return ALWAYS
    if table.number < table.last_number or is_abort(table.round.ending):
        return NEVER
    if not table.dealer_stays:
        if highest >= TARGET_SCORE or table.number == NORTH_FOUR:
            return ALWAYS
        return table.short_extension if table.number == table.last_number + SEATS else NEVER
    if rank_of(table, table.dealer) > 0 or highest < TARGET_SCORE:
        return NEVER
    return ALWAYS if table.round.winners else table.tenpai_stop


@inner
def final_score(table: Table, seat: int) -> int:
    """Sticks left on the table go to the first place."""
    return table.scores[seat] + RIICHI_STICK * table.sticks * (rank_of(table, seat) == 0)

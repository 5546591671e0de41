"""When a round ends without a winner, what the next round is, and when the game is over."""

from mj_engine.compiling.bits import size
from mj_engine.compiling.jit import Record, inner
from mj_engine.hand.tiles import ORPHANS, WINDS
from mj_engine.rules.events import ABORTS, SEATS, Ending
from mj_engine.rules.game import RIICHI_STICK, TARGET_SCORE
from mj_engine.rules.table import (
    ALWAYS,
    MAX_KANS,
    NEVER,
    NORTH_FOUR,
    Phase,
    Seat,
    Table,
    is_round_over,
    rank_of,
    seat_after,
)

STANDINGS_FIELDS = [("finished", "?"), ("scores", "i8", SEATS), ("ranks", "i8", SEATS)]


@inner
def forced_ending(table: Table) -> int:
    """How the round ends if the offered discard escapes ron; UNSTATED if play goes on."""
    round = table.round
    if round.phase != Phase.DISCARD_OFFERED:
        return Ending.UNSTATED.value
    all_riichi, any_nagashi, discards, discarded = True, False, 0, 0
    for player in round.seats:
        all_riichi &= player.riichi
        any_nagashi |= has_nagashi(player)
        discards += player.discards
        discarded |= player.discarded
    if all_riichi:
        return Ending.FOUR_RIICHI.value
    if round.kans == MAX_KANS and size(round.kan_makers) > 1:
        return Ending.FOUR_KANS.value
    if discards == SEATS and not round.interrupted and size(discarded) == 1 and discarded & WINDS:
        return Ending.FOUR_WINDS.value
    if round.wall == 0:
        return Ending.NAGASHI.value if any_nagashi else Ending.EXHAUSTED.value
    return Ending.UNSTATED.value


@inner
def has_nagashi(player: Seat) -> bool:
    return not player.discarded & ~ORPHANS and not player.was_called


@inner
def next_round(table: Table) -> tuple[int, int, int]:
    """The number, dealer and honba of the round after the one that is over."""
    if table.dealer_stays:
        return table.number, table.dealer, table.honba + 1
    honba = 0 if table.round.winners else table.honba + 1
    return table.number + 1, seat_after(table.dealer, 1), honba


@inner
def game_ends(table: Table) -> int:
    """Whether the round that is over was the game's last: NEVER, ALWAYS or EITHER."""
    lowest = highest = table.scores[0]
    for score in table.scores:
        lowest, highest = min(lowest, score), max(highest, score)
    if lowest < 0:
        return ALWAYS
    if table.number < table.last_number or table.round.ending in ABORTS:
        return NEVER
    if not table.dealer_stays:
        if highest >= TARGET_SCORE or table.number == NORTH_FOUR:
            return ALWAYS
        return table.short_extension if table.number == table.last_number + SEATS else NEVER
    if rank_of(table, table.dealer) > 0 or highest < TARGET_SCORE:
        return NEVER
    return ALWAYS if table.round.winners else table.tenpai_stop


@inner
def write_standings(table: Table, standings: Record) -> None:
    """Fill in a record's STANDINGS_FIELDS. Leftover sticks go to the first place."""
    standings.finished = is_round_over(table) and game_ends(table) != NEVER
    for seat in range(SEATS):
        standings.scores[seat], standings.ranks[seat] = table.scores[seat], 1 + rank_of(table, seat)
        if standings.finished and standings.ranks[seat] == 1:
            standings.scores[seat] += RIICHI_STICK * table.sticks

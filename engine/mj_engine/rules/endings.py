"""When a round ends without a winner, what the next round is, and when the game is over."""

from mj_engine.compiling.bits import size
from mj_engine.compiling.jit import Record, inner
from mj_engine.hand.tiles import ORPHANS, WINDS
from mj_engine.rules.events import ABORTS, SEATS, Ending
from mj_engine.rules.game import RIICHI_STICK
from mj_engine.rules.table import (
    ALWAYS,
    MAX_KANS,
    NEVER,
    Phase,
    Seat,
    Table,
    is_round_over,
    rank_of,
    seat_after,
)

_NORTH_ONE = 3 * SEATS

STANDINGS_FIELDS = [("finished", "?"), ("scores", "i8", SEATS), ("ranks", "i8", SEATS)]


@inner
def forced_ending(table: Table) -> int:
    """How the round ends if the offered discard escapes ron; UNSTATED if play goes on."""
    round = table.round
    if round.phase != Phase.DISCARD_OFFERED:
        return Ending.UNSTATED.value
    abort = _forced_abort(table) if table.rules.abortive_draws else Ending.UNSTATED.value
    if abort != Ending.UNSTATED or round.wall > 0:
        return abort
    for seat in range(table.players):
        if table.rules.nagashi_mangan and has_nagashi(round.seats[seat]):
            return Ending.NAGASHI.value
    return Ending.EXHAUSTED.value


@inner
def _forced_abort(table: Table) -> int:
    """Four riichi and four winds take four players."""
    round = table.round
    all_riichi, all_discarded_once, discarded = True, not round.interrupted, 0
    for player in round.seats:
        all_riichi &= player.riichi
        all_discarded_once &= player.discards == 1
        discarded |= player.discarded
    if all_riichi:
        return Ending.FOUR_RIICHI.value
    if round.kans == MAX_KANS and size(round.kan_makers) > 1:
        return Ending.FOUR_KANS.value
    if all_discarded_once and size(discarded) == 1 and discarded & WINDS:
        return Ending.FOUR_WINDS.value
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
    wind, deal = divmod(table.number, SEATS)
    number = table.number + 1 if deal + 1 < table.players else (wind + 1) * SEATS
    return number, seat_after(table, table.dealer, 1), honba


@inner
def game_ends(table: Table) -> int:
    """Whether the round that is over was the game's last: NEVER, ALWAYS or EITHER."""
    rules = table.rules
    lowest = highest = table.scores[0]
    for seat in range(table.players):
        lowest, highest = min(lowest, table.scores[seat]), max(highest, table.scores[seat])
    if lowest < 0 and rules.bankruptcy:
        return ALWAYS
    if table.number < table.last_number or table.round.ending in ABORTS:
        return NEVER
    is_decided = highest >= rules.target_score or not rules.extension
    if not table.dealer_stays:
        if is_decided or table.number == _NORTH_ONE + table.players - 1:
            return ALWAYS
        return rules.short_extension if table.number == table.last_number + SEATS else NEVER
    if not (rules.dealer_stop and is_decided and rank_of(table, table.dealer) == 0):
        return NEVER
    return ALWAYS if table.round.winners else rules.tenpai_stop


@inner
def write_standings(table: Table, standings: Record) -> None:
    """Fill in a record's STANDINGS_FIELDS. Leftover sticks go to the first place."""
    standings.finished = is_round_over(table) and game_ends(table) != NEVER
    for seat in range(table.players):
        standings.scores[seat], standings.ranks[seat] = table.scores[seat], 1 + rank_of(table, seat)
        if standings.finished and standings.ranks[seat] == 1:
            standings.scores[seat] += RIICHI_STICK * table.sticks

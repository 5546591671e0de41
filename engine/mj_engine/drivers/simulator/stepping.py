"""The compiled calls on many tables. Threads may run them on separate tables at once."""

from enum import IntEnum
from typing import Any

from mj_engine.compiling.bits import has, lowest
from mj_engine.compiling.jit import Record, inner, kernel
from mj_engine.drivers.simulator.luck import LUCK_SHAPE
from mj_engine.drivers.simulator.moves import is_allowed
from mj_engine.drivers.simulator.referee import Match, deal, emit, play_on, resolve
from mj_engine.drivers.simulator.walls import shuffle_rest
from mj_engine.features.facts import write_facts
from mj_engine.features.rows import Rows, write_row
from mj_engine.rules.events import SEATS, Ending
from mj_engine.rules.legal import Legal
from mj_engine.rules.table import Table, move_of

ALL_LEGAL = -1


class Pause(IntEnum):
    """When a table stops without a row. Its next step goes on from there, and takes no answer."""

    NEVER = 0
    AFTER_GAME = 1
    AFTER_ROUND = 2


@kernel
def step(
    matches: Any, tables: Any, answers: Any, workspaces: Any, rows: Rows, news: Any, facts: Any
) -> None:
    """Give each of `tables` its answer, play it to its next decision, and write that down."""
    for at in tables:
        match, told = matches[at], news[at]
        told.ends_round = told.ends_game = match.result_count = 0
        if match.has_asked:
            _answer(match, answers[0, at], answers[1, at], answers[2, at])
        _play_to_decision(match, told)
        for seat in range(SEATS):
            for sort in range(LUCK_SHAPE[1]):
                told.luck[seat, sort], match.luck[seat, sort] = match.luck[seat, sort], 0
        match.has_asked = match.asking != 0
        if match.has_asked:
            seat = lowest(match.asking)
            kept = match.legal[seat]
            moves = Legal(kept[0], kept[1], kept[2], kept[3])
            write_row(match.table, seat, moves, workspaces[0], rows, at)
            told.game, told.serial = match.game, match.serials[seat]
            if len(facts):
                write_facts(match.table, seat, rows.features[at], facts[at])


@inner
def _answer(match: Match, choice: int, tile: int, flags: int) -> None:
    """Seats that may claim one tile answer in turn, and nothing happens until the last has."""
    seat = lowest(match.asking)
    match.answers[seat, 0], match.answers[seat, 1], match.answers[seat, 2] = choice, tile, flags
    match.serials[seat] += 1
    match.asking &= ~(1 << seat)
    if not match.asking:
        resolve(match)


@inner
def _play_to_decision(match: Match, told: Record) -> None:
    while not match.asking:
        if match.deals_next:
            if match.finished:
                _begin_game(match)
            deal(match)
            _write_standing(match.table, match.table.number, match.table.honba, match.opening)
        play_on(match)
        match.asking, match.deals_next = match.deciders, not match.deciders
        if match.deals_next:
            _tell_of_round(match, told)
            if match.pause >= (Pause.AFTER_GAME if match.finished else Pause.AFTER_ROUND):
                return


@inner
def _begin_game(match: Match) -> None:
    table = match.table
    match.game += match.stride
    match.seed += match.stride
    match.finished = False
    match.next_number = match.next_dealer = match.next_honba = table.rounds = table.sticks = 0
    for seat in range(table.players):
        table.scores[seat], match.serials[seat] = table.rules.starting_score, 0


@inner
def _tell_of_round(match: Match, told: Record) -> None:
    table, round = match.table, match.table.round
    told.ends_round, told.ends_game, told.before = True, match.finished, match.opening
    _write_standing(table, match.next_number, match.next_honba, told.after)
    for seat in range(SEATS):
        told.won[seat], told.ranks[seat] = has(round.winners, seat), match.ranks[seat]
        told.dealt_in[seat] = round.ending == Ending.RON and seat == round.actor


@inner
def _write_standing(table: Table, number: int, honba: int, standing: Record) -> None:
    standing.number, standing.honba, standing.sticks = number, honba, table.sticks
    for seat in range(SEATS):
        standing.scores[seat] = table.scores[seat]


@kernel
def first_illegal(matches: Any, table_of_row: Any, actions: Any, answers: Any) -> int:
    for row in range(len(actions)):
        table = matches[table_of_row[row]].table
        if not is_allowed(table, actions[row], answers[0, row], answers[1, row], answers[2, row]):
            return row
    return ALL_LEGAL


@kernel
def play_events(matches: Any, events: Any) -> None:
    """At the one table of `matches`."""
    match = matches[0]
    for event in events:
        emit(match, move_of(event))
    _write_standing(match.table, match.table.number, match.table.honba, match.opening)


@kernel
def shuffle_rests(matches: Any, tables: Any) -> None:
    for at in tables:
        shuffle_rest(matches[at].wall, matches[at].table, matches[at].seed)

"""ParsedLog tenhou.net/6 JSON."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import islice
from typing import Any

from mj_common.text import text_of
from mj_engine.rules.events import (
    HAND_SIZE,
    SEATS,
    EventType,
    event,
    event_array,
    indicator_event,
    round_start,
)
from mj_engine.rules.game import Game, Rules
from mj_etl.formats import implied
from mj_etl.formats.errors import Skipped, SkipReason, Unreadable, reading
from mj_etl.formats.json_text import json_values
from mj_etl.formats.record import GameRecord, ParsedLog, four_amounts
from mj_etl.formats.tenhou6 import results
from mj_etl.formats.tenhou6.header import Header, read_header
from mj_etl.formats.tenhou6.turns import in_order, tile_of, turns_of

Connections = list[tuple[int, int]]
"""LEAVE and RETURN events, each after the number of moves that precede it in its round."""

_PARTS = 4 + 3 * SEATS + 1


def read_tenhou6(data: bytes, partial: bool) -> ParsedLog:
    values = [value for _, value in islice(json_values(text_of(data)), 2)]
    if len(values) != 1 or not isinstance(log := values[0], dict):
        raise Unreadable("it is not one JSON object; save each game in a file of its own")
    with reading("the header"):
        header, connections, rounds = read_header(log), _connections(log), list(log["log"])
    record = GameRecord()
    for index, parts in enumerate(rounds):
        with reading(f"log[{index}]", index):
            has_result = _read_round(record, parts, header, connections[index])
        if not has_result and not partial:
            raise Skipped(SkipReason.UNFINISHED, f"round {index} has no result")
    if record.round is None:
        raise Skipped(SkipReason.UNFINISHED, "no round was dealt")
    with reading("the game as a whole"):
        return ParsedLog(
            _game(record, header, partial), header.mahjong_soul, bool(header.final_scores)
        )


def _game(record: GameRecord, header: Header, partial: bool) -> Game:
    events = event_array(record.events)
    implied.mark_forced_tsumogiri(events)
    claims, hanchan = record.claimed_results(), header.hanchan
    if hanchan is None and (header.final_scores or not partial):
        scores = header.final_scores or implied.last_scores(events, claims)
        hanchan = implied.is_hanchan(events, scores)
    red_fives = implied.has_red_fives(events, header.red_fives)
    return Game(
        events,
        Rules(red_fives, header.open_tanyao, hanchan is not False),
        claims,
        header.final_scores,
        header.players,
        header.game_id,
        room=header.room,
        lobby=header.lobby,
    )


def _connections(log: Mapping[str, Any]) -> dict[int, Connections]:
    by_round = defaultdict(list)
    for change in log.get("connection") or ():
        type = EventType.RETURN if change["what"] else EventType.LEAVE
        place = (change["log"], change["step"]) if change["log"] >= 0 else (0, 0)
        by_round[place[0]].append((place[1], event(type, change["who"])))
    return by_round


def _read_round(
    record: GameRecord, parts: Sequence[Any], header: Header, connections: Connections
) -> bool:
    """Returns whether the round has a result."""
    if len(parts) == _PARTS - 3 or (len(parts) == _PARTS and parts[4] and not parts[-4]):
        raise Skipped(SkipReason.THREE_PLAYERS, "three hands are dealt")
    if len(parts) != _PARTS:
        raise ValueError(f"a round is a list of {_PARTS} parts, not {len(parts)}")
    (number, honba, sticks), scores, indicators, ura, *seats, result = parts
    hands, dealer = _hands(seats[::3]), number % SEATS
    first, *later = (tile_of(code) for code in indicators)
    scores = four_amounts(scores, "the list of scores")
    record.start_round(round_start(number, honba, sticks, dealer, scores, hands, first))

    name = result[0] if result else results.NO_RESULT
    wins = list(zip(result[1::2], result[2::2], strict=True)) if name == results.WIN else []
    turns = [turns_of(seat, seats[3 * seat + 1], seats[3 * seat + 2]) for seat in range(SEATS)]
    moves = in_order(turns, dealer, last=wins[0][1][1] if wins else None)
    for step, change in sorted(connections, key=lambda entry: entry[0])[::-1]:
        moves.insert(max(step, 0), change)
    record.events += implied.with_indicators(moves, [indicator_event(tile) for tile in later])

    ura_events = [indicator_event(tile_of(code), EventType.URA) for code in ura]
    for changes, detail in sorted(wins, key=lambda win: (win[1][0] - win[1][1]) % SEATS):
        winner, source = detail[:2]
        claim = results.win_claim(changes, detail, from_tenhou=not header.mahjong_soul)
        win = event(EventType.WIN, winner, value=source)
        record.win(
            win, ura_events if any(turn.declares_riichi for turn in turns[winner]) else [], claim
        )
    if name not in (results.WIN, results.NO_RESULT):
        ending, claim = results.ryuukyoku_claim(result)
        record.ryuukyoku(event(EventType.RYUUKYOKU, value=ending), claim)
    return name != results.NO_RESULT


def _hands(deals: Sequence[Sequence[Any]]) -> list[list[int]]:
    if any(not deal or 0 in deal for deal in deals):
        raise Skipped(SkipReason.HIDDEN_HANDS, "not every seat's deal is shown")
    if any(len(deal) != HAND_SIZE for deal in deals):
        raise ValueError(f"a hand does not have {HAND_SIZE} tiles")
    return [sorted(map(tile_of, deal)) for deal in deals]

"""Reading tenhou.net/6 JSON."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any
from urllib.parse import unquote

from mj_common.errors import BadValue
from mj_common.text import text_of
from mj_engine.hand.tiles import COPIES, UNKNOWN
from mj_engine.rules.events import HAND_SIZE, SEATS, EventType, event, indicator_event
from mj_etl.formats import implied
from mj_etl.formats.errors import Skipped, SkipReason, Unreadable, reading
from mj_etl.formats.json_text import json_items
from mj_etl.formats.record import GameRecord, ParsedLog, Wanted, amounts, opening
from mj_etl.formats.sniff import editor_urls
from mj_etl.formats.tenhou6 import results
from mj_etl.formats.tenhou6.header import Header, read_header
from mj_etl.formats.tenhou6.turns import in_order, tile_of, turns_of

Connections = list[tuple[int, int]]
"""LEAVE and RETURN events, each after the number of moves that precede it in its round."""

_PARTS = (4 + 3 * 3 + 1, 4 + 3 * SEATS + 1)  # of a round


def read_tenhou6(data: bytes, wanted: Wanted) -> ParsedLog:
    with reading("the header"):
        log = _joined([value for _, value in json_items(_json_of(text_of(data)))])
        if not (rounds := log["log"]):
            raise Skipped(SkipReason.UNFINISHED, "no round was dealt")
        header = read_header(log, wanted.players_of(rounds[0][4:-1:3]))
        connections = _connections(log)
    record = GameRecord()
    for index, parts in enumerate(rounds):
        with reading(f"log[{index}]", index):
            has_result = _read_round(record, parts, header, connections[index])
        if not has_result and not wanted.partial:
            raise Skipped(SkipReason.UNFINISHED, f"round {index} has no result")
    is_over = bool(header.facts["final_scores"])
    with reading("the game as a whole"):
        return record.parsed(header.site, header.rules, is_over, **header.facts)


def _json_of(text: str) -> str:
    """The text itself, or what the editor's URLs in it hold."""
    decoded = map(unquote, editor_urls(text))
    return "\n".join(each[: each.rfind("}") + 1] or each for each in decoded) or text


def _joined(values: Sequence[Any]) -> dict[str, Any]:
    """A game may come as an object for each round, as it does in mjai-reviewer's report."""
    if len(values) == 1 and "split_logs" in values[0]:
        values = values[0]["split_logs"]
    if not values or not all(isinstance(each, dict) for each in values):
        raise Unreadable("it is not a JSON object, nor one for each round")
    if any(each["log"][0][0] == [0, 0, 0] for each in values[1:]):
        raise Unreadable("a later JSON object starts a game; save each game in a file of its own")
    rounds = [round for each in values for round in each["log"]]
    return values[0] | {"log": rounds, "sc": values[-1].get("sc")}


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
    if len(parts) not in _PARTS:
        raise BadValue(f"a round is a list of {_PARTS[-1]} parts, not {len(parts)}")
    (number, honba, sticks), scores, indicators, ura, *seats, result = parts
    players, dealer = header.rules["players"], number % SEATS
    first, *later = (tile_of(code) for code in indicators)
    hands = [_hand(deal) if deal or seat < players else [] for seat, deal in enumerate(seats[::3])]
    scores = amounts(scores, "the list of scores", players)
    record.start_round(opening(number, honba, sticks, dealer, scores, hands, first))

    name = result[0] if result else results.NO_RESULT
    wins = list(zip(result[1::2], result[2::2], strict=True)) if name == results.WIN else []
    turns = [
        turns_of(seat, seats[3 * seat + 1], seats[3 * seat + 2], players, UNKNOWN in hands[seat])
        for seat in range(players)
    ]
    moves = in_order(turns, dealer, last=wins[0][1][1] if wins else None)
    for step, change in sorted(connections, key=lambda entry: entry[0])[::-1]:
        moves.insert(max(step, 0), change)
    record.events += implied.with_indicators(
        moves, [indicator_event(tile, players=players) for tile in later]
    )

    ura_events = [indicator_event(tile_of(code), EventType.URA, players) for code in ura]
    for changes, detail in sorted(wins, key=lambda win: (win[1][0] - win[1][1]) % SEATS):
        winner, source = detail[:2]
        claim = results.win_claim(changes, detail, players, from_tenhou=header.site != "majsoul")
        win = event(EventType.WIN, winner, value=source)
        record.win(
            win, ura_events if any(turn.declares_riichi for turn in turns[winner]) else [], claim
        )
    if name not in (results.WIN, results.NO_RESULT):
        ending, claim = results.ryuukyoku_claim(result, players)
        record.ryuukyoku(event(EventType.RYUUKYOKU, value=ending), claim)
    return name != results.NO_RESULT


def _hand(deal: Sequence[Any]) -> list[int]:
    """An editor leaves a hand that is not known empty, or fills it with zeros or with one tile."""
    if not deal or 0 in deal or max(map(deal.count, deal[:HAND_SIZE])) > COPIES:
        return [UNKNOWN] * max(len(deal), HAND_SIZE)
    return list(map(tile_of, deal))

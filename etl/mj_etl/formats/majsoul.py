"""Reading Mahjong Soul's own records, as tools save them in JSON."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

from mj_common.errors import BadValue
from mj_common.text import text_of
from mj_engine.hand.tiles import NORTH, TILE_BY_NAME
from mj_engine.hand.yaku_list import MANGAN_HAN
from mj_engine.rules.events import (
    DECLARES_RIICHI,
    SEATS,
    TSUMOGIRI,
    Ending,
    EventType,
    event,
    event_array,
    indicator_event,
)
from mj_etl.formats import implied, melds
from mj_etl.formats.errors import Skipped, SkipReason, Unreadable, reading, shown
from mj_etl.formats.json_text import json_items
from mj_etl.formats.origin import id_and_date
from mj_etl.formats.record import (
    Claim,
    GameRecord,
    ParsedLog,
    Wanted,
    amounts,
    opening,
    player_info,
    stated_points,
    whole_number,
)

Message = Mapping[str, Any]

_IS_A_RECORD = 1  # the type of such an action; the others are players' inputs and connections
_IS_HANCHAN = {1: False, 2: True, 11: False, 12: True}  # by mode
_CALLS = {0: "chi", 1: "pon", 2: "daiminkan"}
_ADDED_KAN, _CLOSED_KAN = 2, 3
_ABORTS = {1: Ending.NINE_TERMINALS, 2: Ending.FOUR_WINDS}  # the rules can tell the others apart


def read_majsoul(data: bytes, wanted: Wanted) -> ParsedLog:
    values = [value for _, value in json_items(text_of(data))]
    if len(values) != 1:
        raise Unreadable("it is not one JSON object; save each game in a file of its own")
    with reading("the header"):
        head = values[0].get("head") or values[0].get("meta") or {}
        records = _records_of(values[0])
    reader = _Reader(wanted)
    for index, (name, message) in enumerate(records):
        with reading(f"record {index}, {name:.30}", reader.record.round or 0):
            reader.read(name, message)
    reader.end_play()
    if reader.record.round is None:
        raise Skipped(SkipReason.UNFINISHED, "no round was dealt")
    with reading("the header"):
        return _parsed(head, reader.record, reader.players)


def field(message: Message, name: str, default: Any = 0) -> Any:
    """In snake_case or camelCase. Protobuf leaves out a field that has its default value."""
    return message.get(name, message.get(_camel_case(name), default))


@cache
def _camel_case(name: str) -> str:
    return re.sub("_(.)", lambda match: match[1].upper(), name)


def _records_of(log: Message) -> list[tuple[str, Message]]:
    """From any of three wrappings. Each with its name, such as `RecordNewRound`."""
    if "details" in log:
        named = [(record["@type"], record) for record in log["details"]]
    else:
        game = log if "records" in log else log["data"]["data"]
        actions = (each for each in game.get("actions", ()) if field(each, "type") == _IS_A_RECORD)
        records = game.get("records") or [action["result"] for action in actions]
        named = [(record["name"], record.get("data", {})) for record in records]
    return [(name.rpartition(".")[2], message) for name, message in named]


def _parsed(head: Message, record: GameRecord, players: int) -> ParsedLog:
    accounts = {field(each, "seat"): each for each in field(head, "accounts", ())}
    # A computer player has no account. Like an absent player, it gives no rows.
    computers = [seat for seat in range(players) if accounts and seat not in accounts]
    record.events[:0] = [event(EventType.LEAVE, seat) for seat in computers]
    results = field(field(head, "result", {}), "players", ())
    finals = sorted(results, key=lambda each: field(each, "seat"))
    scores = finals and amounts([field(e, "part_point_1") for e in finals], "the result", players)
    return record.parsed(
        "majsoul",
        _stated_rules(field(field(head, "config", {}), "mode", {}), players),
        says_it_is_over=bool(finals),
        final_scores=tuple(scores) or None,
        final_points=stated_points([field(e, "total_point") / 1000 for e in finals], players),
        players=tuple(player_info(accounts.get(s, {}).get("nickname")) for s in range(players)),
        **id_and_date(head.get("uuid"), field(head, "start_time")),
    )


def _stated_rules(mode: Message, players: int) -> dict[str, Any]:
    """A room lists only some of the settings that are on, so an absent one proves little."""
    stated: dict[str, Any] = {"players": players}
    if field(mode, "mode") in _IS_HANCHAN:
        stated["hanchan"] = _IS_HANCHAN[mode["mode"]]
    room = field(mode, "detail_rule", {})
    if field(room, "init_point"):
        if field(room, "dora_count") not in (0, players - 1):
            raise Skipped(SkipReason.CUSTOM, "there is not one red five in each suit, or none")
        stated["red_fives"] = bool(field(room, "dora_count"))
        stated["open_tanyao"] = bool(field(room, "shiduan"))
    if field(room, "fandian"):
        stated["target_score"] = room["fandian"]
    if field(room, "have_qieshangmanguan"):
        stated["kiriage"] = True
    if field(room, "have_toutiao"):
        stated["ron_winners"] = 1
    return stated


class _Reader:
    def __init__(self, wanted: Wanted) -> None:
        self.record, self._wanted, self.players = GameRecord(), wanted, SEATS
        self._moves: list[int] = []
        self._indicators: list[int] = []
        self._taken: list[Counter[int]] = []  # less the discards: a kan's record omits its red five
        self._actor = 0
        self._scores: list[int] | None = None

    def read(self, name: str, message: Message) -> None:
        match name:
            case "RecordNewRound":
                self._deal(message)
            case "RecordDealTile":
                seat, tile = self._mover(message), _tile(message["tile"])
                self._taken[seat][tile] += 1
                self._moves.append(event(EventType.DRAW, seat, tile))
            case "RecordDiscardTile":
                self._moves.append(self._discard(self._mover(message), message))
            case "RecordChiPengGang":
                self._moves.append(self._call(self._mover(message), message))
            case "RecordAnGangAddGang":
                self._moves.append(self._own_kan(self._mover(message), message))
            case "RecordBaBei":
                self._moves.append(event(EventType.KITA, self._mover(message), NORTH))
            case "RecordHule":
                self._win(message)
            case "RecordNoTile":
                changes = self._paid(field(message, "scores", ()))
                tenpai = [bool(field(each, "tingpai")) for each in message["players"]]
                ending = Ending.NAGASHI if field(message, "liujumanguan") else Ending.EXHAUSTED
                self._ryuukyoku(ending, Claim(changes, tenpai=tenpai[: self.players]))
            case "RecordLiuJu":
                self._ryuukyoku(_ABORTS.get(field(message, "type"), Ending.UNSTATED), Claim())
            case _:
                raise BadValue("no game by the ordinary rules has such a record")

    def _deal(self, message: Message) -> None:
        self.end_play()
        hands = [_tiles(field(message, f"tiles{seat}", ())) for seat in range(SEATS)]
        self.players = self._wanted.players_of(hands)
        scores = amounts(message["scores"], "scores", self.players)
        if self._scores not in (None, scores):
            raise BadValue(f"the scores are {scores}, and the last round left {self._scores}")
        wind, self._actor, honba, sticks = (
            whole_number(field(message, name)) for name in ("chang", "ju", "ben", "liqibang")
        )
        self._indicators = _tiles(field(message, "doras", ()) or [message["dora"]])
        self._taken, self._scores = list(map(Counter, hands)), None
        number, first = wind * SEATS + self._actor, self._indicators[0]
        self.record.start_round(opening(number, honba, sticks, self._actor, scores, hands, first))

    def _discard(self, seat: int, message: Message) -> int:
        tile = _tile(message["tile"])
        flags = TSUMOGIRI if field(message, "moqie") else 0
        flags |= DECLARES_RIICHI if field(message, "is_liqi") or field(message, "is_wliqi") else 0
        self._taken[seat][tile] -= 1
        return event(EventType.DISCARD, seat, tile, flags)

    def _call(self, seat: int, message: Message) -> int:
        sources = list(zip(message["froms"], _tiles(message["tiles"]), strict=True))
        own = [tile for source, tile in sources if source == seat]
        ((source, called),) = (each for each in sources if each[0] != seat)
        self._taken[seat].subtract(own)
        return melds.call_event(_CALLS[field(message, "type")], seat, called, own, source)

    def _own_kan(self, seat: int, message: Message) -> int:
        named = _tile(message["tiles"])
        held = [t for t in self._taken[seat].elements() if melds.KIND[t] == melds.KIND[named]]
        if message["type"] == _CLOSED_KAN:
            return melds.closed_kan_event(seat, held or [named])
        if message["type"] == _ADDED_KAN:
            return event(EventType.ADDED_KAN, seat, held[0] if held else named)
        raise BadValue(f"there is no kan of type {shown(message['type'])}")

    def _win(self, message: Message) -> None:
        wins = sorted(message["hules"], key=lambda win: (field(win, "seat") - self._actor) % SEATS)
        for win in wins:
            self._see_indicators(win)
            self._check_winning_tile(win)
        self.end_play()
        changes = self._paid([message])
        for win in wins:
            # With several winners only the sum is stated, which the next scores must bear out.
            claim = Claim(changes) if len(wins) == 1 else Claim()
            if not field(win, "yiman"):
                claim.han = whole_number(field(win, "count"), 16)
                if claim.han < MANGAN_HAN:
                    claim.fu = whole_number(field(win, "fu"), 16)
            tiles = _tiles(field(win, "li_doras", ()))
            ura = [indicator_event(tile, EventType.URA, self.players) for tile in tiles]
            self.record.win(event(EventType.WIN, field(win, "seat"), value=self._actor), ura, claim)

    def _ryuukyoku(self, ending: Ending, claim: Claim) -> None:
        self.end_play()
        self.record.ryuukyoku(event(EventType.RYUUKYOKU, value=ending), claim)

    def end_play(self) -> None:
        later = [indicator_event(tile, players=self.players) for tile in self._indicators[1:]]
        self.record.events += implied.with_indicators(self._moves, later)
        self._moves, self._indicators = [], []

    def _mover(self, message: Message) -> int:
        self._see_indicators(message)
        self._actor = field(message, "seat")
        if self._actor not in range(len(self._taken)):
            raise BadValue(f"seat {shown(self._actor)} has no hand")
        return self._actor

    def _check_winning_tile(self, win: Message) -> None:
        if bool(field(win, "zimo")) != (field(win, "seat") == self._actor):
            raise BadValue("a tsumo is by the seat whose turn it is, and a ron by another")
        last = event_array(self._moves[-1:])["tile"].tolist()  # none if the deal itself wins
        if any(melds.KIND[tile] != melds.KIND[_tile(field(win, "hu_tile"))] for tile in last):
            raise BadValue("the winning tile is not the one last drawn or given up")

    def _see_indicators(self, message: Message) -> None:
        listed = _tiles(field(message, "doras", ()))
        if any(new != old for new, old in zip(listed, self._indicators, strict=False)):
            raise BadValue("a dora indicator has changed")
        self._indicators = max(self._indicators, listed, key=len)

    def _paid(self, payments: Sequence[Message]) -> list[int]:
        def stated(payment: Message, name: str) -> list[int]:
            return amounts(field(payment, name, ()) or [0] * self.players, name, self.players)

        deltas = [stated(payment, "delta_scores") for payment in payments]
        changes = [sum(delta[seat] for delta in deltas) for seat in range(self.players)]
        if payments and field(payments[0], "old_scores"):
            before = stated(payments[0], "old_scores")
            self._scores = [old + change for old, change in zip(before, changes, strict=True)]
            if field(payments[0], "scores") and stated(payments[0], "scores") != self._scores:
                raise BadValue("the old scores and the payments do not add up to the new scores")
        return amounts(changes, "the payments", self.players)


def _tile(name: Any) -> int:
    if name not in TILE_BY_NAME:
        raise BadValue(f"{shown(name)} is not a tile")
    return TILE_BY_NAME[name]


def _tiles(names: Sequence[Any]) -> list[int]:
    return list(map(_tile, names))

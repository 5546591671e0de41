"""Reading Mahjong Soul's own records."""

from collections import Counter
from collections.abc import Callable, Sequence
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
from mj_etl.formats.majsoul.messages import Message, field, head_of, records_of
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

_IS_HANCHAN = {1: False, 2: True, 11: False, 12: True}  # by mode
_CHI, _PON, _OPEN_KAN = range(3)
_ADDED_KAN, _CLOSED_KAN = 2, 3
_ABORTS = {1: Ending.NINE_TERMINALS, 2: Ending.FOUR_WINDS}  # the rules can tell the others apart


def read_majsoul(data: bytes, wanted: Wanted) -> ParsedLog:
    values = [value for _, value in json_items(text_of(data))]
    if len(values) != 1:
        raise Unreadable("it is not one JSON object; save each game in a file of its own")
    with reading("the header"):
        head, records = head_of(values[0]), records_of(values[0])
    reader = _Reader(wanted)
    for index, (name, message) in enumerate(records):
        with reading(f"record {index}, {name:.30}", reader.record.round or 0):
            if name not in _HANDLERS:
                raise BadValue("no game by the ordinary rules has such a record")
            _HANDLERS[name](reader, message)
    reader.end_play()
    if reader.record.round is None:
        raise Skipped(SkipReason.UNFINISHED, "no round was dealt")
    with reading("the header"):
        return _parsed(head, reader.record, reader.players)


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
        {
            "players": players,
            **_stated_rules(field(field(head, "config", {}), "mode", {}), players),
        },
        says_it_is_over=bool(finals),
        final_scores=tuple(scores) or None,
        final_points=stated_points([field(e, "total_point") / 1000 for e in finals], players),
        players=tuple(player_info(accounts.get(s, {}).get("nickname")) for s in range(players)),
        **id_and_date(head.get("uuid"), field(head, "start_time")),
    )


def _stated_rules(mode: Message, players: int) -> dict[str, Any]:
    """A room lists only some of the settings that are on, so an absent one proves little."""
    stated: dict[str, Any] = {}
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

    def deal(self, message: Message) -> None:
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

    def draw(self, message: Message) -> None:
        seat, tile = self._mover(message), _tile(message["tile"])
        self._taken[seat][tile] += 1
        self._moves.append(event(EventType.DRAW, seat, tile))

    def discard(self, message: Message) -> None:
        seat, tile = self._mover(message), _tile(message["tile"])
        flags = TSUMOGIRI if field(message, "moqie") else 0
        flags |= DECLARES_RIICHI if field(message, "is_liqi") or field(message, "is_wliqi") else 0
        self._taken[seat][tile] -= 1
        self._moves.append(event(EventType.DISCARD, seat, tile, flags))

    def call(self, message: Message) -> None:
        seat, sources = (
            self._mover(message),
            list(zip(message["froms"], _tiles(message["tiles"]), strict=True)),
        )
        own = [tile for source, tile in sources if source == seat]
        ((source, called),) = (each for each in sources if each[0] != seat)
        self._taken[seat].subtract(own)
        if field(message, "type") == _CHI:
            self._moves.append(melds.chi_event(seat, called, own, source))
        else:
            type = {_PON: EventType.PON, _OPEN_KAN: EventType.OPEN_KAN}[message["type"]]
            self._moves.append(melds.set_event(type, seat, called, own, source))

    def own_kan(self, message: Message) -> None:
        seat, named = self._mover(message), _tile(message["tiles"])
        held = [
            tile for tile in self._taken[seat].elements() if melds.KIND[tile] == melds.KIND[named]
        ]
        if message["type"] == _CLOSED_KAN:
            self._moves.append(melds.closed_kan_event(seat, held or [named]))
        elif message["type"] == _ADDED_KAN:
            self._moves.append(event(EventType.ADDED_KAN, seat, held[0] if held else named))
        else:
            raise BadValue(f"there is no kan of type {shown(message['type'])}")

    def north(self, message: Message) -> None:
        self._moves.append(event(EventType.KITA, self._mover(message), NORTH))

    def win(self, message: Message) -> None:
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
                claim.fu = (
                    whole_number(field(win, "fu"), 16) if claim.han < MANGAN_HAN else claim.fu
                )
            tiles = _tiles(field(win, "li_doras", ()))
            ura = [indicator_event(tile, EventType.URA, self.players) for tile in tiles]
            self.record.win(event(EventType.WIN, field(win, "seat"), value=self._actor), ura, claim)

    def no_tile(self, message: Message) -> None:
        self.end_play()
        claim = Claim(self._paid(field(message, "scores", ())))
        claim.tenpai = [bool(field(each, "tingpai")) for each in message["players"]][: self.players]
        ending = Ending.NAGASHI if field(message, "liujumanguan") else Ending.EXHAUSTED
        self.record.ryuukyoku(event(EventType.RYUUKYOKU, value=ending), claim)

    def abort(self, message: Message) -> None:
        self.end_play()
        ending = _ABORTS.get(field(message, "type"), Ending.UNSTATED)
        self.record.ryuukyoku(event(EventType.RYUUKYOKU, value=ending), Claim())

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


_HANDLERS: dict[str, Callable[[_Reader, Message], None]] = {
    "RecordNewRound": _Reader.deal,
    "RecordDealTile": _Reader.draw,
    "RecordDiscardTile": _Reader.discard,
    "RecordChiPengGang": _Reader.call,
    "RecordAnGangAddGang": _Reader.own_kan,
    "RecordBaBei": _Reader.north,
    "RecordHule": _Reader.win,
    "RecordNoTile": _Reader.no_tile,
    "RecordLiuJu": _Reader.abort,
}

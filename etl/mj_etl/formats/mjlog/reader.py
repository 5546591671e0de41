"""Reading mjlog."""

import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import lru_cache
from typing import Any
from urllib.parse import unquote

import numpy as np
from lxml import etree
from numpy.typing import NDArray

from mj_common.errors import BadValue
from mj_common.tenhou_id import GameType, room_of
from mj_engine.hand.yaku_list import YAKU_COUNT, YAKUMAN_HAN
from mj_engine.rules.events import (
    DECLARES_RIICHI,
    HAND_SIZE,
    SEATS,
    TSUMOGIRI,
    Ending,
    EventType,
    event,
    event_array,
)
from mj_engine.rules.game import Game, PlayerInfo
from mj_engine.rules.results import NOBODY, UNSTATED
from mj_engine.rules.ruleset import RULE_NAMES, Rules, rules_from_text, usual_rules
from mj_etl.formats import implied
from mj_etl.formats.errors import MALFORMED, Skipped, SkipReason, Unreadable, reading, unreadable
from mj_etl.formats.mjlog import codes, document, tables
from mj_etl.formats.mjlog.tables import look_up, points_of, seat_of
from mj_etl.formats.origin import OWN, id_and_date
from mj_etl.formats.record import (
    OWN_RULES,
    Claim,
    GameRecord,
    ParsedLog,
    Wanted,
    each_seat,
    lobby_number,
    player_info,
    stated_points,
    whole_number,
)

Attributes = Mapping[str, str]

_HANDS = [f"hai{seat}" for seat in range(SEATS)]
_HEADER_TAGS = ("GO", "SHUFFLE", "TAIKYOKU")
_ALL_RULES = frozenset(RULE_NAMES)
_RIICHI = event(0, flags=DECLARES_RIICHI)
_OTHER_GAMES = {
    GameType.PARLOUR: SkipReason.PARLOUR,
    GameType.ONE_HAND: SkipReason.ONE_HAND,
    GameType.CUSTOM: SkipReason.CUSTOM,
}


def read_mjlog(data: bytes, wanted: Wanted) -> ParsedLog:
    root = document.parse(data)
    reader = _Reader(root, wanted)
    reader.read_play(root)
    if reader.record.round is None:
        raise Skipped(SkipReason.UNFINISHED, "no round was dealt")
    if reader.final_scores is None and not wanted.partial:
        stop = "the game was called off" if reader.called_off else "the log stops"
        raise Skipped(SkipReason.UNFINISHED, f"{stop} in round {reader.record.round}")
    with reading("a result"):
        claims = reader.record.claimed_results()
    events = event_array(reader.record.events)
    _mark_tsumogiri(events)
    if reader.rules.dealer_gets_fourteen:
        implied.forget_first_tsumogiri(events)
    game = Game(events, reader.rules, claims, reader.final_scores, **reader.facts)
    return ParsedLog(game, _ALL_RULES, "tenhou")


def _mark_tsumogiri(events: NDArray[np.void]) -> None:
    """Flag each discard of the id that was just drawn, and forget the ids."""
    types, values = events["type"].copy(), events["value"]
    is_draw = types == EventType.DRAW.value
    moves = (is_draw | (types == EventType.DISCARD.value)).nonzero()[0]
    ids, is_draw = values[moves], is_draw[moves]
    events["flags"][moves[1:][(ids[1:] == ids[:-1]) & is_draw[:-1] & ~is_draw[1:]]] |= TSUMOGIRI
    values[moves] = 0


def _numbers(text: str) -> list[int]:
    return list(map(int, text.split(",")))


@lru_cache(maxsize=256)
def _rules(game_type: int, own: str | None) -> Rules:
    usual = usual_rules(3 if game_type & GameType.THREE_PLAYERS else 4)
    return replace(
        rules_from_text(own) if own else usual,
        red_fives=not game_type & GameType.NO_RED_FIVES,
        open_tanyao=not game_type & GameType.NO_OPEN_TANYAO,
        hanchan=bool(game_type & GameType.HANCHAN),
    )


class _Reader:
    def __init__(self, root: etree._Element, wanted: Wanted) -> None:
        self.record = GameRecord()
        self.final_scores: tuple[int, ...] | None = None
        self.called_off = False
        self.declaring: int | None = None  # the seat whose next discard declares riichi
        header = next(root.iterchildren("GO"), None)
        if header is None:
            raise Unreadable("there is no <GO>, which states the rules")
        with reading("<GO>"):
            game_type = int(header.attrib["type"])
            lobby = lobby_number(int(header.get("lobby") or -1))
            self.rules = _rules(game_type, header.get(OWN_RULES))
        wanted.check_players(self.rules.players)
        for bits, reason in _OTHER_GAMES.items():
            if game_type & bits.value:
                raise Skipped(reason, f"game type {game_type}")
        self.facts = id_and_date(header.get(OWN + "id"), header.get(OWN + "start"))
        """Fields of Game."""
        if OWN_RULES not in header.attrib or game_type & GameType.ROOM:
            self.facts |= {"room": room_of(game_type), "lobby": lobby}
        self.tables = tables.tables(self.rules.red_fives, self.rules.players)

    def read_play(self, root: etree._Element) -> None:
        place: Any = root
        try:
            self._read_moves(root.text or "")
            for place in root:
                if len(place) or (place.text or "").strip():
                    raise BadValue("it has text or other elements inside it")
                if handler := _HANDLERS.get(place.tag):
                    handler(self, place.attrib)
                elif place.tag not in _HEADER_TAGS:
                    self._read_moves(place.tag)
                if following := place.tail:
                    self._read_moves(following)
        except MALFORMED as error:
            shown = "".join(f' {name}="{value}"' for name, value in place.items())
            where = f"at or after <{place.tag:.20}{shown:.60}> in line {place.sourceline}"
            raise unreadable(error, where, self.record.round) from error

    def _read_moves(self, text: str) -> None:
        tags, events = text.split(), self.record.events
        first = len(events)
        try:
            events += map(self.tables.moves.__getitem__, tags)
        except KeyError as error:
            if re.fullmatch("[T-W]", error.args[0]):
                raise Skipped(SkipReason.HIDDEN_HANDS, "a draw does not name its tile") from None
            raise BadValue(f"mjlog has no element {error}") from None
        if tags and self.declaring is not None:
            if tags[0][0] != codes.DISCARD_TAGS[self.declaring]:
                raise BadValue(f"seat {self.declaring} declared riichi and has not discarded")
            events[first] |= _RIICHI
            self.declaring = None

    def names(self, attributes: Attributes) -> None:
        seats = [seat for seat in range(SEATS) if f"n{seat}" in attributes]
        if len(seats) == 1:
            self.record.events.append(event(EventType.RETURN, seats[0]))
        elif "players" not in self.facts:
            names = (attributes.get(f"n{seat}", "") for seat in range(SEATS))
            ranks = (attributes.get(name, "").split(",") for name in ("dan", "rate"))
            dans, ratings = (each if len(each) == SEATS else [""] * SEATS for each in ranks)
            self.facts["players"] = tuple(map(_player, names, dans, ratings))

    def leave(self, attributes: Attributes) -> None:
        self.record.events.append(event(EventType.LEAVE, seat_of(attributes["who"])))

    def deal(self, attributes: Attributes) -> None:
        self.record.start_round(())
        self.final_scores, events = None, self.record.events
        number, honba, sticks, _, _, indicator = attributes["seed"].split(",")
        events += tables.counter_events(number, honba, sticks, attributes["oya"])
        events += map(
            tables.score_event, range(SEATS), self._points(attributes["ten"].split(","), "ten")
        )
        for name, deals in zip(_HANDS, self.tables.deals, strict=False):
            if not (tile_ids := attributes.get(name)):
                raise Skipped(SkipReason.HIDDEN_HANDS, "not every seat's deal is shown")
            if len(hand := look_up(tile_ids, deals)) != HAND_SIZE:
                raise BadValue(f"{name} does not have {HAND_SIZE} tiles")
            events += sorted(hand)
        events += look_up(indicator, self.tables.dora)

    def meld(self, attributes: Attributes) -> None:
        seat, code = seat_of(attributes["who"]), int(attributes["m"])
        self.record.events.append(codes.meld_event(seat, code, self.rules.red_fives))

    def dora(self, attributes: Attributes) -> None:
        (indicator,) = look_up(attributes["hai"], self.tables.dora)
        self.record.events.append(indicator)

    def riichi(self, attributes: Attributes) -> None:
        if int(attributes["step"]) == 1:
            self.declaring = seat_of(attributes["who"])

    def win(self, attributes: Attributes) -> None:
        fu, points, _ = _numbers(attributes["ten"])
        fu, points = whole_number(fu, bits=16), whole_number(points)
        yaku = _yaku(attributes)
        liable = seat_of(attributes["paoWho"]) if "paoWho" in attributes else NOBODY
        han = UNSTATED if attributes.get("yakuman") else sum(yaku)  # one may count twice
        claim = Claim(self._changes(attributes), points, fu, han, yaku, liable)
        ura = look_up(ids, self.tables.ura) if (ids := attributes.get("doraHaiUra")) else ()
        self.record.win(tables.win_event(attributes["who"], attributes["fromWho"]), ura, claim)

    def ryuukyoku(self, attributes: Attributes) -> None:
        if "sc" not in attributes and "owari" in attributes:
            self.called_off = True
            return
        if (ending := codes.ENDINGS.get(attributes.get("type"))) is None:
            raise BadValue(f"{attributes['type']!r} is not a way for a round to end")
        claim = Claim(self._changes(attributes))
        if ending in (Ending.EXHAUSTED, Ending.NAGASHI):
            claim.tenpai = [name in attributes for name in _HANDS]
        self.record.ryuukyoku(event(EventType.RYUUKYOKU, value=ending), claim)

    def _changes(self, attributes: Attributes) -> tuple[int, ...]:
        """What a result pays. The last one also has the final scores."""
        if "owari" in attributes:
            owari = attributes["owari"].split(",")[: 2 * SEATS]
            self.final_scores = self._points(owari[::2], "owari")
            points = list(map(float, owari[1::2]))
            self.facts["final_points"] = stated_points(points, self.rules.players)
        return self._points(attributes["sc"].split(",")[1::2], "sc")

    def _points(self, hundreds: list[str], what: str) -> tuple[int, ...]:
        return tuple(each_seat([*map(points_of, hundreds)], what, self.rules.players))


def _yaku(attributes: Attributes) -> bytearray:
    if yakuman := attributes.get("yakuman"):
        listed = [(yaku, YAKUMAN_HAN) for yaku in _numbers(yakuman)]
    else:
        numbers = _numbers(attributes["yaku"])
        listed = list(zip(numbers[::2], numbers[1::2], strict=True))
    han_of = bytearray(YAKU_COUNT)
    for yaku, han in listed:
        if not 0 <= yaku < YAKU_COUNT:
            raise BadValue(f"there is no yaku {yaku}")
        han_of[yaku] = han
    return han_of


def _player(name: str, dan: str, rating: str) -> PlayerInfo:
    """The format has no blank for a rank, so a player without one has two zeros."""
    ranks = int(dan) if dan.strip().isdecimal() else None, float(rating.strip() or 0)
    return player_info(unquote(name), *(ranks if any(ranks) else ()))


_HANDLERS: dict[str, Callable[[_Reader, Attributes], None]] = {
    "UN": _Reader.names,
    "BYE": _Reader.leave,
    "INIT": _Reader.deal,
    "N": _Reader.meld,
    "DORA": _Reader.dora,
    "REACH": _Reader.riichi,
    "AGARI": _Reader.win,
    "RYUUKYOKU": _Reader.ryuukyoku,
}

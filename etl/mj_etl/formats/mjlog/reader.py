"""Reading mjlog. Every game of a shard build passes through here, so moves are table look-ups."""

import math
import re
from collections.abc import Callable, Mapping
from functools import cache, lru_cache
from typing import Any
from urllib.parse import unquote

from lxml import etree

from mj_engine.events import (
    DECLARES_RIICHI,
    HAND_SIZE,
    SEATS,
    TSUMOGIRI,
    Ending,
    EventType,
    event,
    event_array,
    indicator_event,
    round_start,
)
from mj_engine.game import Game, PlayerInfo, Room, Rules
from mj_engine.results import NOBODY, YAKU_COUNT, YAKUMAN_HAN
from mj_etl.formats.errors import MALFORMED, Skipped, SkipReason, Unreadable, reading, unreadable
from mj_etl.formats.mjlog import codes, document
from mj_etl.formats.mjlog.codes import SCORE_UNIT, GameType
from mj_etl.formats.record import Claim, Reading, Record, four

Attributes = Mapping[str, str]

_TSUMOGIRI = event(0, flags=TSUMOGIRI)
_RIICHI = event(0, flags=DECLARES_RIICHI)
_OTHER_GAMES = {
    GameType.THREE_PLAYERS: SkipReason.THREE_PLAYERS,
    GameType.PARLOUR: SkipReason.PARLOUR,
    GameType.ONE_HAND: SkipReason.ONE_HAND,
    GameType.CUSTOM: SkipReason.CUSTOM,
}
_meld_event = lru_cache(maxsize=2**15)(codes.meld_event)


def read_mjlog(data: bytes, partial: bool) -> Reading:
    root = document.parse(data)
    reader = _Reader(root)
    reader.read_play(root)
    if reader.record.round is None:
        raise Skipped(SkipReason.UNFINISHED, "no round was dealt")
    if reader.final_scores is None and not partial:
        raise Skipped(SkipReason.UNFINISHED, f"the log stops in round {reader.record.round}")
    with reading("a result"):
        claims = reader.record.claimed_results()
    game = Game(
        event_array(reader.record.events),
        reader.rules,
        claims,
        reader.final_scores,
        reader.players or Game.players,
        room=reader.room,
        lobby=reader.lobby,
    )
    return Reading(game)


@cache
def _moves_by_tag(red_fives: bool) -> dict[str, tuple[int, str | None]]:
    """Each draw's and discard's event; for a draw also the tag that would be its tsumogiri."""
    moves: dict[str, tuple[int, str | None]] = {}
    for tile_id, tile in enumerate(codes.tiles_by_id(red_fives)):
        for seat in range(SEATS):
            draw, discard = codes.DRAW_TAGS[seat], codes.DISCARD_TAGS[seat]
            moves[f"{draw}{tile_id}"] = event(EventType.DRAW, seat, tile), f"{discard}{tile_id}"
            moves[f"{discard}{tile_id}"] = event(EventType.DISCARD, seat, tile), None
    return moves


@cache
def _tiles_by_text(red_fives: bool) -> dict[str, int]:
    return {str(tile_id): tile for tile_id, tile in enumerate(codes.tiles_by_id(red_fives))}


def _numbers(text: str) -> list[int]:
    return list(map(int, text.split(",")))


def _points(hundreds: list[str], what: str) -> tuple[int, ...]:
    return tuple(four([int(text) * SCORE_UNIT for text in hundreds], what))


def _seat(text: str) -> int:
    if not 0 <= (seat := int(text)) < SEATS:
        raise ValueError(f"there is no seat {seat}")
    return seat


class _Reader:
    def __init__(self, root: etree._Element) -> None:
        self.record = Record()
        self.players: tuple[PlayerInfo, ...] = ()
        self.final_scores: tuple[int, ...] | None = None
        self.declaring: int | None = None  # the seat whose next discard declares riichi
        header = next(root.iterchildren("GO"), None)
        if header is None:
            raise Unreadable("there is no <GO>, which states the rules")
        with reading("<GO>"):
            game_type = int(header.attrib["type"])
            self.lobby = int(header.get("lobby", "")) if header.get("lobby") else None
        for bits, reason in _OTHER_GAMES.items():
            if game_type & bits.value:
                raise Skipped(reason, f"game type {game_type}")
        self.room: Room | None = codes.ROOMS[game_type & GameType.ROOM.value]
        self.rules = Rules(
            red_fives=not game_type & GameType.NO_RED_FIVES.value,
            open_tanyao=not game_type & GameType.NO_OPEN_TANYAO.value,
            hanchan=bool(game_type & GameType.HANCHAN.value),
        )

    def read_play(self, root: etree._Element) -> None:
        look_up, append = _moves_by_tag(self.rules.red_fives).get, self.record.events.append
        tsumogiri_tag = None
        for element in root.iterdescendants():
            tag = element.tag
            if (found := look_up(tag)) is None:
                self._read_other(element)
                continue
            move = found[0] | _TSUMOGIRI if tag == tsumogiri_tag else found[0]
            tsumogiri_tag = found[1]
            append(move if self.declaring is None else self._declare(move, tag))

    def _declare(self, move: int, tag: str) -> int:
        seat, self.declaring = self.declaring, None
        if codes.DISCARD_TAGS.find(tag[0]) != seat:
            fault = ValueError(f"seat {seat} declared riichi and has not discarded")
            raise unreadable(fault, f"<{tag}>", self.record.round)
        return move | _RIICHI

    def _read_other(self, element: Any) -> None:
        try:
            if handler := _HANDLERS.get(element.tag):
                handler(self, element.attrib)
            elif re.fullmatch("[T-W]", element.tag):
                raise Skipped(SkipReason.HIDDEN_HANDS, "a draw does not name its tile")
            elif element.tag not in ("GO", "SHUFFLE", "TAIKYOKU"):
                raise ValueError("mjlog has no such element")
        except MALFORMED as error:
            place = f"element {sum(1 for _ in element.itersiblings(preceding=True)) + 1}"
            raise unreadable(error, f"{place} <{element.tag:.20}>", self.record.round) from error

    def _tiles(self, text: str) -> list[int]:
        tiles = _tiles_by_text(self.rules.red_fives)
        try:
            return [tiles[tile_id] for tile_id in text.replace(" ", "").split(",")]
        except KeyError as error:
            raise ValueError(f"{error} is not a tile") from None

    def names(self, attributes: Attributes) -> None:
        seats = [seat for seat in range(SEATS) if f"n{seat}" in attributes]
        if len(seats) == 1:
            self.record.events.append(event(EventType.RETURN, seats[0]))
        elif not self.players:
            dans, ratings = (attributes.get(name, "").split(",") for name in ("dan", "rate"))
            self.players = tuple(
                PlayerInfo(
                    unquote(attributes.get(f"n{seat}", "")),
                    _dan(dans[seat]) if len(dans) == SEATS else None,
                    _rating(ratings[seat]) if len(ratings) == SEATS else None,
                )
                for seat in range(SEATS)
            )

    def leave(self, attributes: Attributes) -> None:
        self.record.events.append(event(EventType.LEAVE, _seat(attributes["who"])))

    def deal(self, attributes: Attributes) -> None:
        self.record.start_round(())
        if not all(attributes.get(f"hai{seat}") for seat in range(SEATS)):
            raise Skipped(SkipReason.HIDDEN_HANDS, "not every seat's deal is shown")
        hands = [sorted(self._tiles(attributes[f"hai{seat}"])) for seat in range(SEATS)]
        if any(len(hand) != HAND_SIZE for hand in hands):
            raise ValueError(f"a hand does not have {HAND_SIZE} tiles")
        number, honba, sticks, _, _, indicator = attributes["seed"].split(",")
        scores = _points(attributes["ten"].split(","), "ten")
        dealer, (tile,) = _seat(attributes["oya"]), self._tiles(indicator)
        self.record.events += round_start(
            int(number), int(honba), int(sticks), dealer, scores, hands, tile
        )
        self.final_scores = None

    def meld(self, attributes: Attributes) -> None:
        seat, code = _seat(attributes["who"]), int(attributes["m"])
        self.record.events.append(_meld_event(seat, code, self.rules.red_fives))

    def dora(self, attributes: Attributes) -> None:
        (indicator,) = self._tiles(attributes["hai"])
        self.record.events.append(indicator_event(indicator))

    def riichi(self, attributes: Attributes) -> None:
        if int(attributes["step"]) == 1:
            self.declaring = _seat(attributes["who"])

    def win(self, attributes: Attributes) -> None:
        fu, points, _ = _numbers(attributes["ten"])
        yaku = _yaku(attributes)
        liable = _seat(attributes["paoWho"]) if "paoWho" in attributes else NOBODY
        claim = Claim(self._changes(attributes), points, fu, sum(yaku), yaku, liable)
        ura = self._tiles(attributes["doraHaiUra"]) if attributes.get("doraHaiUra") else ()
        win = event(EventType.WIN, _seat(attributes["who"]), value=_seat(attributes["fromWho"]))
        self.record.win(win, [indicator_event(tile, EventType.URA) for tile in ura], claim)

    def ryuukyoku(self, attributes: Attributes) -> None:
        if "sc" not in attributes and "owari" in attributes:
            raise Skipped(SkipReason.UNFINISHED, "the game was called off")
        if (ending := codes.ENDINGS.get(attributes.get("type"))) is None:
            raise ValueError(f"{attributes['type']!r} is not a way for a round to end")
        claim = Claim(self._changes(attributes))
        if ending in (Ending.EXHAUSTED, Ending.NAGASHI):
            claim.tenpai = [f"hai{seat}" in attributes for seat in range(SEATS)]
        self.record.ryuukyoku(event(EventType.RYUUKYOKU, value=ending), claim)

    def _changes(self, attributes: Attributes) -> tuple[int, ...]:
        """What a result pays. The last one also has the final scores."""
        if "owari" in attributes:
            self.final_scores = _points(attributes["owari"].split(",")[: 2 * SEATS : 2], "owari")
        return _points(attributes["sc"].split(",")[1::2], "sc")


def _yaku(attributes: Attributes) -> bytearray:
    if attributes.get("yakuman"):
        listed = [(yaku, YAKUMAN_HAN) for yaku in _numbers(attributes["yakuman"])]
    else:
        numbers = _numbers(attributes["yaku"])
        listed = list(zip(numbers[::2], numbers[1::2], strict=True))
    han_of = bytearray(YAKU_COUNT)
    for yaku, han in listed:
        if not 0 <= yaku < YAKU_COUNT:
            raise ValueError(f"there is no yaku {yaku}")
        han_of[yaku] = han
    return han_of


def _dan(text: str) -> int | None:
    return int(text) if text.strip().isdecimal() and int(text) <= codes.HIGHEST_DAN else None


def _rating(text: str) -> float | None:
    return float(text) if text.strip() and 0 < float(text) < math.inf else None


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

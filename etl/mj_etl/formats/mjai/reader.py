"""Reading mjai, in the original dialect, Mortal's or akochan's, or in a reviewer's report."""

import json
import math
import re
from collections.abc import Iterator
from functools import cache
from typing import Any

from mj_common.errors import BadValue
from mj_common.tenhou_id import ROOM_BITS
from mj_common.text import text_of
from mj_engine.hand.yaku_list import MANGAN_HAN, YAKUMAN_HAN
from mj_engine.rules.events import MAX_EVENTS, SEATS
from mj_etl.formats import implied
from mj_etl.formats.errors import MALFORMED, Skipped, SkipReason, reading, unreadable
from mj_etl.formats.json_text import json_items, line_of
from mj_etl.formats.mjai.translator import Message, Translator, stated_rules
from mj_etl.formats.origin import OWN, id_and_date
from mj_etl.formats.record import (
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

_SEVEN_PAIRS_FU = 25
_SEAT_AND_TILE = r'"actor":[0-3],"pai":"(?:[1-9][mps]|5[mps]r|[ESWNPFC])"'
_PLAIN_TURNS = re.compile(
    rf'(?:\{{"type":"tsumo",{_SEAT_AND_TILE}\}}\r?\n'
    rf'\{{"type":"dahai",{_SEAT_AND_TILE},"tsumogiri":(?:true|false)\}}\r?\n)++'
)
"""Draws and discards as Mortal's dialect spells them: nine lines in ten of most archives."""


def read_mjai(data: bytes, wanted: Wanted) -> ParsedLog:
    text, reader = text_of(data), _Reader(wanted)
    for offset, message in reader.messages(text):
        try:
            reader.read(message)
        except MALFORMED as error:
            place = f"line {line_of(text, offset)}, {_shown(message)}"
            raise unreadable(error, place, reader.record.round) from error
    if reader.record.round is None:
        raise Skipped(SkipReason.UNFINISHED, "no round was dealt")
    if not reader.has_ended and not wanted.partial:
        detail = f"the log stops in round {reader.record.round}, without end_game"
        raise Skipped(SkipReason.UNFINISHED, detail)
    with reading("the game's header or results"):
        return reader.parsed()


@cache
def _plain_event(line: str) -> int:
    """There are only a few hundred. Parsing each once reads a game three times as fast."""
    return Translator().translate(json.loads(line))[0]


def _shown(message: object) -> str:
    """Enough to find an event by, where a line holds many."""
    if isinstance(message, re.Match):
        return "tsumo"
    fields = message if isinstance(message, dict) else {}
    stated = (fields.get(key) for key in ("type", "actor", "pai"))
    return " ".join(f"{v!s:.20}" for v in stated if type(v) in (str, int)) or "a value"


class _Reader:
    def __init__(self, wanted: Wanted) -> None:
        self.record = GameRecord()
        self.translator = Translator(wanted)
        self.header: Message = {}
        self.has_ended = False
        # Dialects put `dora` at different places, so a round is held back until it ends.
        self.moves: list[int] = []
        self.indicators: list[int] = []
        self.in_riichi: set[int] = set()
        self.viewer: object = None

    def messages(self, text: str) -> Iterator[tuple[int, Any]]:
        """mjai-reviewer's report is one object, which holds them all."""
        for offset, item in json_items(text, _PLAIN_TURNS):
            if isinstance(item, dict) and isinstance(game := item.get("mjai_log"), list):
                self.viewer = item.get("player_id")
                yield from ((offset, message) for message in game)
            else:
                yield offset, item

    def read(self, message: Message | re.Match[str]) -> None:
        if isinstance(message, re.Match):
            self.translator.expect_no_riichi()
            self.moves += map(_plain_event, message[0].splitlines())
            return
        if message["type"] in ("hora", "ryukyoku"):
            self._read_result(message)
            return
        events = self.translator.translate(message)
        match message["type"]:
            case "start_kyoku":
                self._end_play()
                self.record.start_round(events)
                self.in_riichi.clear()
            case "dora":
                self.indicators += events
            case "reach":
                self.in_riichi.add(message["actor"])
            case "start_game" if self.record.round is not None:
                raise BadValue("a second game starts here; save each game in a file of its own")
            case "start_game":
                self.header = message
            case "end_game":
                self.has_ended = True
            case _:
                self.moves += events

    def _read_result(self, message: Message) -> None:
        self._end_play()
        claim = _claim(message, self.translator.changes(message), self.translator.players)
        *ura, result = self.translator.translate(message)
        if message["type"] == "ryukyoku":
            self.record.ryuukyoku(result, claim)
        else:  # some hosts show the ura indicators after every win
            self.record.win(result, ura if message["actor"] in self.in_riichi else [], claim)

    def _end_play(self) -> None:
        self.record.events += implied.with_indicators(self.moves, self.indicators)
        self.moves, self.indicators = [], []
        if len(self.record.events) > MAX_EVENTS:
            raise BadValue(f"a game may have {MAX_EVENTS:,} events at most")

    def parsed(self) -> ParsedLog:
        self._end_play()
        header, players = self.header, self.translator.players
        converted = header.get("majsoul") or {}
        listed = list(header.get("names") or [""] * players)
        names = each_seat(listed[:players] if len(listed) == SEATS else listed, "names", players)
        ranks = each_seat(header.get(OWN + "ranks") or [()] * players, OWN + "ranks", players)
        log = self.record.parsed(
            "majsoul" if converted or self.translator.dealt_fourteen else None,
            stated_rules(header) | {"players": players},
            says_it_is_over=self.has_ended,
            players=tuple(player_info(n, *rank) for n, rank in zip(names, ranks, strict=True)),
            room=next((room for room in ROOM_BITS if room == header.get(OWN + "room")), None),
            lobby=lobby_number(header.get(OWN + "lobby")),
            final_points=stated_points(header.get(OWN + "points") or (), players),
            **id_and_date(
                header.get(OWN + "id", converted.get("uuid")),
                header.get(OWN + "start", converted.get("start_time")),
            ),
        )
        return log._replace(viewer=next((s for s in range(players) if s == self.viewer), None))


def _claim(result: Message, changes: list[int] | None, players: int) -> Claim:
    claim = Claim(changes) if changes else Claim()
    if result.get("tenpais") is not None:
        claim.tenpai = each_seat(list(map(bool, result["tenpais"])), "tenpais", players)
    if result.get("hora_points"):
        claim.points = whole_number(result["hora_points"])
    # Hosts count a yakuman's han and a limit hand's fu each in their own way.
    if 0 < (result.get("fan") or 0) < YAKUMAN_HAN:
        claim.han = whole_number(result["fan"])
        if claim.han < MANGAN_HAN and (fu := result.get("fu")):
            claim.fu = whole_number(fu if fu == _SEVEN_PAIRS_FU else math.ceil(fu / 10) * 10, 16)
    return claim

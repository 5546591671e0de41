"""ParsedLog a file of mjai, in the original dialect, Mortal's or akochan's."""

import math
import re
from collections.abc import Iterator
from typing import Any

from mj_common.text import text_of
from mj_engine.hand.tiles import UNKNOWN
from mj_engine.hand.yaku_list import YAKUMAN_HAN
from mj_engine.rules.events import MAX_EVENTS, SEATS, event_array
from mj_engine.rules.game import Game, PlayerInfo, Rules
from mj_etl.formats import implied
from mj_etl.formats.errors import MALFORMED, Skipped, SkipReason, reading, unreadable
from mj_etl.formats.json_text import json_values, line_of
from mj_etl.formats.mjai import turns
from mj_etl.formats.mjai.translator import Message, Translator, stated_rules
from mj_etl.formats.record import (
    Claim,
    GameRecord,
    ParsedLog,
    four,
    player_name,
    whole_number,
)

_MANGAN_HAN = 5
_SEVEN_PAIRS_FU = 25


def read_mjai(data: bytes, partial: bool) -> ParsedLog:
    text, reader = text_of(data), _Reader()
    for offset, message in _messages(text):
        try:
            if isinstance(message, re.Match):
                reader.read_plain_turns(message[0])
            else:
                reader.read(message)
        except MALFORMED as error:
            place = f"line {line_of(text, offset)}, {_shown(message)}"
            raise unreadable(error, place, reader.record.round) from error
    if reader.record.round is None:
        raise Skipped(SkipReason.UNFINISHED, "no round was dealt")
    if reader.footer is None and not partial:
        detail = f"the log stops in round {reader.record.round}, without end_game"
        raise Skipped(SkipReason.UNFINISHED, detail)
    with reading("the game's header or results"):
        return ParsedLog(reader.game())


def _messages(text: str) -> Iterator[tuple[int, Any]]:
    for offset, value in json_values(text, turns.PLAIN_TURNS):
        for message in value if isinstance(value, list) else (value,):
            yield offset, message


def _shown(message: object) -> str:
    """Enough to find an event by, where a line holds many."""
    if isinstance(message, re.Match):
        return "tsumo"
    fields = message if isinstance(message, dict) else {}
    stated = (fields.get(key) for key in ("type", "actor", "pai"))
    return " ".join(f"{v!s:.20}" for v in stated if isinstance(v, str | int)) or "a value"


class _Reader:
    def __init__(self) -> None:
        self.record = GameRecord()
        self.translator = Translator()
        self.header: Message = {}
        self.footer: Message | None = None
        # Dialects put `dora` at different places, so a round is held back until it ends.
        self.moves: list[int] = []
        self.indicators: list[int] = []
        self.in_riichi: set[int] = set()

    def read(self, message: Message) -> None:
        type = message["type"]
        if type in ("hora", "ryukyoku"):
            self._read_result(message)
            return
        events = self.translator.translate(message)
        if type == "start_kyoku":
            self._end_play()
            self.record.start_round(events)
            self.in_riichi.clear()
        elif type == "dora":
            self.indicators += events
        elif type == "reach":
            self.in_riichi.add(message["actor"])
        elif type == "start_game":
            if self.record.round is not None:
                raise ValueError("a second game starts here; save each game in a file of its own")
            self.header = message
        elif type == "end_game":
            self.footer = message
        else:
            self.moves += events

    def read_plain_turns(self, text: str) -> None:
        self.translator.expect_no_riichi()
        self.moves += turns.events_of(text)

    def _read_result(self, message: Message) -> None:
        self._end_play()
        claim = _claim(message, self.translator.changes(message))
        *ura, result = self.translator.translate(message)
        if message["type"] == "ryukyoku":
            self.record.ryuukyoku(result, claim)
        else:  # some hosts show the ura indicators after every win
            self.record.win(result, ura if message["actor"] in self.in_riichi else [], claim)

    def _end_play(self) -> None:
        self.record.events += implied.with_indicators(self.moves, self.indicators)
        self.moves, self.indicators = [], []
        if len(self.record.events) > MAX_EVENTS:
            raise ValueError(f"a game may have {MAX_EVENTS:,} events at most")

    def game(self) -> Game:
        self._end_play()
        events = event_array(self.record.events)
        if (events["tile"] == UNKNOWN).any():
            raise Skipped(SkipReason.HIDDEN_HANDS, "it shows the game as one seat saw it")
        implied.mark_forced_tsumogiri(events)
        rules = stated_rules(self.header)
        rules["red_fives"] = implied.has_red_fives(events, rules.get("red_fives"))
        if "hanchan" not in rules and self.footer is not None:
            rules["hanchan"] = implied.is_hanchan(events, self.translator.scores)
        names = four(self.header.get("names") or [""] * SEATS, "names")
        players = tuple(PlayerInfo(player_name(name)) for name in names)
        return Game(events, Rules(**rules), self.record.claimed_results(), players=players)


def _claim(result: Message, changes: list[int] | None) -> Claim:
    claim = Claim(changes) if changes else Claim()
    if result.get("tenpais") is not None:
        claim.tenpai = four([bool(tenpai) for tenpai in result["tenpais"]], "tenpais")
    if result.get("hora_points"):
        claim.points = whole_number(result["hora_points"])
    # Hosts count a yakuman's han and a limit hand's fu each in their own way.
    if 0 < (result.get("fan") or 0) < YAKUMAN_HAN:
        claim.han = whole_number(result["fan"])
        if claim.han < _MANGAN_HAN and (fu := result.get("fu")):
            claim.fu = whole_number(fu if fu == _SEVEN_PAIRS_FU else math.ceil(fu / 10) * 10, 16)
    return claim

"""Our side of a game that an mjai host referees: messages in, replies out."""

import math
import time
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from mj_agent.mjai.meta import meta_of
from mj_agent.players.mixture import Mixture
from mj_agent.players.player import Player, Questions, rules_for, streams
from mj_common import cli
from mj_common.errors import BadValue
from mj_engine import TSUMOGIRI, Choice, EventType, Game, Rules
from mj_engine.drivers.spectator import Spectator
from mj_engine.features.rows import Rows
from mj_engine.hand.tiles import NO_TILE, TILES, UNKNOWN, WHITE, parse_tiles
from mj_engine.rules.decisions import legal_moves
from mj_engine.rules.events import HAND_SIZE, SEATS, event, event_array, round_start
from mj_engine.rules.ruleset import nearest_preset, usual_rules
from mj_etl.formats.errors import MALFORMED, Skipped, unreadable
from mj_etl.formats.mjai.names import TILE_NAMES
from mj_etl.formats.mjai.translator import Message, Translator, stated_rules
from mj_etl.formats.mjai.writer import message_of

Reply = dict[str, Any]

_ENDS_PLAY = ("hora", "ryukyoku", "end_kyoku", "end_game")
_NEEDS_NO_ANSWER = ("dora", "reach_accepted", "none", "hello")
_SAFETY_FACTOR = 2  # a reply may take this many times as long as the last


def warn(text: str) -> None:
    cli.warn(cli.safe(f"mj-bot: {text}"))


@dataclass(eq=False)
class Bot:
    player_for: Callable[[int], Player]
    """The player for games of so many players."""
    seat: int | None
    rules: Rules
    """Both unless `start_game` says otherwise."""
    seed: int = 0
    seconds: float = 2
    reserve: float = 0
    """Each reply has `seconds`, and may draw on a `reserve` that lasts for a game."""
    log: Callable[[str], None] = warn
    """Gets errors, and which variant plays."""

    def __post_init__(self) -> None:
        self._game, self._reserve_left = -1, self.reserve
        self._spectator: Spectator | None = None
        self._drawn: str | None = None
        self._last_tile, self._riichi_tile = "?", NO_TILE
        self._riichi_meta: dict[str, Any] = {}
        self._start_game({})
        self._thinking_seconds: dict[Player, float] = {}
        self._warm_up()

    def react(self, messages: Sequence[Any], asked_at: float) -> Reply | None:
        """Take in some events, and answer the last if the seat can act. Errors are only logged."""
        due: Message | None = None
        for message in messages:
            try:
                self._take_in(message)
            except (*MALFORMED, Skipped) as error:
                self.log(f"Cannot use {unreadable(error, f'{message!s:.80}')}.")
                if not self._is_on_turn(self._seat) and (fallback := self._tsumogiri(message)):
                    self._spectator = None
                    if message is messages[-1]:
                        return fallback
            else:
                if message["type"] not in _NEEDS_NO_ANSWER:
                    due = message
        if due is None or due.get("can_act") is False:
            return None
        reply = self._answer(due, asked_at)
        overtime = max(time.monotonic() - asked_at - self.seconds, 0)
        self._reserve_left = max(self._reserve_left - overtime, 0)
        return reply

    def _take_in(self, message: Message) -> None:
        type = message["type"]
        if type == "start_game":
            self._start_game(message)
            return
        if type == "reach" and not self._is_on_turn(message["actor"]):
            raise BadValue("it comes out of turn")
        if type == "start_kyoku":
            self.deals.append(None)
        events = self._translator.translate(message)
        if type == "start_kyoku":
            self._start_round(message)
        if type in _ENDS_PLAY:
            self._spectator = None
        elif events:
            if self._spectator is None:
                raise BadValue("no round is being followed; the next start_kyoku begins one")
            self._spectator.follow(self._corrected(message, events))
            if type == "start_kyoku":
                self.deals[-1] = events, self._rules
            if type != "dora":
                self._last_tile = TILE_NAMES[event_array(events)["tile"][-1]]
                self._riichi_tile = NO_TILE
                self._drawn = message["pai"] if type == "tsumo" else None

    def _is_on_turn(self, seat: int | None) -> bool:
        return seat is not None and bool(self._spectator and self._spectator.on_turn() == seat)

    def _corrected(self, message: Message, events: list[int]) -> list[int]:
        """Some hosts call the dealer's first discard tsumogiri whichever tile it is."""
        is_own = message["type"] == "dahai" and message["actor"] == self._seat
        if is_own and message["pai"] != self._drawn:
            return [events[0] & ~event(EventType.ROUND, flags=TSUMOGIRI)]
        return events

    def _start_game(self, message: Message) -> None:
        seat = message.get("id")  # in some logs it is the game's, as text
        if type(seat) is int and not 0 <= seat < SEATS:
            raise BadValue(f"there is no seat {seat}")
        self._seat = seat if type(seat) is int else self.seat
        self._rules, self._stated_rules = self.rules, stated_rules(message)
        self._translator, self._spectator = Translator(), None
        self._translator.translate({**message, "type": "start_game"})
        self._game, self._round, self._serial = self._game + 1, -1, 0
        self._reserve_left = self.reserve
        self.deals: list[tuple[list[int], Rules] | None] = []
        """Of this game: each round's opening events, if it could be followed."""

    def _start_round(self, message: Message) -> None:
        self._rules = self._rules_for(self._translator.players)
        player = self.player_for(self._rules.players)
        rules_for({"The bot's player": player}, self._rules)
        shown = [seat for seat, hand in enumerate(message["tehais"]) if hand and "?" not in hand]
        if self._seat is None and len(shown) != 1:
            raise BadValue("the seat is unknown: give it as an argument, or as id in start_game")
        self._seat = shown[0] if self._seat is None else self._seat
        self._spectator, self._round = Spectator(self._seat, self._rules), self._round + 1
        self._stream = streams(self.seed, self._game, self._seat)
        self._variant, self._playing = None, player
        if isinstance(player, Mixture):
            self._variant, self._playing = player.playing(self._stream, self._round)
            if player.per == "round" or not self._round:
                self.log(f"Game {self._game}, round {self._round}: playing as {self._variant}.")

    def _rules_for(self, players: int) -> Rules:
        """Only a deal says for certain how many there are."""
        rules = self.rules
        if players != rules.players:
            site = "majsoul" if nearest_preset(rules)[0].startswith("majsoul") else "tenhou"
            rules = replace(usual_rules(players, site), hanchan=rules.hanchan)
        fourteen = {"dealer_gets_fourteen": True} if self._translator.dealt_fourteen else {}
        return rules.altered(self._stated_rules | fourteen | {"players": players})

    def _answer(self, due: Message, asked_at: float) -> Reply | None:
        declares = due["type"] == "reach"
        if not self._spectator or (declares and due["actor"] != self._seat):
            return None
        if (rows := self._spectator.row()) is None:
            return None
        if declares and self._riichi_tile != NO_TILE:
            return self._reply(Choice.DISCARD, self._riichi_tile) | {"meta": self._riichi_meta}
        if declares and rows.actions["legal_riichis"][0]:  # a log's player declared, and not we
            rows.actions["legal_discards"] = rows.actions["legal_riichis"]
            rows.actions["legal_choices"], rows.actions["legal_riichis"] = 1 << Choice.DISCARD, 0
        rows.actions["round"] = self._round  # a spectator follows one round, and cannot count them
        choice, tile, policy, symmetries = self._decide(self._playing, rows, asked_at)
        # A player may not have judged every move, and a reviewer looks for the one that was played.
        legal = legal_moves(rows.actions[0])
        policy = {(each, kind): 0.0 for each in legal for kind in legal[each] or [NO_TILE]} | policy
        elapsed = time.monotonic() - asked_at
        facts: Reply = {"symmetries": symmetries, "eval_time_ns": int(1e9 * elapsed)}
        if self._variant:
            facts["variant"] = self._variant
        if choice == Choice.RIICHI:
            by_kind = {kind: policy[each, kind] for each, kind in policy if each == Choice.RIICHI}
            total = max(sum(by_kind.values()), 1e-30)
            tiles = {(Choice.DISCARD, kind): share / total for kind, share in by_kind.items()}
            self._riichi_tile, self._riichi_meta = tile, meta_of(tiles, rows.features[0]) | facts
        meta = meta_of(policy, rows.features[0], self._rules.players)
        return self._reply(choice, tile) | {"meta": meta | facts}

    def _decide(
        self, player: Any, rows: Rows, asked_at: float
    ) -> tuple[Choice, int, dict[tuple[Choice, int], float], int]:
        serial, self._serial = np.array([self._serial]), self._serial + 1
        questions = Questions(rows.features, rows.actions, np.zeros(1, int), self._stream, serial)
        model = getattr(player, "model", player)  # of one that searches
        if not hasattr(model, "judge"):  # only a model does; naming its class would load torch
            choice, tile, _ = (int(column[0]) for column in player.decide(questions))
            return Choice(choice), tile, {(Choice(choice), tile): 1}, 1
        start, expected = time.monotonic(), self._thinking_seconds.get(player, 0)
        has_time = start + _SAFETY_FACTOR * expected < asked_at + self.seconds + self._reserve_left
        symmetries = model.symmetries if has_time else 1
        prediction = model.judge(questions, symmetries)
        with player.watching(self._round_so_far) if model is not player else nullcontext():
            moves = (player if has_time else model).choose(questions, prediction)
        # The longest counts, since search is quick wherever the model is sure. It fades while it
        # is feared, so that one slow moment does not rule averaging or search out for good.
        longest = max(time.monotonic() - start, expected)
        self._thinking_seconds[player] = longest if has_time else 0.95 * expected
        choice, tile, _ = (int(column[0]) for column in moves)
        policy = prediction.move_probabilities(0)
        if not any(known == choice for known, _ in policy):  # `rule` made the choice
            policy = {(Choice(choice), tile): 1}
        return Choice(choice), tile, policy, symmetries

    def _round_so_far(self, _table: int) -> Game:
        assert self._spectator
        return Game(event_array(self._spectator.events), self._rules)

    def _reply(self, choice: Choice, tile: int) -> Reply:
        assert self._spectator
        seat = self._spectator.seat
        if choice == Choice.PASS:
            return {"type": "none"}
        if choice in (Choice.RIICHI, Choice.ABORT):
            return {"type": "reach" if choice == Choice.RIICHI else "ryukyoku", "actor": seat}
        move = self._spectator.move(choice.value, tile)
        if choice == Choice.WIN:
            return {"type": "hora", "actor": seat, "target": move.value, "pai": self._last_tile}
        return message_of(move, self._rules.red_fives)

    def _tsumogiri(self, message: Any) -> Reply | None:
        """The one move that is legal whatever was missed, for a draw that cannot be followed."""
        is_draw = isinstance(message, dict) and message.get("type") == "tsumo"
        if not is_draw or self._seat is None or message.get("actor") != self._seat:
            return None
        tile = message.get("pai")
        if tile not in TILE_NAMES[:TILES] or message.get("can_act") is False:
            return None
        return {"type": "dahai", "actor": self._seat, "pai": tile, "tsumogiri": True}

    def _warm_up(self) -> None:
        """Load the compiled code and run each network twice, before any host's clock runs."""
        seats, rules = range(self._rules.players), self._rules
        # With the draw it is a close call whether to declare riichi, which search plays out.
        hands = [parse_tiles("123456789p1124s"), *([UNKNOWN] * HAND_SIZE for _ in seats[1:])]
        opening = round_start(0, 0, 0, 0, [rules.starting_score for _ in seats], hands, indicator=0)
        self._spectator, self._stream = Spectator(0, rules), streams(0, 0, 0)
        self._spectator.follow([*opening, event(EventType.DRAW, 0, WHITE)])
        self._spectator.move(Choice.WIN.value, NO_TILE)
        rows = self._spectator.row()
        assert rows is not None
        for player in self.player_for(rules.players).parts() * 2:
            self._thinking_seconds.pop(player, None)
            self._decide(player, rows, math.inf)
        self._spectator = None
        self._serial = 0

"""Another program as a player in the arena. It is started anew for each seat of each game."""

import json
import os
import shlex
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from mj_agent.players.guest.process import Process
from mj_agent.players.guest.replies import action_of
from mj_agent.players.player import Moves, Player, Questions
from mj_common.errors import MjError, UsageError
from mj_engine import Game
from mj_etl.formats.errors import MALFORMED
from mj_etl.formats.mjai.writer import write_mjai

Message = dict[str, Any]


class Guest(Player):
    """Runs `command`, with the seat in place of `{seat}` or else as its last argument.

    By `convention`, it is sent an event a line and answers only when it can act (`lines`), answers
    every line (`each`), or is sent an array a line and answers each (`array`).
    """

    def __init__(self, command: str, convention: str, timeout: float) -> None:
        try:  # on Windows, a backslash belongs to a path
            self._words = shlex.split(command.replace("\\", "\\\\") if os.name == "nt" else command)
        except ValueError as error:
            raise UsageError(f"The mjai command {command} cannot be read: {error}.") from error
        if not self._words:
            raise UsageError("Give a command after mjai:, as in 'mjai:mj-bot --model starter'.")
        self._command, self._convention, self._timeout = command, convention, timeout
        self._seats: dict[tuple[int, int], _Seat] = {}
        self._game_at: Callable[[int], Game] | None = None

    def __str__(self) -> str:
        return f"The mjai player `{self._command}`"

    @contextmanager
    def watching(self, game_at: Callable[[int], Game]) -> Iterator[None]:
        """While a match lasts. `game_at(table)` is that table's game so far."""
        self._game_at = game_at
        try:
            yield
        finally:
            while self._seats:
                self._seats.popitem()[1].process.stop(timeout=0)

    def decide(self, questions: Questions) -> Moves:
        if self._game_at is None:
            raise MjError(f"{self} can play only in the arena.")
        answers = []
        for table, features, action in zip(
            questions.table.tolist(), questions.features, questions.actions, strict=True
        ):
            seat = self._seat(table, int(action["seat"]))
            try:
                replies = [seat.ask(game := self._game_at(table))]
                if replies[0].get("type") == "reach" and action["legal_riichis"]:
                    replies.append(seat.confirm_riichi())
                answers.append(action_of(replies, features, seat.seat, game.rules.players))
            except MjError as error:
                raise MjError(
                    f"{self} {error}, in round {action['round']} as seat {seat.seat}."
                ) from error
            except MALFORMED as error:
                raise MjError(
                    f"{self} gave a reply that is no move: {seat.process.last_line:.200}"
                ) from error
        return Moves(*np.array(answers, np.int64).reshape(-1, len(Moves._fields)).T)

    def finish(self, table: int, game: Game) -> None:
        for place in [place for place in self._seats if place[0] == table]:
            self._seats.pop(place).finish(game)

    def _seat(self, table: int, seat: int) -> "_Seat":
        if (table, seat) not in self._seats:
            words = [word.replace("{seat}", str(seat)) for word in self._words]
            if words == self._words:
                words.append(str(seat))
            try:
                process = Process(words, self._timeout)
            except OSError as error:
                raise MjError(f"{self} cannot be started: {error.strerror}.") from error
            self._seats[table, seat] = _Seat(process, seat, self._convention)
        return self._seats[table, seat]


class _Seat:
    def __init__(self, process: Process, seat: int, convention: str) -> None:
        self.process, self.seat, self._convention = process, seat, convention
        self._sent = 0

    def ask(self, game: Game) -> Message:
        return self._exchange(self._unsent(game, finished=False))

    def confirm_riichi(self) -> Message:
        self._sent += 1  # the log's next line is this one
        return self._exchange([{"type": "reach", "actor": self.seat}])

    def finish(self, game: Game) -> None:
        self.process.send(self._lines(self._unsent(game, finished=True)))
        self.process.stop(timeout=2)

    def _unsent(self, game: Game, finished: bool) -> list[Message]:
        lines = write_mjai(game, game.claims, finished).splitlines()
        unsent, self._sent = lines[self._sent :], len(lines)
        return [as_seen(json.loads(line), self.seat) for line in unsent]

    def _lines(self, messages: list[Message]) -> list[Any]:
        """Arrays end where mjai.app ends them. Forced moves are made for the guest."""
        quiet = [message | {"can_act": False} for message in messages[:-1]] + messages[-1:]
        if self._convention != "array":
            return quiet
        arrays: list[list[Message]] = [[]]
        for message in quiet:
            if arrays[-1] and arrays[-1][-1]["type"] in ("start_game", "end_kyoku"):
                arrays.append([])
            arrays[-1].append(message)
        return arrays

    def _exchange(self, messages: list[Message]) -> Message:
        lines = self._lines(messages)
        self.process.send(lines)
        if self._convention != "lines":
            for _ in lines[:-1]:  # each is answered, but only the last asks for a move
                self.process.receive()
        return self.process.receive()


def as_seen(message: Message, seat: int) -> Message:
    """A log's event as a host sends it to one seat."""
    match message["type"]:
        case "start_game":
            return message | {"id": seat}
        case "start_kyoku":
            hands = enumerate(message["tehais"])
            return message | {
                "tehais": [own if s == seat else ["?"] * len(own) for s, own in hands]
            }
        case "tsumo" if message["actor"] != seat:
            return message | {"pai": "?"}
    return message

"""Another program as a player in the arena. It starts or connects anew for each seat of a game."""

import os
import re
import shlex
import shutil
import socket
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

import numpy as np

from mj_agent.players.guest import dialects
from mj_agent.players.guest.links import Child, Link, accept
from mj_agent.players.guest.moves import action_of, offers
from mj_agent.players.player import Moves, Questions, Watcher
from mj_common import cli
from mj_common.errors import MjError, UsageError
from mj_common.files import is_path
from mj_engine import Game
from mj_etl.formats.errors import MALFORMED

DIALECTS: dict[str, type[dialects.Lines]] = {
    "mjai": dialects.Lines,
    "mjai-each": dialects.Each,
    "mjai-array": dialects.Arrays,
    "mjai-tcp": dialects.Original,
    "akochan": dialects.Akochan,
}
_LOOPBACK = "127.0.0.1"
_ADDRESS = re.compile(r"(?:([\w.-]+):)?(\d{1,5})")
_SECONDS_FOR_A_PERSON = 600  # who starts a program by hand


class Guest(Watcher):
    """Runs `command`, with the seat in place of `{seat}` or else as its last argument.

    Over TCP, the command connects to `{port}`. Or it is only an address, at which others do.
    """

    tables = 1  # it is a process for each of its seats

    def __init__(self, command: str, dialect: str, timeout: float) -> None:
        try:  # on Windows, a backslash belongs to a path
            self._words = shlex.split(command.replace("\\", "\\\\") if os.name == "nt" else command)
        except ValueError as error:
            raise UsageError(f"The mjai command {command} cannot be read: {error}.") from error
        if not self._words:
            raise UsageError("Give a command after mjai:, as in 'mjai:mj-bot --model starter'.")
        self._command, self._dialect, self._timeout = command, DIALECTS[dialect], timeout
        self._is_akochan = dialect == "akochan" or "mjai_client" in self._words
        self._address: tuple[str, int] | None = None
        if dialect == "mjai-tcp":
            if (address := _ADDRESS.fullmatch(command)) and int(address[2]) < 2**16:
                self._address, self._words = (address[1] or _LOOPBACK, int(address[2])), []
            elif "{port}" in command:
                self._address = _LOOPBACK, 0
            else:
                raise UsageError("After mjai-tcp:, give PORT, HOST:PORT or a command with {port}.")
        self._seats: dict[tuple[int, int], dialects.Lines] = {}
        self._listener: socket.socket | None = None

    def __str__(self) -> str:
        return f"The mjai player `{self._command}`"

    @contextmanager
    def watching(self, game_at: Callable[[int], Game]) -> Iterator[None]:
        with super().watching(game_at), ExitStack() as held:
            if self._address:
                self._listener = held.enter_context(self._listen(self._address))
            try:
                yield
            finally:
                while self._seats:
                    self._seats.popitem()[1].link.close(timeout=0)

    def decide(self, questions: Questions) -> Moves:
        if self._game_at is None:
            raise MjError(f"{self} can play only in the arena.")
        answers = []
        for table, features, action in zip(
            questions.table.tolist(), questions.features, questions.actions, strict=True
        ):
            game, number = self._game_at(table), int(action["seat"])
            allowed = partial(offers, features, action, game.rules.players)
            try:
                seat = self._seat(table, number)
                replies = [seat.ask(game, allowed)]
                if replies[0].get("type") == "reach" and action["legal_riichis"]:
                    replies.append(seat.confirm_riichi(allowed))
                answers.append(action_of(replies, features, number, game.rules.players))
            except MjError as error:
                raise MjError(
                    f"{self} {error}, in round {action['round']} as seat {number}."
                ) from error
            except MALFORMED as error:
                raise MjError(
                    f"{self} gave a reply that is no move: {seat.link.last_line:.200}"
                ) from error
        return Moves(*np.array(answers, np.int64).reshape(-1, len(Moves._fields)).T)

    def finish(self, table: int, game: Game) -> None:
        for place in [place for place in self._seats if place[0] == table]:
            self._seats.pop(place).finish(game)

    def _listen(self, address: tuple[str, int]) -> socket.socket:
        try:
            listener = socket.create_server(address)
        except OSError as error:
            raise MjError(f"{self} cannot be listened for: {error.strerror}.") from error
        if not self._words:
            host, port = listener.getsockname()
            cli.warn(f"Listening at mjsonp://{host}:{port}/default, for each seat of each game.")
        return listener

    def _seat(self, table: int, seat: int) -> dialects.Lines:
        if (table, seat) not in self._seats:
            self._seats[table, seat] = self._dialect(self._link(seat), seat)
        return self._seats[table, seat]

    def _link(self, seat: int) -> Link:
        words = [word.replace("{seat}", str(seat)) for word in self._words]
        if not self._listener and words == self._words:
            words.append(str(seat))
        words, folder = _at_home(words) if self._is_akochan else (words, None)
        if not self._listener:
            return Link(Child(words, folder, piped=True), self._timeout)
        port = str(self._listener.getsockname()[1])
        words = [word.replace("{port}", port) for word in words]
        child = Child(words, folder, piped=False) if words else None
        seconds = self._timeout if child else max(self._timeout, _SECONDS_FOR_A_PERSON)
        return Link(child, self._timeout, accept(self._listener, child, seconds))


def _at_home(words: list[str]) -> tuple[list[str], Path]:
    """akochan reads `params/` where it runs. So this is its folder, and the command for there."""
    program, *arguments = words
    files = {word: Path(word) for word in arguments if "." in word and is_path(word)}
    files = {program: Path(shutil.which(program) or program)} | files
    folders = [*(file.resolve().parent for file in files.values()), Path()]  # it may have a wrapper
    home = next((folder for folder in folders if (folder / "params").is_dir()), folders[0])
    return [str(files[word].absolute()) if word in files else word for word in words], home

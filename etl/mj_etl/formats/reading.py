"""From a log's bytes to a game, and to a game that the rules agree with."""

from dataclasses import replace
from typing import TYPE_CHECKING

from mj_datasets.tenhou_id import find_id
from mj_engine.game import Game
from mj_etl.formats.errors import Skipped, SkipReason
from mj_etl.formats.mjai.reader import read_mjai
from mj_etl.formats.mjlog.reader import read_mjlog
from mj_etl.formats.tenhou6.reader import read_tenhou6

if TYPE_CHECKING:
    from mj_engine.replay import Replay

_READERS = {"mjlog": read_mjlog, "mjai": read_mjai, "tenhou6": read_tenhou6}


def read_game(
    data: bytes, format: str, game_id: str | None = None, *, partial: bool = False
) -> Game:
    """The game in a log. Raises Skipped or Unreadable; whether the moves are legal is not checked.

    With `partial`, a log that stops before the end of its game is read as far as it goes.
    """
    if format not in _READERS:
        raise ValueError(f"{format!r} is not one of the formats {', '.join(_READERS)}")
    game = _READERS[format](data, partial).game
    game_id = game_id or game.game_id
    tenhou_id = find_id(game_id) if game_id else None
    return replace(game, game_id=game_id, date=tenhou_id.start if tenhou_id else None)


def replay_log(
    data: bytes, format: str, game_id: str | None = None, *, decisions: bool = True
) -> "tuple[Game, Replay]":
    """Read and replay a whole game. Raises Skipped, Unreadable or ReplayError."""
    from mj_engine.replay import replay

    game = read_game(data, format, game_id)
    played = replay(game, decisions=decisions)
    if not played.finished:
        raise Skipped(SkipReason.UNFINISHED, "the log stops before the game is over")
    return game, played

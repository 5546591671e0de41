"""From a game to a log's bytes."""

from dataclasses import replace
from typing import Literal

from mj_engine.drivers.replay import Replay, replay_game
from mj_engine.rules.game import Game
from mj_etl.formats.mjai.writer import write_mjai
from mj_etl.formats.mjlog.writer import write_mjlog


def write_game(game: Game, format: Literal["mjlog", "mjai"], played: Replay | None = None) -> bytes:
    """A log of `game`, with its results as the rules compute them.

    The game is replayed, which may raise ReplayError, unless its replay is given as `played`.
    """
    if format not in ("mjlog", "mjai"):
        raise ValueError(f"games are written as mjlog or mjai, not as {format!r}")
    if played is None:
        played = replay_game(game, decisions=False)
    if format == "mjai":
        points = game.points(played.scores, played.ranks) if played.finished else ()
        return write_mjai(replace(game, final_points=(*points,)), played.results, played.finished)
    return write_mjlog(
        game, played.results, played.scores if played.finished else None, played.ranks
    )

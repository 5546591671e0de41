"""Compile all that the commands need, by default with bounds checks, as the tests use it."""

import os

os.environ.setdefault("NUMBA_BOUNDSCHECK", "1")

from mj_agent import ask
from mj_datasets.indexing.notes import take_notes
from mj_engine import Rules
from mj_engine.drivers.spectator import Spectator
from mj_etl.formats import moves_hash, replay_log, write_game
from tests.games import played_games


def compile_engine():
    game, played = replay_log(write_game(played_games(1)[0], "mjlog"), "mjlog")
    moves_hash(game)
    take_notes([game], [played])
    Spectator(0, Rules()).follow([])
    ask("123456789m12344p", round="S4", playouts=100)
    ask("123456789m11123p", round="S4", playouts=0)


if __name__ == "__main__":
    compile_engine()

"""Compile the engine, by default with bounds checks, as the tests use it."""

import os

os.environ.setdefault("NUMBA_BOUNDSCHECK", "1")

from mj_engine.drivers.position import Position, observe_positions
from mj_engine.hand.tiles import parse_tiles
from mj_etl.formats import replay_log, write_game
from tests.games import played_games

replay_log(write_game(played_games(1)[0], "mjlog"), "mjlog")
observe_positions([Position(parse_tiles("123456789m12345p"))])

"""Fingerprints of a game that do not depend on the format it came in."""

import hashlib

import numpy as np
from numpy.typing import NDArray

from mj_engine.events import HAND_SIZE, SEATS, EventType
from mj_engine.game import Game
from mj_engine.tiles import KIND_OF, KINDS

_DIGEST_BYTES = 16


def moves_hash(game: Game) -> str:
    """A hash of every deal, draw, discard, call and kan, in tile kinds.

    Each seat's moves are taken apart from the others', since tenhou.net/6 does not keep how they
    interleave.
    """
    types = game.events["type"]
    is_move = (types >= EventType.DRAW) & (types <= EventType.CLOSED_KAN)
    rows = np.flatnonzero(is_move | (types == EventType.DEAL))
    rounds = np.flatnonzero(types == EventType.ROUND).searchsorted(rows)
    types, seats, kinds = types[rows], game.events["seat"][rows], _kinds(game.events["tile"][rows])
    within_seat = np.where(types == EventType.DEAL, kinds, KINDS)  # a deal has no order
    order = np.argsort((rounds * SEATS + seats) * (KINDS + 1) + within_seat, kind="stable")
    return _digest(np.stack([types, seats, kinds]).take(order, axis=1))


def deal_hash(game: Game) -> str:
    """A hash of the first four hands, in tile kinds: equal for games that share a wall."""
    dealt = game.events[np.flatnonzero(game.events["type"] == EventType.DEAL)[: SEATS * HAND_SIZE]]
    cells = dealt["seat"].astype(np.int16) * KINDS + _kinds(dealt["tile"])
    return _digest(np.sort(cells).astype(np.uint8))


def _kinds(tiles: NDArray[np.int8]) -> NDArray[np.int8]:
    return KIND_OF.take(tiles, mode="clip")


def _digest(values: NDArray[np.integer]) -> str:
    return hashlib.blake2b(values.tobytes(), digest_size=_DIGEST_BYTES).hexdigest()

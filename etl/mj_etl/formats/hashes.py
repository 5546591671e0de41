"""Fingerprints of a game that do not depend on the format it came in."""

import hashlib

import numpy as np
from numpy.typing import NDArray

from mj_engine.hand.tiles import KIND_OF, KINDS
from mj_engine.rules.events import HAND_SIZE, MOVES, SEATS, EventType
from mj_engine.rules.game import Game

_DIGEST_BYTES = 16
# numpy is slow to compare an array with an enum's member.
_ROUND, _DEAL = int(EventType.ROUND), int(EventType.DEAL)
_IS_MOVE = np.isin(range(len(EventType)), (EventType.DEAL, *MOVES))


def moves_hash(game: Game) -> str:
    """A hash of every deal, draw, discard, call and kan, in tile kinds.

    Each seat's moves are taken apart from the others', since tenhou.net/6 does not keep how they
    interleave.
    """
    types = game.events["type"].copy()
    rows = _IS_MOVE.take(types).nonzero()[0]
    # numpy sorts 16-bit keys by radix. They hold twice the rounds that a log may have.
    rounds = (types == _ROUND).cumsum(dtype=np.uint16).take(rows)
    moves = game.events.take(rows)
    table = np.array([moves["type"], moves["seat"], _kinds(moves["tile"])]).view(np.uint8)
    types, seats, kinds = table
    if game.rules.dealer_gets_fourteen:  # formats differ in which of them they call drawn
        types[1:][types[:-1] == _DEAL] = _DEAL
    within_seat = np.where(types == _DEAL, kinds, KINDS)  # a deal has no order
    order = ((rounds * SEATS + seats) * (KINDS + 1) + within_seat).argsort(kind="stable")
    return _digest(table.take(order, axis=1))


def deal_hash(game: Game) -> str:
    """A hash of the first hands, in tile kinds: equal for games that share a wall."""
    count = game.rules.players * HAND_SIZE
    dealt = game.events.take((game.events["type"] == _DEAL).nonzero()[0][:count])
    cells = dealt["seat"].astype(np.int16) * KINDS + _kinds(dealt["tile"])
    return _digest(np.sort(cells).astype(np.uint8))


def _kinds(tiles: NDArray[np.int8]) -> NDArray[np.int8]:
    return KIND_OF.take(tiles, mode="clip")


def _digest(values: NDArray[np.integer]) -> str:
    return hashlib.blake2b(values.tobytes(), digest_size=_DIGEST_BYTES).hexdigest()

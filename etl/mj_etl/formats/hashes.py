"""Fingerprints of a game that do not depend on its format, or on the rules guessed for it."""

import hashlib

import numpy as np
from numpy.typing import NDArray

from mj_datasets.store.logs import FORMATS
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
    types[1:][types[:-1] == _DEAL] = _DEAL  # formats differ in which of a dealer's 14 is drawn
    within_seat = np.where(types == _DEAL, kinds, KINDS)  # a deal has no order
    order = ((rounds * SEATS + seats) * (KINDS + 1) + within_seat).argsort(kind="stable")
    return _digest(table.take(order, axis=1))


def deal_hash(game: Game) -> str:
    """A hash of the first hands, in tile kinds: equal for games that share a wall.

    Only Tenhou's logs surely tell the dealer's first draw from its deal. Elsewhere all 14 count.
    """
    count = game.rules.players * HAND_SIZE + (0 if game.room else 1)
    dealt = game.events.take(_IS_MOVE.take(game.events["type"]).nonzero()[0][:count])
    cells = dealt["seat"].astype(np.int16) * KINDS + _kinds(dealt["tile"])
    return _digest(np.sort(cells).astype(np.uint8))


def copy_rank(game: Game, format: str) -> int:
    """Of the copies of one game, the lowest says the most.

    One that is known to be Tenhou's comes first, since that decides the split. A richer format
    beats an id only there: of any other game, it was converted and holds nothing more.
    """
    poverty, is_nameless = FORMATS.index(format), game.game_id is None
    if game.room:
        return 2 * poverty + is_nameless
    return (2 + is_nameless) * len(FORMATS) + poverty


def _kinds(tiles: NDArray[np.int8]) -> NDArray[np.int8]:
    return KIND_OF.take(tiles, mode="clip")


def _digest(values: NDArray[np.integer]) -> str:
    return hashlib.blake2b(values.tobytes(), digest_size=_DIGEST_BYTES).hexdigest()

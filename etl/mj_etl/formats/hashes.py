"""Fingerprints of a game that do not depend on its format, or on the rules guessed for it."""

import hashlib
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mj_datasets.store.logs import FORMATS
from mj_engine.compiling.jit import kernel
from mj_engine.hand.hand import kind_of
from mj_engine.hand.tiles import KINDS, TILES
from mj_engine.rules.events import EVENT, HAND_SIZE, MOVES, SEATS, EventType
from mj_engine.rules.game import Game

_DIGEST_BYTES = 16


def moves_hash(game: Game) -> str:
    """A hash of every deal, draw, discard, call and kan, in tile kinds.

    Each seat's moves are taken apart from the others', since tenhou.net/6 does not keep how they
    interleave.
    """
    table, keys = _moves_of(game.events)
    return _digest(table.take(keys.argsort(kind="stable"), axis=1))


def deal_hash(game: Game) -> str:
    """A hash of the first hands, in tile kinds: equal for games that share a wall.

    Only Tenhou's logs surely tell the dealer's first draw from its deal. Elsewhere all 14 count.
    """
    count = game.rules.players * HAND_SIZE + (0 if game.room else 1)
    _, seats, kinds = _moves_of(game.events)[0][:, :count]
    return _digest(np.sort(seats * KINDS + kinds))


def copy_rank(game: Game, format: str) -> int:
    """Of the copies of one game, the lowest says the most.

    One that is known to be Tenhou's comes first, since that decides the split. A richer format
    beats an id only there: of any other game, it was converted and holds nothing more.
    """
    poverty, is_nameless = FORMATS.index(format), game.game_id is None
    if game.room:
        return 2 * poverty + is_nameless
    return (2 + is_nameless) * len(FORMATS) + poverty


def _moves_of(events: NDArray[np.void]) -> tuple[NDArray[np.uint8], NDArray[np.uint16]]:
    """A column for each move, of its type, seat and kind, and keys that sort by round and seat."""
    # numpy sorts 16-bit keys by radix. They hold twice the rounds that a log may have.
    table, keys = np.empty((3, len(events)), np.uint8), np.empty(len(events), np.uint16)
    count = _list_moves(np.require(events, EVENT, ["C", "W"]), table, keys)
    return table[:, :count], keys[:count]


@kernel
def _list_moves(events: Any, table: Any, keys: Any) -> int:
    round, count, follows_deal = 0, 0, False
    for event in events:
        round += event.type == EventType.ROUND
        if event.type == EventType.DEAL or event.type in MOVES:
            # Formats differ in which of a dealer's 14 is drawn, and a deal has no order.
            type = EventType.DEAL.value if follows_deal else event.type
            kind = kind_of(min(max(event.tile, 0), TILES - 1))
            within_seat = kind if type == EventType.DEAL else KINDS
            table[0, count], table[1, count], table[2, count] = type, event.seat, kind
            keys[count] = (round * SEATS + event.seat) * (KINDS + 1) + within_seat
            count, follows_deal = count + 1, event.type == EventType.DEAL
    return count


def _digest(values: NDArray[np.integer]) -> str:
    return hashlib.blake2b(values.tobytes(), digest_size=_DIGEST_BYTES).hexdigest()

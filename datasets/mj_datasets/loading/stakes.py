"""Where a decision lies in its round and its game: what a reward needs beside the outcomes."""

import numpy as np
from numpy.typing import NDArray

from mj_engine.rules.events import SEATS, EventType, seat_order
from mj_engine.rules.game import Game

STAKES = np.dtype(
    [
        ("scores", "<i4", SEATS),  # at the round's start; seats are counted from the deciding one
        ("deals_left", "<i2", 2),  # before the round and after it; at least 1, or 0 at the end
        ("decisions_left", "<i4"),  # of the seat in this round, after this one
    ]
)


def stakes_of(game: Game, actions: NDArray[np.void]) -> NDArray[np.void]:
    """A record for each of the game's decisions, which are in the order of round and seat."""
    events, players = game.events, game.rules.players
    starts = np.flatnonzero(events["type"] == EventType.ROUND.value)
    told = np.flatnonzero(events["type"] == EventType.SCORE.value)
    scores = np.zeros((len(starts), SEATS), np.int32)
    scores[starts.searchsorted(told) - 1, events["seat"][told]] = events["value"][told]
    winds, deals = np.divmod(events["value"][starts], SEATS)
    left = np.append(np.maximum(players * (1 + game.rules.hanchan - winds) - deals, 1), 0)

    rounds, seats = actions["round"][:, None], actions["seat"]
    episodes, stakes = rounds[:, 0] * SEATS + seats, np.empty(len(actions), STAKES)
    stakes["scores"] = scores[rounds, seat_order(players)[seats]]
    stakes["deals_left"] = left[rounds + np.arange(2)]
    stakes["decisions_left"] = episodes.searchsorted(episodes, "right") - 1 - np.arange(len(seats))
    return stakes

"""What a seat earns, in hundreds of points."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from mj_agent.model.model import Model
from mj_agent.model.policy import Floats
from mj_agent.players.player import Flags, Integers
from mj_engine import FEATURES, Ended, Ending, Pending
from mj_engine.rules.events import SEATS
from mj_engine.rules.game import RIICHI_STICK
from mj_trainer.rl.experience import Columns
from mj_trainer.rl.settings import RlSettings

POINTS = 100
"""In a reward of 1."""

_SEATS = np.arange(SEATS)


@dataclass(frozen=True, eq=False)
class Settled(Columns):
    """Rounds that have ended. What differs by seat has a column for each."""

    table: Integers
    ends_episode: Flags
    reward: Floats
    change: Integers
    won: Flags
    dealt_in: Flags


class Rewards:
    """`judge` lends its rank predictor. `pending` is the start of every table's first game."""

    def __init__(self, settings: RlSettings, judge: Model, pending: Pending) -> None:
        self._settings, self._judge = settings, judge
        self._places = np.array(settings.place_values(), np.float32)
        self._prospects = self._expected_places(pending, pending.table)

    def settle(self, ended: Ended, pending: Pending) -> Settled:
        """`pending` is what the simulator asked next, which opens those tables' next rounds."""
        settings = self._settings
        tables, change, won, dealt_in = _round_outcomes(ended)
        is_over = np.isin(tables, ended.games["table"])
        places = np.zeros(change.shape, np.float32)
        places[is_over] = self._places[ended.games["ranks"] - 1]
        earned: NDArray[Any]
        if settings.reward == "rank":
            ahead = self._expected_places(pending, tables)
            earned = np.where(is_over[:, None], places, ahead) - self._prospects[tables]
            self._prospects[tables] = ahead
        else:
            earned = change if settings.reward == "points" else places
        earned = earned + settings.win_bonus * won - settings.deal_in_penalty * dealt_in
        ends = is_over | (settings.reward != "placement")
        return Settled(tables, ends, (earned / POINTS).astype(np.float32), change, won, dealt_in)

    def _expected_places(self, pending: Pending, tables: Integers) -> Floats:
        """`(tables, seats)`: the worth of the place that each can expect, as its round begins."""
        if self._settings.reward != "rank":
            return np.zeros((len(tables), SEATS), np.float32)
        rows, predictor = np.searchsorted(pending.table, tables), self._judge.network.rank_head
        with torch.no_grad():
            logits = predictor(self._judge.reader().standing(pending.features[rows]))
            from_viewer = predictor.placements(logits).cpu().numpy() @ self._places
        distances = (_SEATS - pending.actions["seat"][rows, None]) % SEATS
        return np.take_along_axis(from_viewer, distances, axis=1)


def shanten_rewards(features: NDArray[np.uint8], ends_round: Flags, bonus: float) -> Floats:
    """`bonus` points for each step towards tenpai between a decision and the seat's next."""
    shanten = FEATURES.unpack(features, "shanten").astype(np.float32)
    steps = (shanten - np.roll(shanten, -1)) * ~ends_round
    return (steps * (bonus / POINTS)).astype(np.float32)


def _round_outcomes(ended: Ended) -> tuple[Integers, Integers, Flags, Flags]:
    """Tables, and each seat's point change, win and deal-in. A double ron has two results."""
    results = ended.results
    tables, first = np.unique(ended.result_tables, return_index=True)

    def summed(values: NDArray[Any]) -> Integers:
        return np.add.reduceat(values.astype(np.int64), first)

    sticks = RIICHI_STICK * results["sticks_paid"][first].astype(np.int64)
    is_ron = results["ending"][:, None] == Ending.RON.value
    won = summed(results["winner"][:, None] == _SEATS) > 0
    dealt_in = summed((results["source"][:, None] == _SEATS) & is_ron) > 0
    return tables, summed(results["changes"]) - sticks, won, dealt_in

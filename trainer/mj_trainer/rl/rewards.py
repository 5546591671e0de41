"""What a seat earns, in hundreds of points."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mj_agent.model.model import Model
from mj_agent.model.policy import Floats
from mj_agent.players.player import Flags, Integers
from mj_engine import FEATURES, Ended, Ending, Pending, Simulator
from mj_engine.rules.decisions import ACTION
from mj_engine.rules.events import SEATS, seat_order
from mj_engine.rules.game import RIICHI_STICK
from mj_trainer.rl.experience import Columns
from mj_trainer.rl.settings import RewardSettings

POINTS = 100
"""In a reward of 1."""

_SEATS = np.arange(SEATS)


@dataclass(frozen=True, eq=False)
class Settled(Columns):
    """Rounds that have ended. What differs by seat has a column for each."""

    table: Integers
    ends_episode: Flags
    reward: Floats
    """Without the change in predicted place, until `Rewards.completed` adds it."""
    change: Integers
    won: Flags
    dealt_in: Flags
    luck: NDArray[Any]
    goes_on: Flags
    """The game has another round."""
    openings: NDArray[np.uint8]
    """The features of the first decision of this round, and of the table's next."""
    dealers: Integers
    """The seats that made those two decisions."""


class Rewards:
    """`judge` predicts the places. `pending` is the start of every table's first game."""

    def __init__(self, settings: RewardSettings, judge: Model, pending: Pending) -> None:
        self._settings, self._judge = settings, judge
        self._places = np.array([*settings.place_values(judge.players), 0][:SEATS], np.float32)
        self._openings, self._dealers = pending.features.copy(), pending.actions["seat"].copy()

    def settle(self, ended: Ended, simulator: Simulator) -> Settled:
        """What the simulator asks next opens those tables' next rounds."""
        settings, pending = self._settings, simulator.pending
        tables, change, won, dealt_in = _round_outcomes(ended)
        is_over = np.isin(tables, ended.games["table"])
        places = np.zeros(change.shape, np.float32)
        places[is_over] = self._places[ended.games["ranks"] - 1]
        shaping = np.select([won, dealt_in], [settings.win_bonus, -settings.deal_in_penalty])
        earned = (change if settings.reward == "points" else places) + shaping

        rows = np.searchsorted(pending.table, tables)
        openings = np.stack([self._openings[tables], pending.features[rows]], axis=1)
        dealers = np.stack([self._dealers[tables], pending.actions["seat"][rows]], axis=1)
        self._openings[tables], self._dealers[tables] = openings[:, 1], dealers[:, 1]
        return Settled(
            tables,
            is_over | (settings.reward != "placement"),
            (earned / POINTS).astype(np.float32),
            *(change, won, dealt_in, simulator.luck[tables], ~is_over, openings, dealers),
        )

    def completed(self, rounds: Settled) -> Settled:
        """With the change in predicted place. Many rounds at once spare calls of the network."""
        if self._settings.reward != "rank":
            return rounds
        features = rounds.openings.reshape(-1, FEATURES.width)
        placements = self._judge.predict(features, np.zeros(len(features), ACTION)).placements
        assert placements is not None
        from_dealer = (placements @ self._places / POINTS).reshape(-1, 2, SEATS)
        places_by_seat = seat_order(self._judge.players).argsort()[rounds.dealers]
        worth = np.take_along_axis(from_dealer, places_by_seat, axis=2)
        after = np.where(rounds.goes_on[:, None], worth[:, 1], 0)
        return replace(rounds, reward=rounds.reward + after - worth[:, 0])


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

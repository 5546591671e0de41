"""Sorting the decisions of many tables, which come interleaved, into each seat's episodes."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mj_agent.model.policy import Floats
from mj_agent.players.player import Flags, Integers
from mj_engine.drivers.simulator.luck import LUCK_SHAPE
from mj_engine.rules.decisions import OUTCOME
from mj_engine.rules.events import SEATS, seat_order
from mj_trainer.rl.experience import Episodes, Steps
from mj_trainer.rl.rewards import POINTS, Rewards, Settled, shanten_rewards

_CELLS = np.arange(np.prod(LUCK_SHAPE)).reshape(LUCK_SHAPE)


def _luck_cells(seats: Integers) -> Integers:
    """Where a seat finds the luck's tallies, with the `seats` in its own order."""
    return _CELLS[seats][:, [*seats, *range(SEATS, LUCK_SHAPE[1])]].flatten()


class Recorder:
    """Holds decisions until their episode ends. Rounds and episodes are numbered as they begin."""

    def __init__(self, tables: int, shanten_bonus: float, players: int = SEATS) -> None:
        self._seat_order = seat_order(players)
        self._luck_cells = np.array([_luck_cells(seats) for seats in self._seat_order])
        self._shanten_bonus = shanten_bonus
        self._round, self._episode = np.arange(tables), np.arange(tables)
        self._rounds_begun = tables
        self._open_rows = np.zeros(tables, np.int64)
        self._steps: list[Steps] = []
        self._places: list[Integers] = []  # each step's episode and round
        self._settled: list[Settled] = []
        self._settled_places: list[Integers] = []
        self.ready = 0
        """The decisions that `take` would return."""

    def add(self, steps: Steps, tables: Integers) -> None:
        self._steps.append(steps)
        self._places.append(np.stack([self._episode[tables], self._round[tables]], axis=1))
        self._open_rows += np.bincount(tables, minlength=len(self._open_rows))

    def settle(self, rounds: Settled) -> None:
        tables, closed = rounds.table, rounds.table[rounds.ends_episode]
        self._settled.append(rounds)
        self._settled_places.append(np.stack([self._episode[tables], self._round[tables]], axis=1))
        self._round[tables] = self._rounds_begun + np.arange(len(tables))
        self._rounds_begun += len(tables)
        self._episode[closed] = self._round[closed]
        self.ready += int(self._open_rows[closed].sum())
        self._open_rows[closed] = 0

    def take(self, rewards: Rewards) -> Episodes:
        """The episodes that have ended since the last call."""
        steps, places = Steps.joined(self._steps), np.concatenate(self._places)
        rounds, round_places = Settled.joined(self._settled), np.concatenate(self._settled_places)
        waits, round_waits = (np.isin(each[:, 0], self._episode) for each in (places, round_places))
        self._steps, self._places = [steps.take(np.flatnonzero(waits))], [places[waits]]
        self._settled = [rounds.take(np.flatnonzero(round_waits))]
        self._settled_places, self.ready = [round_places[round_waits]], 0

        rounds = rewards.completed(rounds)
        owners = places[:, 0] * SEATS + steps.actions["seat"]
        rows = np.flatnonzero(~waits)
        rows = rows[np.argsort(owners[rows], kind="stable")]
        by_number = np.argsort(round_places[:, 1])
        round_of_row = by_number[np.searchsorted(round_places[by_number, 1], places[rows, 1])]
        return self._episodes(steps.take(rows), owners[rows], rounds, round_of_row, round_places)

    def _episodes(
        self, steps: Steps, owners: Integers, rounds: Settled, round: Integers, places: Integers
    ) -> Episodes:
        """`round` gives each step's row of `rounds`, and `places` their episodes and numbers."""
        seat = steps.actions["seat"]
        ends_episode = np.diff(owners, append=-1) != 0
        ends_round = ends_episode | (np.diff(round, append=-1) != 0)
        outcomes = np.zeros(len(steps), OUTCOME)
        from_seat = self._seat_order[seat]
        outcomes["round_change"] = rounds.change[round[:, None], from_seat] // POINTS
        outcomes["won"] = rounds.won[round, seat]
        outcomes["dealt_in"] = rounds.dealt_in[round, seat]

        # A round's reward goes to the seat's last decision so far in the episode, which is of an
        # earlier round if this one was over before the seat had a say.
        rewards = shanten_rewards(steps.features, ends_round, self._shanten_bonus)
        earners = places[:, :1] * SEATS + np.arange(SEATS)
        span = self._rounds_begun
        moments = (owners - owners[0]) * span + places[round, 1]
        last = np.searchsorted(moments, (earners - owners[0]) * span + places[:, 1:], "right") - 1
        has_decided = (last >= 0) & (owners[last] == earners)
        np.add.at(rewards, last[has_decided], rounds.reward[has_decided])
        luck = _luck_until_next(steps, rounds.luck[round], ends_round)
        steps = replace(steps, luck=np.take_along_axis(luck, self._luck_cells[seat], axis=1))
        return Episodes(
            **vars(steps),
            outcomes=outcomes,
            rewards=rewards,
            ends_round=ends_round,
            ends_episode=ends_episode,
        )


def _luck_until_next(steps: Steps, at_round_end: NDArray[Any], ends_round: Flags) -> Floats:
    later = np.roll(steps.luck, -1, axis=0)
    later[ends_round] = at_round_end[ends_round]
    return (later - steps.luck).astype(np.float32).reshape(len(steps), -1)

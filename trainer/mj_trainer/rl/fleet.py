"""One learner's actors: keeping them busy, and replacing those that die."""

from collections.abc import Callable, Mapping
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mj_common import cli
from mj_common.errors import MjError
from mj_trainer.rl.actor import Role, Rollout
from mj_trainer.rl.posts import Hiring, Post
from mj_trainer.rl.settings import RlSettings
from mj_trainer.rl.snapshot import Snapshot
from mj_trainer.rl.trials import play_trial

Cast = Callable[[], Mapping[Role, Snapshot]]
"""Gives the weights that are to play the next rollout."""

_DEATHS_IN_A_ROW = 5  # at one post, with no work done between them


@dataclass(eq=False)
class _Station:
    post: Post
    begun: Future[None]
    holds: dict[Role, int] = field(default_factory=dict)
    """The version of the weights that the actor has for each role."""
    order: Future[Rollout] | None = None
    deaths: int = 0


class Fleet:
    """Each actor has at most one rollout in hand, which bounds both memory and policy lag."""

    def __init__(
        self, hiring: Hiring, settings: RlSettings, random: np.random.Generator, compiled: bool
    ) -> None:
        self._hiring, self._settings = hiring, settings
        self._random, self._compiled = random, compiled
        self._stations = [self._hire() for _ in range(hiring.count)]
        self.replaced = 0

    def all_at_once(self, rows: int, cast: Cast) -> list[Rollout]:
        """Have every actor play its share of `rows` with the newest weights, and wait for all."""
        share = -(-rows // len(self._stations))
        rollouts: list[Rollout] = []
        for station in self._stations:
            self._order(station, share, cast)
        while len(rollouts) < len(self._stations):
            rollouts.append(self._receive(share, cast)[1])
        return rollouts

    def first_ready(self, rows: int, cast: Cast) -> list[Rollout]:
        """Take one actor's rollout, and have it play on while the learner works."""
        for station in self._stations:
            if station.order is None:
                self._order(station, rows, cast)
        station, rollout = self._receive(rows, cast)
        if not self._hiring.is_here:
            self._order(station, rows, cast)
        self._stations.remove(station)
        self._stations.append(station)  # so that none is passed over for ever
        return [rollout]

    def trial(
        self, challenger: Snapshot, opponent: Snapshot, seeds: int, device: str
    ) -> NDArray[Any]:
        """The challenger's mean rank on fresh seeds. The learner plays its share on `device`."""
        helpers = [] if self._hiring.is_here else self._stations
        shares = [len(part) for part in np.array_split(np.arange(seeds), len(helpers) + 1)]
        own, *others = (
            (challenger, opponent, 4 * share, int(self._random.integers(2**30, 2**31)))
            for share in shares
            if share
        )
        asked = [
            (match, helper.post.ask("trial", *match, self._settings.actor_device))
            for helper, match in zip(helpers, others, strict=False)
        ]
        ranks = [play_trial(*own, device)]
        for match, answer in asked:
            try:
                ranks.append(answer.result())
            except self._hiring.deaths:  # its next order fails too, and then it is replaced
                ranks.append(play_trial(*match, device))
        return np.concatenate(ranks)

    def close(self) -> None:
        for station in self._stations:
            station.post.close()

    def _hire(self) -> _Station:
        post, seed = self._hiring.hire(), int(self._random.integers(2**63))
        return _Station(post, post.ask("begin", self._settings, seed, self._compiled))

    def _order(self, station: _Station, rows: int, cast: Cast) -> None:
        news = {r: each for r, each in cast().items() if station.holds.get(r) != each.version}
        station.holds |= {role: snapshot.version for role, snapshot in news.items()}
        station.order = station.post.ask("collect", rows, news)

    def _receive(self, rows: int, cast: Cast) -> tuple[_Station, Rollout]:
        while True:
            orders = {each.order: each for each in self._stations if each.order is not None}
            done = wait(orders, return_when=FIRST_COMPLETED).done
            order = next(order for order in orders if order in done)
            station = orders[order]
            try:
                station.begun.result()
                rollout = order.result()
            except self._hiring.deaths as death:
                self._order(self._replace(station, death), rows, cast)
            else:
                station.order, station.deaths = None, 0
                return station, rollout

    def _replace(self, dead: _Station, death: Exception) -> _Station:
        if dead.deaths + 1 >= _DEATHS_IN_A_ROW:
            raise MjError(
                f"An actor died {_DEATHS_IN_A_ROW} times in a row, perhaps for lack of memory: "
                f"{death}\nRun the command again to carry on, with fewer --actors or --tables."
            ) from death
        cli.warn("An actor died. Starting another in its place.")
        dead.post.close()
        station = self._stations[self._stations.index(dead)] = self._hire()
        station.deaths = dead.deaths + 1
        self.replaced += 1
        return station

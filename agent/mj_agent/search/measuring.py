"""Playing many decisions' moves out at once, on all cores, and reading a cost from the playouts."""

import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from mj_agent.model.policy import Floats
from mj_agent.players import rng
from mj_agent.search.coach import Coach
from mj_agent.search.decision import WIN, Decision
from mj_agent.search.hands.dealing import CannotDeal, Dealer
from mj_agent.search.playouts import LUCKS, play_out
from mj_agent.search.sight import answer_of

Playouts = NDArray[np.void]

# Tables in a batch. They do not depend on the threads, so neither does any rounding.
_FEWEST_TABLES, _CPU_TABLES, _GPU_TABLES, _FEWEST_BATCHES = 1024, 2048, 32_768, 4
_DEALS_AT_ONCE = 128
_USUAL_VARIANCE, _ITS_PAIRS = 0.3**2, 8  # few pairs may all agree by chance
_RIDGE = 8.0


class Trial(NamedTuple):
    """Some moves of a decision. Their first playouts are on the same deals, and so on."""

    decision: Decision
    playouts: dict[int, int]
    """How many, by the move's place in the decision."""


class Measurer:
    def __init__(self, coach: Coach, threads: int = 1) -> None:
        self.coach, self.threads = coach, threads
        self.on_playouts: Callable[[int], object] | None = None
        self.playouts, self.seconds = 0, 0.0
        """Spent so far."""
        self._dealer, self._is_on_cpu = Dealer(coach.hands), coach.player.device.type == "cpu"

    def run(self, trials: Sequence[Trial], stage: int) -> list[dict[int, Playouts]]:
        """Each `stage` has deals of its own. A position that cannot be dealt gets no playouts."""
        began, size = time.monotonic(), 0
        share = sum(sum(trial.playouts.values()) for trial in trials) // _FEWEST_BATCHES
        full = np.clip(share, _FEWEST_TABLES, _CPU_TABLES) if self._is_on_cpu else _GPU_TABLES
        batches: list[list[tuple[int, int]]] = []
        # Playouts of about one length keep a batch's tables busy to its end.
        walls = [int(trial.decision.sights[0].round["wall"]) for trial in trials]
        for at in sorted(range(len(trials)), key=lambda at: -walls[at]):
            counts = np.array(list(trials[at].playouts.values()), np.int64)
            for first in range(0, counts.max(initial=0), _DEALS_AT_ONCE):
                if not batches or size >= full:
                    size = 0
                    batches.append([])
                batches[-1].append((at, first))
                size += (counts - first).clip(0, _DEALS_AT_ONCE).sum()

        parts: list[dict[int, list[Playouts]]] = [{} for _ in trials]
        workers = self.threads if self._is_on_cpu else 1
        pool = ThreadPoolExecutor(workers, initializer=torch.set_num_threads, initargs=(1,))
        threads = torch.get_num_threads()
        try:
            for played in pool.map(lambda batch: self._play(trials, batch, stage), batches):
                for at, move, playouts in played:
                    parts[at].setdefault(move, []).append(playouts)
                    self.playouts += len(playouts)
                    if self.on_playouts:
                        self.on_playouts(len(playouts))
        finally:
            pool.shutdown(cancel_futures=True)
            torch.set_num_threads(threads)
        self.seconds += time.monotonic() - began
        return [{move: np.concatenate(each) for move, each in own.items()} for own in parts]

    def difference(self, playouts: Playouts, rival: Playouts, worth: Floats) -> tuple[float, float]:
        """The places that a move loses beside a rival on the same deals, and the standard error."""
        count = min(len(playouts), len(rival))
        lost = (playouts["places"][:count] - rival["places"][:count]) @ worth
        luck = (playouts["luck"][:count] - rival["luck"][:count]).astype(np.float64)
        if luck.any():
            lost = _less_luck(lost - luck @ self.coach.estimate.luck_worth.numpy(), luck)
        variance = (count * lost.var() + _ITS_PAIRS * _USUAL_VARIANCE) / (count + _ITS_PAIRS - 1)
        # A question's made-up rivers are a sample too, whose error more playouts do not lessen.
        by_sight = np.bincount(playouts["sight"][:count], lost - lost.mean()) / count
        error = max(np.sqrt(variance / count), np.linalg.norm(by_sight))
        return float(lost.mean()), float(error)

    def _play(
        self, trials: Sequence[Trial], batch: list[tuple[int, int]], stage: int
    ) -> list[tuple[int, int, Playouts]]:
        columns, owners = [], []
        for at, first in batch:
            decision, counts = trials[at]
            count = min(max(counts.values()) - first, _DEALS_AT_ONCE)
            with suppress(CannotDeal):
                positions, seeds = self._deal(decision, stage, np.arange(first, first + count))
                for move, total in counts.items():
                    if (own := min(total - first, count)) > 0:
                        answer = decision.sights[0].seat, *answer_of(decision.moves[move])
                        columns.append((positions[:own], seeds[:own], np.tile(answer, (own, 1))))
                        owners.append((at, move, first))
        if not columns:
            return []
        positions, seeds, answers = map(np.concatenate, zip(*columns, strict=True))
        threads = 1 if self._is_on_cpu else self.threads
        played = play_out(
            self.coach.player, positions, seeds, answers[:, 0], answers[:, 1:], threads
        )
        parts = np.split(played, np.cumsum([len(each[0]) for each in columns[:-1]]))
        for (at, move, first), part in zip(owners, parts, strict=True):
            decision = trials[at].decision
            part["sight"] = (first + np.arange(len(part))) % len(decision.sights)
            if decision.moves[move] == WIN and decision.final_places is not None:
                part["places"][part["won_alone"]] = decision.final_places
        return [(*owner[:2], part) for owner, part in zip(owners, parts, strict=True)]

    def _deal(self, decision: Decision, stage: int, numbers: np.ndarray) -> tuple[np.ndarray, ...]:
        """A question's sights take turns."""
        seeds = (rng.keys(decision.sights[0].key, stage, numbers) >> np.uint64(1)).astype(np.int64)
        turns = numbers % len(decision.sights)
        dealt = [
            self._dealer.deal(decision.sights[turn], len(own := seeds[turns == turn]), own[0])
            for turn in np.unique(turns)
        ]
        return np.concatenate(dealt)[turns.argsort(stable=True).argsort()], seeds


def _less_luck(lost: np.ndarray, luck: np.ndarray) -> np.ndarray:
    """What luck is worth in this position is fitted to each half of the pairs, and taken off the
    other half. So the mean keeps no bias."""
    result, even, odd = lost.astype(np.float64), slice(0, None, 2), slice(1, None, 2)
    for fitted, other in (even, odd), (odd, even):
        known = luck[fitted]
        if len(known) > 1:
            products = known.T @ known + _RIDGE * np.eye(LUCKS)
            centred = lost[fitted] - lost[fitted].mean()
            result[other] -= luck[other] @ np.linalg.solve(products, known.T @ centred)
    return result

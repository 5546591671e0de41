"""An actor plays many tables at once. Only their rows go to its device, and only moves return."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import cache
from itertools import pairwise
from math import ceil
from typing import Any

import numpy as np
import torch

from mj_agent import Model
from mj_agent.arena.match import play_match, ranks_by_seed
from mj_agent.model import graphs
from mj_agent.model.checkpoint import Snapshot
from mj_agent.model.graphs import Named
from mj_agent.model.hardware import allow_tf32, find_device, in_bf16
from mj_agent.model.moves import answers
from mj_agent.model.policy import legal_masks, policy_of
from mj_agent.players.model import ModelPlayer
from mj_datasets.loading.packed import action_fields
from mj_engine import IllegalAction, Rules
from mj_engine.drivers.simulator.tables import Tables
from mj_engine.hand.tiles import KINDS
from mj_engine.rules.decisions import CHOICES
from mj_engine.rules.events import SEATS
from mj_trainer.rl.critic import critic_facts
from mj_trainer.rl.experience import Rollout, news_fields

_NOT_THE_ARENAS = 1 << 31  # no seed of an arena's match has this bit


class Role(IntEnum):
    LEARNER = 0
    TEACHER = 1
    RIVAL = 2  # one of the pool


@dataclass(frozen=True)
class ActorPlan:
    """All that an actor is told of a run."""

    tables: int
    steps: int
    """Of each table, in a rollout."""
    temperature: float = 1
    rules: Rules = Rules()
    shares: tuple[float, float] = 0, 0
    """Of the tables at which the teacher, and a rival, takes every second seat."""
    records_facts: bool = True
    records_luck: bool = True
    threads: int = 1
    device: str = "cpu"
    precision: str = "fp32"
    compiled: bool = False


def play_trial(
    plan: ActorPlan, players: Sequence[Snapshot], seeds: int, seed: int, **ways: Any
) -> np.ndarray:
    """The first player's mean rank on each seed, in duplicate games as the arena plays them."""
    models = [each.model(find_device(plan.device)) for each in players]
    first, second = (ModelPlayer([model], bf16=model.uses_bf16("auto")) for model in models)
    ways |= {"rules": plan.rules, "threads": plan.threads}
    return ranks_by_seed(play_match(first, second, plan.rules.players * seeds, seed, **ways))


class Actor:
    """Its games go on from one call of `collect` to the next, with whatever weights it is given."""

    def __init__(self, plan: ActorPlan, seed: int) -> None:
        self._plan, self._device = plan, find_device(plan.device)
        allow_tf32(self._device, plan.precision)
        torch.manual_seed(seed)
        is_pinned = self._device.type == "cuda"

        def allocate(*shape: int) -> np.ndarray:
            return torch.zeros(shape, dtype=torch.uint8, pin_memory=is_pinned).numpy()

        self._halves: list[tuple[slice, Tables]] = []
        for start, stop in pairwise(sorted({0, plan.tables // 2, plan.tables})):
            ways = plan.rules, plan.threads, plan.records_luck, plan.records_facts
            tables = Tables(stop - start, *ways, allocate=allocate)
            seeds = (seed << 32 | _NOT_THE_ARENAS) + np.arange(start, stop)
            tables.seat_games(seeds, stride=plan.tables)
            tables.step()
            self._halves.append((slice(start, stop), tables))
        self._models: dict[Role, Model] = {}
        self._versions: dict[Role, int] = {}

    def collect(self, count: int, weights: dict[Role, Snapshot]) -> list[Rollout]:
        """Play so many rollouts. At first, the learner and each opponent need weights."""
        for role, snapshot in weights.items():
            self._versions[role] = snapshot.version
            if role in self._models:
                snapshot.load_into(self._models[role])
            else:
                self._models[role] = snapshot.model(self._device)
                if role == Role.LEARNER:
                    self._begin(self._models[role])
        try:
            return [self._rollout() for _ in range(count)]
        except IllegalAction as error:
            raise FloatingPointError("the network's outputs have overflowed") from error

    def _begin(self, model: Model) -> None:
        self._bf16 = model.uses_bf16(self._plan.precision)
        act = graphs.compiled(self._act) if self._plan.compiled else self._act
        self._step, self._kept = graphs.replayed(act, model.network), Named()
        if shape := model.network.memory_shape:
            size = self._plan.tables, SEATS, *shape
            self._kept["memories"] = torch.zeros(size, device=self._device)

    @torch.no_grad()
    def _rollout(self) -> Rollout:
        """While the device answers one half of the tables, the other half steps."""
        plan, began, waited, arrays = self._plan, time.perf_counter(), 0.0, Named()
        for step in range(plan.steps):
            for half, tables in self._halves:
                waited -= time.perf_counter()
                tables.wait()
                waited += time.perf_counter()
                rows = {
                    name: torch.from_numpy(buffer).to(self._device, non_blocking=True)
                    for name, buffer in tables.buffers.items()
                }
                done = self._step(rows | {name: each[half] for name, each in self._kept.items()})
                for name, each in self._kept.items():
                    each[half] = done.pop(name)
                for name, each in (rows | done).items():
                    if name not in arrays:
                        arrays[name] = each.new_empty(plan.steps, plan.tables, *each.shape[1:])
                    arrays[name][step, half] = each
                tables.begin_step(*answers(done["move"].cpu().numpy()))
        return Rollout(arrays, self._versions[Role.LEARNER], time.perf_counter() - began, waited)

    def _act(self, rows: Named) -> Named:
        """A move for each row, and what the learner must know of it."""
        plan, actions = self._plan, action_fields(rows["actions"])
        seat, table = actions["seat"].long(), torch.arange(len(rows["news"]), device=self._device)
        done = {"learns": torch.ones_like(seat, dtype=torch.bool)}
        if "memories" in rows:
            goes_on = news_fields(rows["news"])["ends_round"] == 0
            memories = (rows["memories"].movedim(0, -1) * goes_on).movedim(-1, 0)
            done["memory"] = memories[table, seat]
        outputs = self._run(Role.LEARNER, slice(None), rows, done)
        first, last = (ceil(min(end, 1) * len(table)) for end in (plan.shares[0], sum(plan.shares)))
        for role, start, stop in (Role.TEACHER, 0, first), (Role.RIVAL, first, last):
            if start < stop:
                done["learns"][start:stop] = is_own = (seat + table)[start:stop] % 2 == 0
                for name, theirs in self._run(role, slice(start, stop), rows, done).items():
                    own = outputs[name][start:stop].movedim(0, -1)
                    own.copy_(own.where(is_own, theirs.movedim(0, -1)))

        legal = legal_masks(actions)
        policy = policy_of(outputs["choices"], outputs["tiles"], legal, plan.temperature)
        done["move"] = policy.sample(torch.rand(len(table), CHOICES + KINDS, device=self._device))
        done["log_probs"] = torch.stack(policy.of(done["move"]), dim=1)
        if plan.records_facts:
            facts = critic_facts(rows["facts"], policy)
            summary = outputs.get("embedding", facts[:, :0])
            summary = summary.mean(2) if summary.ndim == 3 else summary
            done["facts"], done["summary"] = facts.half(), summary.half()
        if "memories" in rows:
            done["memories"] = memories.index_put((table, seat), outputs["memory"])
        return done

    def _run(self, role: Role, tables: slice, rows: Named, done: Named) -> Named:
        model, memory = self._models[role], done["memory"][tables] if "memory" in done else None
        wanted = ["embedding"] if role == Role.LEARNER and self._plan.records_facts else []
        with in_bf16(self._device, self._bf16):
            return model.network(model.reader()(rows["features"][tables], wanted, memory)).by_name()


actor_of = cache(Actor)


def collect(plan: ActorPlan, seed: int, count: int, weights: dict[Role, Snapshot]) -> list[Rollout]:
    """A task for any process, which keeps its actor from one call to the next."""
    return actor_of(plan, seed).collect(count, weights)

"""An actor plays many tables at once, and records the seats that the learner's weights play."""

import itertools
import time
from dataclasses import dataclass
from enum import IntEnum

import numpy as np
import torch

from mj_agent.model.hardware import allow_tf32, find_device
from mj_agent.model.model import Model
from mj_agent.model.policy import Floats
from mj_agent.players import rng
from mj_agent.players.memories import SeatMemories
from mj_agent.players.player import Integers, Questions
from mj_engine import FEATURES, Pending, Rules, Simulator
from mj_trainer.rl.actions import HEADS, logits_by_head, moves_of, sample
from mj_trainer.rl.experience import Episodes, Steps
from mj_trainer.rl.facts import critic_facts
from mj_trainer.rl.recorder import Recorder
from mj_trainer.rl.rewards import Rewards
from mj_trainer.rl.settings import LeagueSettings, RewardSettings
from mj_trainer.rl.snapshot import Snapshot

_NOT_THE_ARENAS = 1 << 31  # no seed of an arena's match has this bit


class Role(IntEnum):
    LEARNER = 0
    TEACHER = 1
    RIVAL = 2  # one of the pool


@dataclass(frozen=True)
class ActorPlan:
    """All that an actor is told of a run."""

    rewards: RewardSettings
    league: LeagueSettings
    tables: int
    temperature: float = 1
    rules: Rules = Rules()
    judge: Snapshot | None = None
    """Predicts the places for the reward; by default the learner's first weights."""
    records_facts: bool = True
    """And the network's embedding, for the critic."""
    records_luck: bool = True
    device: str = "cpu"
    precision: str = "fp32"
    compiled: bool = False


@dataclass(frozen=True, eq=False)
class Rollout:
    episodes: Episodes
    games: int
    """That ended meanwhile."""
    seconds: float
    network_seconds: float


class Actor:
    """Its games go on from one call of `collect` to the next, with whatever weights it is given."""

    def __init__(self, plan: ActorPlan, seed: int) -> None:
        self._plan, self._seed, self._device = plan, seed, find_device(plan.device)
        allow_tf32(self._device, plan.precision)
        self._random = np.random.default_rng(seed)
        seeds = (int(self._random.integers(2**63)) | _NOT_THE_ARENAS for _ in itertools.count())
        self._simulator = Simulator(
            seeds, tables=plan.tables, rules=plan.rules, luck=plan.records_luck
        )
        self._recorder = Recorder(plan.tables, plan.rewards.shanten_bonus, plan.rules.players)
        self._rewards: Rewards | None = None
        self._models: dict[Role, Model] = {}
        self._versions: dict[Role, int] = {}
        self._memories: dict[Role, SeatMemories] = {}
        self._network_seconds = 0.0

    def collect(self, rows: int, weights: dict[Role, Snapshot]) -> Rollout:
        """Play until episodes of `rows` decisions have ended. At first, each role needs weights."""
        start, self._network_seconds, games = time.perf_counter(), 0.0, 0
        for role, snapshot in weights.items():
            self._load(role, snapshot)
        simulator = self._simulator
        if self._rewards is None:
            judge = (self._plan.judge or weights[Role.LEARNER]).model(self._device)
            self._rewards = Rewards(self._plan.rewards, judge, simulator.pending)
        while self._recorder.ready < rows:
            ended = simulator.step(*self._play(simulator.pending))
            if len(ended.results):
                self._recorder.settle(self._rewards.settle(ended, simulator))
                games += len(ended.games)
        episodes = self._recorder.take(self._rewards)
        return Rollout(episodes, games, time.perf_counter() - start, self._network_seconds)

    def _load(self, role: Role, snapshot: Snapshot) -> None:
        if role in self._models:
            snapshot.load_into(self._models[role])
        else:
            model = self._models[role] = snapshot.model(self._device)
            self._memories[role] = SeatMemories(model.network.memory_shape)
            if self._plan.compiled:
                model.network.compile(dynamic=True)
        self._versions[role] = snapshot.version

    def _roles(self, pending: Pending) -> Integers:
        """Each game draws its opponent, who takes every second seat."""
        teacher, pool = self._plan.league.teacher_share, self._plan.league.pool_share
        if not teacher + pool:
            return np.full(len(pending), Role.LEARNER.value)
        if self._versions[Role.RIVAL] == self._versions[Role.TEACHER]:  # then one batch will do
            teacher, pool = teacher + pool, 0
        draws = rng.uniform(rng.keys(self._seed, pending.game), 1)[:, 0]
        is_learner = (draws >= teacher + pool) | ((pending.actions["seat"] + pending.game) % 2 == 0)
        return np.select([is_learner, draws < teacher], [Role.LEARNER, Role.TEACHER], Role.RIVAL)

    def _play(self, pending: Pending) -> tuple[Integers, Integers]:
        questions, roles = Questions.of(pending, self._seed), self._roles(pending)
        picked = np.empty((len(pending), len(HEADS)), np.int64)
        for role in Role:
            if not len(rows := np.flatnonzero(roles == role.value)):
                continue
            asked = questions.take(rows)
            logits, embedding = self._judge(role, asked)
            samples = sample(logits, asked.actions, self._random)
            picked[rows] = samples.picked
            if role == Role.LEARNER:
                actions, hidden = pending.actions.take(rows), pending.hidden.take(rows, axis=0)
                actions["choice"], actions["tile"] = moves_of(samples.picked)
                facts = embedding
                if self._plan.records_facts:
                    facts = critic_facts(asked.features, hidden, samples.probabilities)
                    facts = np.concatenate([facts, embedding], axis=1)
                luck = self._simulator.luck[asked.table]
                versions = np.full(len(rows), self._versions[role])
                columns = asked.features, actions, hidden, samples.log_probs, versions, facts, luck
                self._recorder.add(Steps(*columns), asked.table)
        return moves_of(picked)

    @torch.inference_mode()
    def _judge(self, role: Role, questions: Questions) -> tuple[Floats, Floats]:
        """The logits, and the embedding for the critic, which has no columns if there is none."""
        model, memories = self._models[role], self._memories[role]
        wanted = ["embedding"] if role == Role.LEARNER and self._plan.records_facts else []
        states, bf16 = memories.states(questions), model.uses_bf16(self._plan.precision)
        start = time.perf_counter()
        outputs = model.run(questions.features, states, FEATURES, bf16, wanted)
        logits = logits_by_head(outputs, self._plan.temperature).cpu().numpy()
        self._network_seconds += time.perf_counter() - start
        memories.keep(questions, None if outputs.memory is None else outputs.memory.cpu().numpy())
        embedding = torch.empty(len(logits), 0) if outputs.embedding is None else outputs.embedding
        return logits, (embedding.mean(2) if embedding.ndim == 3 else embedding).cpu().numpy()

"""An actor plays many tables at once, and records the seats that the learner's weights play."""

import itertools
import time
from dataclasses import dataclass
from enum import IntEnum

import numpy as np
import torch

from mj_agent.model.hardware import find_device, uses_bf16
from mj_agent.model.model import Model
from mj_agent.model.policy import MASKED, Floats
from mj_agent.players import rng as chance
from mj_agent.players.player import Integers, Questions
from mj_agent.players.recall import Recall
from mj_engine import FEATURES, Pending, Simulator
from mj_engine.hand.tiles import KINDS
from mj_trainer.rl.actions import HEADS, Policy, legal_moves, moves_of
from mj_trainer.rl.experience import Episodes, Steps
from mj_trainer.rl.recorder import Recorder
from mj_trainer.rl.rewards import Rewards
from mj_trainer.rl.settings import RlSettings
from mj_trainer.rl.snapshot import Snapshot

_NOT_THE_ARENAS = 1 << 31  # no seed of an arena's match has this bit


class Role(IntEnum):
    LEARNER = 0
    TEACHER = 1
    RIVAL = 2  # one of the pool


@dataclass(frozen=True, eq=False)
class Rollout:
    episodes: Episodes
    games: int
    """That ended meanwhile."""
    seconds: float
    network_seconds: float


class Actor:
    """Its games go on from one call of `collect` to the next, with whatever weights it is given."""

    def __init__(self, settings: RlSettings, seed: int, compiled: bool) -> None:
        self._settings, self._seed = settings, seed
        self._device = find_device(settings.actor_device)
        self._compiled = compiled and (settings.compile == "on" or self._device.type == "cuda")
        self._bf16 = uses_bf16(settings.precision, self._device)
        tables = settings.tables or (96 if self._device.type == "cpu" else 1024)
        self._random = np.random.default_rng(seed)
        seeds = (int(self._random.integers(2**63)) | _NOT_THE_ARENAS for _ in itertools.count())
        self._simulator = Simulator(seeds, tables=tables)
        self._recorder = Recorder(tables, settings.shanten_bonus)
        self._rewards: Rewards | None = None
        self._models: dict[Role, Model] = {}
        self._versions: dict[Role, int] = {}
        self._recalls: dict[Role, Recall] = {}
        self._network_seconds = 0.0

    def collect(self, rows: int, news: dict[Role, Snapshot]) -> Rollout:
        """Play until episodes of `rows` decisions have ended. The first `news` fills every role."""
        start, self._network_seconds, games = time.perf_counter(), 0.0, 0
        for role, snapshot in news.items():
            self._cast(role, snapshot)
        simulator = self._simulator
        if self._rewards is None:
            self._rewards = Rewards(self._settings, self._models[Role.LEARNER], simulator.pending)
        while self._recorder.ready < rows:
            ended = simulator.step(*self._play(simulator.pending))
            if len(ended.results):
                self._recorder.settle(self._rewards.settle(ended, simulator.pending))
                games += len(ended.games)
        episodes = self._recorder.take()
        return Rollout(episodes, games, time.perf_counter() - start, self._network_seconds)

    def _cast(self, role: Role, snapshot: Snapshot) -> None:
        if role in self._models:
            snapshot.load_into(self._models[role])
        else:
            model = self._models[role] = snapshot.model(self._device)
            self._recalls[role] = Recall(model.settings.memory)
            if self._compiled:
                model.network.compile(dynamic=True)
        self._versions[role] = snapshot.version

    def _roles(self, pending: Pending) -> Integers:
        """Each game draws its opponent, who takes two seats opposite each other."""
        draws = chance.uniform(chance.keys(self._seed, pending.game), 1)[:, 0]
        teacher, pool = self._settings.teacher_share, self._settings.pool_share
        if self._versions[Role.RIVAL] == self._versions[Role.TEACHER]:  # then one batch will do
            teacher, pool = teacher + pool, 0
        opponent = np.where(draws < teacher, Role.TEACHER, Role.RIVAL) * (draws < teacher + pool)
        return opponent * ((pending.actions["seat"] + pending.game) % 2)

    def _play(self, pending: Pending) -> tuple[Integers, Integers]:
        questions, roles = Questions.of(pending, self._seed), self._roles(pending)
        chances = np.empty((len(pending), len(HEADS), KINDS), np.float32)
        for role in Role:
            if len(rows := np.flatnonzero(roles == role.value)):
                chances[rows] = self._judge(role, questions.take(rows))
        picked = (chances + self._random.gumbel(size=chances.shape)).argmax(-1)
        choices, tiles = moves_of(picked)

        own = np.flatnonzero(roles == Role.LEARNER.value)
        actions = pending.actions.take(own)
        actions["choice"], actions["tile"] = choices[own], tiles[own]
        acted = np.take_along_axis(chances, picked[..., None], axis=-1)[own, :, 0]
        versions = np.full(len(own), self._versions[Role.LEARNER])
        steps = Steps(pending.features[own], actions, pending.hidden[own], acted, versions)
        self._recorder.add(steps, pending.table[own])
        return choices, tiles

    @torch.inference_mode()
    def _judge(self, role: Role, questions: Questions) -> Floats:
        model, recall, device = self._models[role], self._recalls[role], self._device
        legal, states = legal_moves(questions.actions), recall.states(questions)
        start = time.perf_counter()
        outputs = model.run(questions.features, states, FEATURES, self._bf16)
        chances = Policy.of(outputs, torch.from_numpy(legal).to(device)).chances.cpu().numpy()
        self._network_seconds += time.perf_counter() - start
        if not (chances[legal] > MASKED / 2).all():  # else an illegal move might be picked
            raise FloatingPointError("the network's outputs have overflowed")
        recall.keep(questions, None if outputs.memory is None else outputs.memory.cpu().numpy())
        return chances

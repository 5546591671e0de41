"""Distillation: a teacher's policy as the labels, and its games as the positions."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor

from mj_agent.model.checkpoint import load_model
from mj_agent.model.model import Model
from mj_agent.model.starters import check_players
from mj_agent.networks.contract import Outputs
from mj_agent.networks.heads import MOVE_HEADS
from mj_agent.players.model import ModelPlayer
from mj_agent.players.player import Questions
from mj_common.errors import UsageError
from mj_datasets.loading.batch import Batch
from mj_datasets.shards.row_kinds import RowKind, row_mask
from mj_engine import Simulator, replay_game
from mj_engine.features.layout import Layout
from mj_engine.rules.ruleset import usual_rules
from mj_trainer.run.world import World
from mj_trainer.supervised.settings import TeacherSettings

_GAMES_AT_ONCE = 128
_TEMPERATURE = 0.5  # so that its games also visit the positions after a second-best move


class Teacher:
    """Its logits are a signed sum of models' logits: its own, or also `init` less its start."""

    def __init__(
        self, settings: TeacherSettings, init: str | None, student: Model, world: World
    ) -> None:
        names = [(settings.teacher, 1)]
        if settings.teacher_start:
            names += [(init, 1), (settings.teacher_start, -1)]
        self._terms = []
        for name, sign in names:
            model = world.on_first(lambda name=name: load_model(name))  # type: ignore[misc]
            check_players(name, model.players, student.players)
            if lacking := student.heads & MOVE_HEADS - model.heads:
                raise UsageError(
                    f"{name} cannot teach what it lacks: {', '.join(sorted(lacking))}."
                )
            model.network.to(world.device)
            self._terms.append((model, sign))
        self.models = [model for model, _ in self._terms]
        """The teacher is the first."""

    @torch.no_grad()
    def __call__(self, rows: Tensor, layout: Layout) -> Outputs:
        terms = [(model.network(model.reader(layout)(rows, ())), s) for model, s in self._terms]
        return Outputs(
            choices=torch.stack([sign * each.choices for each, sign in terms]).sum(0),
            tiles=torch.stack([sign * each.tiles for each, sign in terms]).sum(0),
        )


class TeacherGames:
    """Batches from a model's games against itself, without end. They follow from the seed."""

    def __init__(self, model: Model, batch_size: int, rows: RowKind, seed: int, rank: int) -> None:
        self._player = ModelPlayer([model], temperature=_TEMPERATURE)
        self._rules = usual_rules(model.players)
        self._batch_size, self._rows, self._key = batch_size, rows, (seed, rank)
        self._window = self._offset = 0

    def state_dict(self) -> dict[str, Any]:
        return {"window": self._window, "offset": self._offset}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self._window, self._offset = state["window"], state["offset"]

    def __iter__(self) -> Iterator[Batch]:
        while True:
            random = np.random.default_rng([*self._key, self._window])
            features, actions, hidden, outcomes = self._play(random)
            chosen = np.flatnonzero(row_mask(actions, self._rows))
            order = random.permutation(chosen)
            if 0 < len(order) < self._batch_size:
                order = np.resize(order, self._batch_size)
            while self._offset + self._batch_size <= len(order):
                rows = order[self._offset : self._offset + self._batch_size]
                self._offset += self._batch_size
                yield Batch.of(features[rows], actions[rows], hidden[rows], outcomes[rows])
            self._window, self._offset = self._window + 1, 0

    def _play(self, random: np.random.Generator) -> list[np.ndarray]:
        """The games are replayed, which gives each decision its outcomes as in the shards."""
        seeds = random.integers(2**63, size=_GAMES_AT_ONCE).tolist()
        simulator, games = Simulator(seeds, tables=len(seeds), rules=self._rules, record=True), []
        while len(pending := simulator.pending):
            games += simulator.step(*self._player.decide(Questions.of(pending, seeds[0]))).logs
        columns = zip(*(vars(replay_game(game).decisions).values() for game in games), strict=True)
        return [np.concatenate(column) for column in columns]

"""Distillation: a teacher's policy as the labels, and its games as the positions."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from mj_agent import Model, Outputs, Player, Questions, load_model
from mj_agent.model.starters import check_players
from mj_agent.networks.heads import MOVE_HEADS
from mj_agent.players.model import ModelPlayer
from mj_common.errors import UsageError
from mj_datasets import Batch
from mj_datasets.shards.row_kinds import RowKind, row_mask
from mj_engine import Game, Rules, Simulator, replay_game
from mj_engine.features.layout import Layout
from mj_engine.rules.ruleset import usual_rules
from mj_trainer.run.world import World
from mj_trainer.supervised.settings import TrainSettings

_GAMES_AT_ONCE = 128
_TEMPERATURE = 0.5  # so that its games also visit the positions after a second-best move


def load_teachers(settings: TrainSettings, student: Model, world: World) -> list[Model]:
    """None, or the teacher, or that with `--init` and the teacher's start."""
    names = settings.teacher, settings.teacher_start and settings.init, settings.teacher_start
    models = []
    for name in filter(None, names):
        models.append(model := world.on_first(partial(load_model, name)))
        check_players(name, model.players, student.players)
        if lacking := student.heads & MOVE_HEADS - model.heads:
            raise UsageError(f"{name} cannot teach what it lacks: {', '.join(sorted(lacking))}.")
        model.network.to(world.device)
    return models


@torch.no_grad()
def taught_by(teachers: Sequence[Model], rows: Tensor, layout: Layout) -> Outputs:
    """The teacher's logits, or those of `--init` plus the teacher's change since its start."""
    outputs = [model.network(model.reader(layout)(rows, ())) for model in teachers]
    if len(outputs) == 1:
        return outputs[0]
    own, init, start = outputs
    return Outputs(own.choices + init.choices - start.choices, own.tiles + init.tiles - start.tiles)


class TeacherGames:
    """Batches from a model's games against itself, without end. They follow from the seed."""

    def __init__(self, model: Model, settings: TrainSettings, rows: RowKind, rank: int) -> None:
        self._player = ModelPlayer([model], temperature=_TEMPERATURE)
        self._rules = usual_rules(model.players)
        self._batch_size, self._rows = settings.batch_size or 1, rows
        self._key = settings.seed, rank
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
        games = games_of(self._player, seeds, self._rules)
        columns = zip(*(vars(replay_game(game).decisions).values() for game in games), strict=True)
        return [np.concatenate(column) for column in columns]


def games_of(player: Player, seeds: Sequence[int], rules: Rules) -> Iterator[Game]:
    """Against itself, in the order in which they end."""
    simulator = Simulator(seeds, tables=len(seeds), rules=rules, record=True)
    while len(pending := simulator.pending):
        yield from simulator.step(*player.decide(Questions.of(pending, seeds[0]))).logs

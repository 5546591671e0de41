"""A network and a player of your own.

export MJ_PLUGINS=examples/plugin.py
python examples/plugin.py                    # checks the contract
mj-train all --network example@width=32 --name mine
mj-arena data/runs/mine greedy
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import nn

from mj_agent import (
    Moves,
    Network,
    Observations,
    Outputs,
    Player,
    Questions,
    check_network,
    register_network,
    register_player,
)
from mj_engine import FEATURES, Choice


@dataclass(frozen=True)
class ExampleSettings:
    width: int = 48


@register_network("example")
class Example(Network):
    """Each tile kind is scored by its own features, gated by the situation.

    It offers the moves and no forecasts, which is the default.
    """

    Settings = ExampleSettings
    learning_rate = 0.01

    def __init__(self, settings: ExampleSettings, features: Sequence[str]) -> None:
        super().__init__(settings, features)
        width = settings.width
        self.embed = nn.Linear(self.plane_count, width)
        self.gate = nn.Linear(self.scalar_count, width)
        self.score = nn.Sequential(nn.Linear(width, width), nn.GELU(), nn.Linear(width, 3))
        self.choose = nn.Sequential(nn.GELU(), nn.Linear(2 * width, len(Choice)))
        self.embedding_shape = (2 * width,)

    def forward(self, observations: Observations) -> Outputs:
        situation = self.gate(observations.scalars)  # (rows, width)
        kinds = self.embed(observations.planes).tanh() * situation.sigmoid()[:, None]
        embedding = torch.cat([situation, kinds.amax(1)], dim=1)
        return Outputs(self.choose(embedding), self.score(kinds).mT, embedding=embedding)


@register_player("greedy")
class Greedy(Player):
    """Takes every win, never calls, and keeps the most acceptance. As in `greedy@riichi=false`."""

    def __init__(self, riichi: bool = True) -> None:
        self.wishes = [Choice.WIN, *([Choice.RIICHI] if riichi else []), Choice.DISCARD]

    def decide(self, questions: Questions) -> Moves:
        legal = questions.actions["legal_choices"]
        choices = np.select(
            [legal >> wish & 1 == 1 for wish in self.wishes], self.wishes, Choice.PASS
        )
        can_riichi, can_discard, rank = (
            FEATURES.unpack(questions.features, name)
            for name in ("can_riichi", "can_discard", "acceptance_rank")
        )
        allowed = np.where(choices[:, None] == Choice.RIICHI, can_riichi, can_discard)
        return Moves.of(choices, (allowed * (1 + rank)).argmax(1))


if __name__ == "__main__":
    check_network("example")
    print("The network keeps the contract.")

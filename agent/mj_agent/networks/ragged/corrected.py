"""`corrected`: `deep` with one small layer more, whose output is added to the moves' logits.

Results of play are too noisy to teach all of a large network, but they can teach this layer.
"""

from collections.abc import Sequence

from torch import Tensor, nn

from mj_agent.networks.observations import Observations
from mj_agent.networks.ragged.deep import Deep
from mj_agent.networks.ragged.operations import Tokens
from mj_agent.networks.registry import register_network
from mj_agent.networks.settings import CorrectedSettings
from mj_engine.rules.decisions import CHOICES, TILE_MASKS

HIDDEN_WIDTH = 64
MOST_FOR_TILES, MOST_FOR_CHOICES = 1.75, 4.5
"""In logits. So a move that `deep` all but rules out stays out."""


def bounded(logits: Tensor, most: float) -> Tensor:
    return most * (logits / most).tanh()


@register_network("corrected")
class Corrected(Deep):
    Settings = CorrectedSettings

    def __init__(self, settings: CorrectedSettings, features: Sequence[str]) -> None:
        super().__init__(settings, features)
        self.read_scalars = nn.Linear(self.scalar_count, 3 * HIDDEN_WIDTH)
        self.read_summary = nn.Linear(settings.context, 3 * HIDDEN_WIDTH, bias=False)
        self.read_tokens = nn.Linear(settings.width, HIDDEN_WIDTH, bias=False)
        self.correct_tiles = nn.Linear(HIDDEN_WIDTH, len(TILE_MASKS), bias=False)
        self.correct_choices = nn.Linear(HIDDEN_WIDTH, CHOICES)

    def moves(
        self, observations: Observations, places: Tokens, tokens: Tensor, summary: Tensor
    ) -> dict[str, Tensor]:
        seen = self.inputs(observations.layout).scalars(self.read_scalars, observations.packed)
        bias, gate, of_row = (seen + self.read_summary(summary)).chunk(3, dim=1)
        of_tokens = (self.read_tokens(tokens) + places.spread(bias)).relu() * places.spread(gate)
        tiles = bounded(places.logits(self.correct_tiles, of_tokens), MOST_FOR_TILES)
        choices = bounded(places.logits(self.correct_choices, of_row.relu()), MOST_FOR_CHOICES)
        outputs = super().moves(observations, places, tokens, summary)
        outputs["tiles"] = outputs["tiles"] + places.by_kind(tiles)
        return outputs | {"choices": outputs["choices"] + choices}

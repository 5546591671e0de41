"""`quick`: layers over a hand's tokens, which meet only through their sum (Zaheer et al. 2017)."""

from collections.abc import Sequence
from itertools import pairwise
from typing import cast

import torch
from torch import Tensor, nn

from mj_agent.networks.contract import Outputs
from mj_agent.networks.layers import choice_head
from mj_agent.networks.observations import Observations
from mj_agent.networks.ragged.base import Ragged
from mj_agent.networks.ragged.operations import find_tokens
from mj_agent.networks.registry import register_network
from mj_agent.networks.settings import QuickSettings
from mj_engine.rules.decisions import TILE_MASKS

_POOLING = 0.25  # brings the sum over some ten tokens near the size of one


@register_network("quick")
class Quick(Ragged):
    Settings = QuickSettings
    cpu_rows = 4096

    def __init__(self, settings: QuickSettings, features: Sequence[str]) -> None:
        super().__init__(settings, features)
        inputs, context = self.inputs(), settings.context
        widths = [settings.width] + [settings.inner_width] * (settings.layers - 1)
        self.situation = nn.Linear(self.scalar_count, context)
        self.suit_share = nn.Parameter(torch.zeros(1, settings.width))
        self.token_layers = nn.ModuleList(
            nn.Linear(*sizes, bias=False)
            for sizes in pairwise([inputs.held.channel_count, *widths])
        )
        self.to_tokens = nn.ModuleList(nn.Linear(context, width) for width in widths)
        self.from_tokens = nn.ModuleList(nn.Linear(context + width, context) for width in widths)
        self.tile_head = nn.Linear(widths[-1], len(TILE_MASKS), bias=False)
        self.choice_head = choice_head(context, context)
        self.add_forecasts(context)
        self.add_memory(context, settings.memory)
        self.learning_rate = 0.005 * (64 / settings.width) ** 0.5

    def forward(self, observations: Observations) -> Outputs:
        packed, inputs = observations.packed, self.inputs(observations.layout)
        places = find_tokens(packed, observations.layout)
        summary = inputs.scalars(self.situation, packed).relu()
        layers = zip(self.token_layers, self.to_tokens, self.from_tokens, strict=True)
        for depth, (layer, to_tokens, from_tokens) in enumerate(layers):
            if depth == 0:
                tokens = inputs.held(cast(Tensor, layer.weight), packed, places.rows, places.kinds)
                if {"hand", "melds"} <= set(self.features):
                    tokens.addcmul_(places.suit_share, self.suit_share)
            else:
                tokens = layer(tokens)
            tokens, sums = places.add_and_pool(tokens, to_tokens(summary))
            summary = summary + from_tokens(torch.cat([summary, _POOLING * sums], dim=1)).relu()
            if depth == 0:
                summary, outputs = self.remember(observations, summary)

        outputs |= self.moves(observations, places, tokens, summary)
        return Outputs.of(outputs | self.forecasts(observations, summary))

    @classmethod
    def fewest_weights(cls, settings: QuickSettings) -> int:
        inner = (settings.layers - 1) * settings.inner_width
        return settings.context * (settings.width + inner + settings.layers * settings.context)

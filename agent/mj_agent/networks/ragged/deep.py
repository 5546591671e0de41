"""`deep`: residual blocks on three levels, which are the held tiles, the suits and the table."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from mj_agent.networks.contract import Outputs
from mj_agent.networks.layers import choice_head
from mj_agent.networks.observations import Observations
from mj_agent.networks.ragged.base import Ragged
from mj_agent.networks.ragged.operations import Tokens, find_tokens
from mj_agent.networks.ragged.tokens import GROUPS
from mj_agent.networks.registry import register_network
from mj_agent.networks.settings import DeepSettings
from mj_engine.hand.tiles import KINDS, RANKS, SUITS
from mj_engine.rules.decisions import TILE_MASKS
from mj_engine.rules.events import OPPONENTS

_IN_QUESTION = ("offered", "can_riichi")
"""The tiles that a call or a riichi is about. In a sum of all tokens they would be drowned."""


class Block(nn.Module):
    """The tokens read their suit and the table, and then those read the tokens."""

    def __init__(self, settings: DeepSettings) -> None:
        super().__init__()
        width, inner, context = settings.width, settings.inner_width, settings.context
        self.token_norm, self.suit_norm = nn.LayerNorm(width), nn.LayerNorm(width)
        self.table_norm = nn.LayerNorm(context)
        self.gate = nn.Linear(context, width)
        self.token_in = nn.Linear(width, inner, bias=False)
        self.suit_to_tokens = nn.Linear(width, inner, bias=False)
        self.table_to_tokens = nn.Linear(context, inner)
        self.token_out = nn.Linear(inner, width, bias=False)
        self.suit_in = nn.Linear(inner, width)
        self.suit_out = nn.Linear(width, width, bias=False)
        self.table_in = nn.Linear(context + width + inner, context)
        self.table_out = nn.Linear(context, context, bias=False)
        for layer in self.gate, self.token_out, self.suit_out, self.table_out:
            nn.init.zeros_(layer.weight)  # the block starts as the identity
        nn.init.ones_(self.gate.bias)

    def forward(
        self, tokens: Tensor, suits: Tensor, table: Tensor, places: Tokens
    ) -> tuple[Tensor, Tensor, Tensor]:
        of_suits, of_table = self.suit_norm(suits), self.table_norm(table)
        # The situation decides what counts in a tile, such as its safety under a riichi.
        gated = self.token_norm(tokens) * places.spread(self.gate(of_table))
        context = self.suit_to_tokens(of_suits) + self.table_to_tokens(of_table)[:, None]
        inner, sums = places.add_and_pool(self.token_in(gated), context)
        sums = sums / 2  # halving keeps each sum near the size of a term
        of_suits = (self.suit_in(sums) + of_suits).relu()
        whole = torch.cat([of_table, of_suits.sum(1) / 2, sums.sum(1) / 2], dim=1)
        return (
            torch.addmm(tokens, inner, self.token_out.weight.T),
            suits + self.suit_out(of_suits),
            table + self.table_out(self.table_in(whole).relu()),
        )


@register_network("deep")
class Deep(Ragged):
    Settings = DeepSettings
    cpu_rows = 512
    tells_kinds_apart = True  # people have habits, such as which dragon goes first

    def __init__(self, settings: DeepSettings, features: Sequence[str]) -> None:
        super().__init__(settings, features)
        inputs, width, context = self.inputs(), settings.width, settings.context
        self.situation = nn.Linear(self.scalar_count, context)
        self.token_layer = nn.Linear(inputs.held.channel_count, width, bias=False)
        self.suit_share = nn.Parameter(torch.zeros(1, width))
        self.suit_layer = nn.Linear(inputs.suits.channel_count, width, bias=False)
        self.honours_layer = nn.Linear(inputs.suits.channel_count, width, bias=False)
        self.suit_bias = nn.Parameter(torch.zeros(GROUPS, width))
        self.suits_to_table = nn.Linear(width, context, bias=False)
        self.blocks = nn.ModuleList(Block(settings) for _ in range(settings.blocks))
        self.token_norm, self.table_norm = nn.LayerNorm(width), nn.LayerNorm(context)
        self.in_question = nn.Linear(width, context, bias=False)
        self.tile_head = nn.Linear(width, len(TILE_MASKS), bias=False)
        self.choice_head = choice_head(context, context)
        self.suit_waits = nn.Linear(width, RANKS * OPPONENTS, bias=False)
        nn.init.zeros_(self.suit_waits.weight)
        self.add_forecasts(context)
        self.add_memory(context, settings.memory)
        self.learning_rate = 0.004 * (96 / width) ** 0.5

    def forward(self, observations: Observations) -> Outputs:
        packed, inputs = observations.packed, self.inputs(observations.layout)
        places = find_tokens(packed, observations.layout)
        tokens = inputs.held(self.token_layer.weight, packed, places.rows, places.kinds)
        if {"hand", "melds"} <= set(self.features):
            tokens = tokens + places.suit_share * self.suit_share
        channels = inputs.suits(packed)
        weights = torch.stack([self.suit_layer.weight] * SUITS + [self.honours_layer.weight])
        suits = (channels @ weights.mT).transpose(0, 1).contiguous() + self.suit_bias
        table = inputs.scalars(self.situation, packed)
        table = table + self.suits_to_table(suits.relu().sum(1) / 2)
        table, outputs = self.remember(observations, table)

        for block in self.blocks:
            tokens, suits, table = block(tokens, suits, table, places)

        tokens = self.token_norm(tokens)
        asked = self._in_question(observations, places, tokens)
        summary = self.table_norm(table + self.in_question(asked))
        outputs |= self.forecasts(observations, summary)
        if "waits" in outputs:
            by_kind = self.suit_waits(suits).reshape(-1, GROUPS * RANKS, OPPONENTS)[:, :KINDS]
            outputs["waits"] = outputs["waits"] + by_kind.mT
        return Outputs.of(outputs | self.moves(observations, places, tokens, summary))

    def _in_question(self, observations: Observations, places: Tokens, tokens: Tensor) -> Tensor:
        """For each row, the sum of the tokens that are `_IN_QUESTION`."""
        packed, flags = observations.packed, torch.zeros_like(places.rows)
        for name in _IN_QUESTION:
            if name in self.features:
                strip, shift, _ = observations.layout.slots[name][0]
                flags = flags + packed[places.rows, strip * KINDS + places.kinds] // 2**shift % 2
        return places.sum(tokens * flags[:, None])

    @classmethod
    def fewest_weights(cls, settings: DeepSettings) -> int:
        widest = max(settings.width, settings.context)
        return settings.blocks * widest * (widest + settings.inner_width)

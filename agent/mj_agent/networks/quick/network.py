"""Layers over a hand's tokens, which meet only through their sum (Zaheer et al. 2017)."""

from collections.abc import Sequence
from functools import cache
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn.functional import logsigmoid

from mj_agent.networks.contract import Network, Outputs
from mj_agent.networks.heads import EXTRA_HEADS, ExtraHead, Head
from mj_agent.networks.layers import TENPAI_PRIOR, WAIT_PRIOR, RankPredictor, choice_head, mlp
from mj_agent.networks.look_up import ScalarLayer
from mj_agent.networks.observations import Observations
from mj_agent.networks.quick.operations import add_and_pool, find_tokens
from mj_agent.networks.quick.tokens import FirstLayer
from mj_agent.networks.registry import register_network
from mj_agent.networks.settings import QuickSettings
from mj_engine.features.declarations import FEATURES
from mj_engine.hand.tiles import KINDS
from mj_engine.rules.decisions import TILE_MASKS
from mj_engine.rules.events import SEATS

_OPPONENTS = SEATS - 1
_SAFETY = ("unseen", "dora", "river", "riichi_tile", "safe", "open_sides")
"""What the forecasts for all 34 kinds read of each."""
_FORECAST_WIDTH = 16
_POOLING = 0.25  # brings the sum over some ten tokens near the size of one


class _Inputs:
    """The look-up tables for rows of one layout, on one device."""

    def __init__(
        self, stored: tuple[str, ...], read: tuple[str, ...], device: torch.device
    ) -> None:
        layout, safety = FEATURES.of(stored), [name for name in _SAFETY if name in read]
        self.scalars = ScalarLayer(layout, read, device)
        self.held = FirstLayer(layout, read, device, neighbours=True)
        self.safety = FirstLayer(layout, safety, device, neighbours=False)
        self.head_starts = KINDS * torch.arange(len(TILE_MASKS), device=device)


_inputs = cache(_Inputs)


@register_network("quick")
class Quick(Network):
    Settings = QuickSettings
    offers = frozenset(Head)
    cpu_rows = 4096
    gains_from_cpu_bf16 = False  # each batch has another number of tokens, and so another kernel

    def __init__(self, settings: QuickSettings, features: Sequence[str]) -> None:
        super().__init__(settings, features)
        inputs, context = _inputs(FEATURES.names, self.features, self.device), settings.context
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

        self.tenpai_head = nn.Linear(context, _OPPONENTS)
        self.kind_layer = nn.Linear(inputs.safety.channel_count, _FORECAST_WIDTH, bias=False)
        self.to_kinds = nn.Linear(context, _FORECAST_WIDTH)
        self.waits_head = nn.Linear(_FORECAST_WIDTH, _OPPONENTS)
        self.value_head = mlp(context, context, 3)
        self.rank_head = RankPredictor()
        nn.init.constant_(self.tenpai_head.bias, TENPAI_PRIOR)
        nn.init.constant_(self.waits_head.bias, WAIT_PRIOR)
        if settings.memory:
            self.memory_shape = (settings.memory,)
            self.memory = nn.GRUCell(context, settings.memory)
            self.from_memory = nn.Linear(settings.memory, context, bias=False)
            nn.init.zeros_(self.from_memory.weight)  # so that adding memory changes no move
        self.embedding_shape = (context,)
        self.learning_rate = 0.005 * (64 / settings.width) ** 0.5

    def forward(self, observations: Observations) -> Outputs:
        packed, outputs = observations.packed, {}
        inputs = _inputs(observations.layout.names, self.features, packed.device)
        rows, kinds, suit_share = find_tokens(packed, observations.layout)
        summary = inputs.scalars(self.situation, packed).relu()
        layers = zip(self.token_layers, self.to_tokens, self.from_tokens, strict=True)
        for depth, (layer, to_tokens, from_tokens) in enumerate(layers):
            if depth == 0:
                tokens = inputs.held(layer.get_parameter("weight"), packed, rows, kinds)
                if {"hand", "melds"} <= set(self.features):
                    tokens.addmm_(suit_share, self.suit_share)
            else:
                tokens = layer(tokens)
            tokens, sums = add_and_pool(tokens, to_tokens(summary), rows)
            summary = summary + from_tokens(torch.cat([summary, _POOLING * sums], dim=1)).relu()
            if depth == 0 and self.memory_shape:
                outputs["memory"] = observations.recur(self.memory, summary, self.memory_shape)
                summary = summary + self.from_memory(outputs["memory"])

        logits = self.tile_head(tokens)
        tiles = logits.new_zeros(len(packed) * len(TILE_MASKS) * KINDS)
        places = (rows * len(TILE_MASKS) * KINDS + kinds)[:, None] + inputs.head_starts
        tiles = tiles.scatter(0, places.flatten(), logits.flatten())
        outputs["tiles"] = tiles.view(-1, len(TILE_MASKS), KINDS)
        outputs["choices"], outputs["embedding"] = self.choice_head(summary), summary
        return Outputs.of(outputs | self._forecasts(observations, inputs, summary))

    def _forecasts(
        self, observations: Observations, inputs: _Inputs, summary: Tensor
    ) -> dict[str, Tensor]:
        """No move reads them, so each is computed only if it is asked for."""
        heads = {"value": self.value_head, "waits": self.waits_head, **self.extra_heads}
        heads = {name: head for name, head in heads.items() if self.wants(observations, name)}
        by_kind = {"waits", *(name for name in self.extras if EXTRA_HEADS[name].by_kind)}
        outputs = {name: head(summary) for name, head in heads.items() if name not in by_kind}
        if by_kind & heads.keys():
            places = torch.arange(len(summary) * KINDS, device=summary.device)
            rows, kinds = places // KINDS, places % KINDS
            tokens = inputs.safety(self.kind_layer.weight, observations.packed, rows, kinds)
            tokens = add_and_pool(tokens, self.to_kinds(summary), rows)[0].unflatten(0, (-1, KINDS))
            outputs |= {name: head(tokens).mT for name, head in heads.items() if name in by_kind}
        if "waits" in heads or self.wants(observations, "tenpai"):
            outputs["tenpai"] = self.tenpai_head(summary)
        if "waits" in heads:
            outputs["waits"] = outputs["waits"] + logsigmoid(outputs["tenpai"])[..., None]
        if self.wants(observations, "orders"):
            outputs["orders"] = self.rank_head(observations.standing)
        return outputs

    def new_extra_head(self, head: ExtraHead) -> nn.Module:
        width = _FORECAST_WIDTH if head.by_kind else self.settings.context
        return mlp(width, width, head.outputs)

    def discard_weights(self) -> list[tuple[nn.Parameter, slice]]:
        return [(self.tile_head.get_parameter("weight"), slice(0, 1))]

    @classmethod
    def fewest_weights(cls, settings: QuickSettings) -> int:
        inner = (settings.layers - 1) * settings.inner_width
        return settings.context * (settings.width + inner + settings.layers * settings.context)

"""What `quick` and `deep` share: how they read a row, and their forecasts."""

from collections.abc import Hashable, Sequence
from typing import cast

import torch
from torch import Tensor, nn
from torch.nn.functional import logsigmoid

from mj_agent.networks.contract import Network
from mj_agent.networks.heads import EXTRA_HEADS, ExtraHead, Head
from mj_agent.networks.layers import TENPAI_PRIOR, WAIT_PRIOR, RankPredictor, mlp
from mj_agent.networks.look_up import ScalarLayer
from mj_agent.networks.observations import Observations
from mj_agent.networks.ragged.operations import Tokens
from mj_agent.networks.ragged.tokens import EACH_KIND, SORTS, FirstLayer, SuitChannels
from mj_engine.features.declarations import FEATURES
from mj_engine.features.layout import Layout
from mj_engine.hand.tiles import KINDS
from mj_engine.rules.events import OPPONENTS

FORECAST_WIDTH = 16
_SAFETY = ("unseen", "dora", "river", "riichi_tile", "safe", "open_sides")
"""What the forecasts for all 34 kinds read of each."""


class Inputs:
    """The look-up tables for rows of one layout, on one device."""

    def __init__(self, network: "Ragged", stored: Sequence[str]) -> None:
        layout, read, device = FEATURES.of(stored), network.features, network.device
        safety = [name for name in _SAFETY if name in read]
        sorts = EACH_KIND if network.tells_kinds_apart else SORTS
        self.scalars = ScalarLayer(layout, read, device)
        self.held = FirstLayer(layout, read, device, sorts, neighbours=True)
        self.safety = FirstLayer(layout, safety, device, SORTS, neighbours=False)
        self.suits = SuitChannels(layout, read, device)


_inputs: dict[Hashable, Inputs] = {}  # torch.compile would trace through functools.cache


class Ragged(Network):
    offers = frozenset(Head)
    gains_from_cpu_bf16 = False  # each batch has another number of tokens, and so another kernel
    tells_kinds_apart = False
    never_waits = True
    tile_head: nn.Linear
    choice_head: nn.Sequential

    def inputs(self, layout: Layout = FEATURES) -> Inputs:
        key = layout.names, self.features, self.device, self.tells_kinds_apart
        if key not in _inputs:
            _inputs[key] = Inputs(self, layout.names)
        return _inputs[key]

    def add_forecasts(self, context: int) -> None:
        self.tenpai_head = nn.Linear(context, OPPONENTS)
        self.kind_layer = nn.Linear(self.inputs().safety.channel_count, FORECAST_WIDTH, bias=False)
        self.to_kinds = nn.Linear(context, FORECAST_WIDTH)
        self.waits_head = nn.Linear(FORECAST_WIDTH, OPPONENTS)
        self.value_head = mlp(context, context, 3)
        self.rank_head = RankPredictor()
        nn.init.constant_(self.tenpai_head.bias, TENPAI_PRIOR)
        nn.init.constant_(self.waits_head.bias, WAIT_PRIOR)
        self.embedding_shape = (context,)

    def add_memory(self, context: int, channels: int) -> None:
        if channels:
            self.memory_shape = (channels,)
            self.memory = nn.GRUCell(context, channels)
            self.from_memory = nn.Linear(channels, context, bias=False)
            nn.init.zeros_(self.from_memory.weight)  # so that adding memory changes no move

    def remember(
        self, observations: Observations, summary: Tensor
    ) -> tuple[Tensor, dict[str, Tensor]]:
        """The summary with what the seat remembers, and the next memory as an output."""
        if not self.memory_shape:
            return summary, {}
        memory = observations.recur(self.memory, summary, self.memory_shape)
        return summary + self.from_memory(memory), {"memory": memory}

    def moves(
        self, observations: Observations, places: Tokens, tokens: Tensor, summary: Tensor
    ) -> dict[str, Tensor]:
        first, _, last = self.choice_head
        return {
            "tiles": places.by_kind(places.logits(self.tile_head, tokens)),
            "choices": places.logits(cast(nn.Linear, last), first(summary).relu()),
            "embedding": summary,
        }

    def forecasts(self, observations: Observations, summary: Tensor) -> dict[str, Tensor]:
        """No move reads them, so each is computed only if it is asked for."""
        heads = {"value": self.value_head, "waits": self.waits_head, **self.extra_heads}
        heads = {name: head for name, head in heads.items() if self.wants(observations, name)}
        by_kind = {"waits", *(name for name in self.extras if EXTRA_HEADS[name].by_kind)}
        outputs = {name: head(summary) for name, head in heads.items() if name not in by_kind}
        if by_kind & heads.keys():
            places = torch.arange(summary.shape[0] * KINDS, device=summary.device)
            rows, kinds = places // KINDS, places % KINDS
            safety = self.inputs(observations.layout).safety
            tokens = safety(self.kind_layer.weight, observations.packed, rows, kinds)
            tokens = (tokens.unflatten(0, (-1, KINDS)) + self.to_kinds(summary)[:, None]).relu_()
            outputs |= {name: head(tokens).mT for name, head in heads.items() if name in by_kind}
        if "waits" in heads or self.wants(observations, "tenpai"):
            outputs["tenpai"] = self.tenpai_head(summary)
        if "waits" in heads:
            outputs["waits"] = outputs["waits"] + logsigmoid(outputs["tenpai"])[..., None]
        if self.wants(observations, "orders"):
            outputs["orders"] = self.rank_head(observations.standing)
        return outputs

    def new_extra_head(self, head: ExtraHead) -> nn.Module:
        width = FORECAST_WIDTH if head.by_kind else self.settings.context
        return mlp(width, width, head.outputs)

    def discard_weights(self) -> list[tuple[nn.Parameter, slice]]:
        return [(self.tile_head.get_parameter("weight"), slice(0, 1))]

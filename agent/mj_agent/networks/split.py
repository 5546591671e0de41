"""`split`: two networks of one shape. One picks the discard's tile, and the other does the rest."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import nn

from mj_agent.networks.contract import Network, Outputs
from mj_agent.networks.heads import Head
from mj_agent.networks.observations import Observations
from mj_agent.networks.registry import find_network, register_network

_AS_ITS_PARTS = (
    *("offers", "embedding_shape", "learning_rate"),
    *("cpu_rows", "gains_from_cpu_bf16", "never_waits"),
)


@dataclass(frozen=True)
class SplitSettings:
    network_name: str
    network: dict[str, Any]
    """The settings of each of the two."""


@register_network("split")
class Split(Network):
    Settings = SplitSettings

    def __init__(self, settings: SplitSettings, features: Sequence[str]) -> None:
        super().__init__(settings, features)
        part = find_network(settings.network_name)
        self.discards, self.others = (
            part(part.Settings(**settings.network), features) for _ in range(2)
        )
        if self.others.memory_shape:
            raise ValueError("a network with memory cannot be split")
        for name in _AS_ITS_PARTS:
            setattr(self, name, getattr(self.others, name))

    def forward(self, observations: Observations) -> Outputs:
        outputs = self.others(observations)
        discards = self.discards(replace(observations, wanted=())).tiles
        return outputs._replace(tiles=torch.cat([discards[:, :1], outputs.tiles[:, 1:]], dim=1))

    def use_heads(self, heads: Iterable[Head], extras: Iterable[str] = ()) -> None:
        super().use_heads(heads)
        self.others.use_heads(self.heads, extras)
        self.discards.use_heads(self.heads)

    @property
    def extras(self) -> tuple[str, ...]:
        return self.others.extras

    def discard_weights(self) -> list[tuple[nn.Parameter, slice]]:
        return [(weight, slice(None)) for weight in self.discards.parameters()]

    @classmethod
    def fewest_weights(cls, settings: SplitSettings) -> int:
        part = find_network(settings.network_name)
        return 2 * part.fewest_weights(part.Settings(**settings.network))

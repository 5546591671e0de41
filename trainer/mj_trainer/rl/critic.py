"""The critic, which sees all four hands. Nothing flows from it into the policy's network."""

import torch
from torch import Tensor, nn

from mj_agent.model.model import Model
from mj_agent.networks.blocks import TOKEN_KINDS, mlp
from mj_agent.networks.trunk import Inputs
from mj_engine.features.declarations import FEATURES, HIDDEN

_TOKEN_WIDTH, _WIDTH = 32, 128


class Critic(nn.Module):
    """Reads the policy's tokens rather than having a trunk, so it adds a tenth to a step."""

    kinds: Tensor

    def __init__(self, model: Model) -> None:
        super().__init__()
        scalars = len(FEATURES.scalar_channels(model.features).byte)
        hidden_planes = len(HIDDEN.plane_channels(HIDDEN.names).strip)
        hidden_scalars = len(HIDDEN.scalar_channels(HIDDEN.names).byte)
        self.seen = nn.Linear(model.settings.width, _TOKEN_WIDTH)
        self.unseen = nn.Linear(hidden_planes, _TOKEN_WIDTH, bias=False)
        self.situation = nn.Linear(scalars + hidden_scalars + 2 * _TOKEN_WIDTH, _WIDTH)
        self.value = mlp(_WIDTH, _WIDTH, 1)
        nn.init.zeros_(self.value.get_parameter("2.weight"))
        self.register_buffer("kinds", torch.tensor(TOKEN_KINDS), persistent=False)

    def forward(self, inputs: Inputs, tokens: Tensor, hidden: tuple[Tensor, Tensor]) -> Tensor:
        """Each row's expected return. `hidden` is the other hands' planes and scalars."""
        planes, scalars = hidden
        unseen = self.unseen(planes).transpose(0, 1).index_select(0, self.kinds)
        tiles = (self.seen(tokens) + unseen).relu()
        facts = torch.cat([inputs.scalars, scalars, tiles.mean(0), tiles.amax(0)], dim=-1)
        return self.value(self.situation(facts).relu())[:, 0].float()

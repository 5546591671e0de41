"""From features to tokens: residual blocks within each suit, then a ViT over the 34 kinds."""

import torch
from torch import Tensor, nn

from mj_agent.networks.layers import mlp
from mj_agent.networks.observations import Observations
from mj_agent.networks.resnet.blocks import TOKEN_KINDS, ResidualBlock, TransformerBlock
from mj_agent.networks.resnet.memory import Memory
from mj_agent.networks.settings import NetworkSettings
from mj_engine.hand.tiles import KINDS


class Trunk(nn.Module):
    kinds: Tensor

    def __init__(self, settings: NetworkSettings, planes: int, scalars: int) -> None:
        super().__init__()
        width = settings.width
        self.embed_planes = (
            mlp(planes, settings.compression, width)
            if settings.compression
            else nn.Linear(planes, width, bias=False)
        )
        self.embed_scalars = mlp(scalars, 2 * width, width)
        self.positions = nn.Parameter(0.1 * torch.randn(KINDS, 1, width))
        self.residual_blocks = nn.ModuleList(
            ResidualBlock(width) for _ in range(settings.residual_blocks)
        )
        self.memory = Memory(width, settings.memory) if settings.memory else None
        self.transformer_blocks = nn.ModuleList(
            TransformerBlock(width, settings.attention_heads, settings.expansion)
            for _ in range(settings.transformer_blocks)
        )
        self.norm = nn.LayerNorm(width)
        self.register_buffer("kinds", torch.tensor(TOKEN_KINDS), persistent=False)

    def forward(self, observations: Observations) -> tuple[Tensor, Tensor, Tensor | None]:
        """The tokens, the scalars' embedding, and the memory's next state."""
        situation, memory = self.embed_scalars(observations.scalars), None
        tokens = self.embed_planes(observations.planes).transpose(0, 1).index_select(0, self.kinds)
        tokens = tokens + self.positions.to(tokens.dtype) + situation
        for block in self.residual_blocks:
            tokens = block(tokens, situation)
        if self.memory is not None:
            tokens, memory = self.memory(tokens, observations)
        for block in self.transformer_blocks:
            tokens = block(tokens)
        return self.norm(tokens), situation, memory

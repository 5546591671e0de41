"""One trunk and every head."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from mj_agent.networks.contract import Network, Outputs
from mj_agent.networks.heads import EXTRA_HEADS, ExtraHead, Head
from mj_agent.networks.layers import TENPAI_PRIOR, WAIT_PRIOR, RankPredictor, choice_head, mlp
from mj_agent.networks.observations import Observations
from mj_agent.networks.registry import register_network
from mj_agent.networks.resnet.blocks import TOKEN_KINDS, Memory, ResidualBlock, TransformerBlock
from mj_agent.networks.settings import NetworkSettings
from mj_engine.hand.tiles import KINDS
from mj_engine.rules.decisions import CHOICES, TILE_MASKS
from mj_engine.rules.events import OPPONENTS

_QUERIES = 4


class Trunk(nn.Module):
    """From features to tokens: residual blocks within each suit, then a ViT over the 34 kinds."""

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


class Summary(nn.Module):
    """One vector for the whole decision: the situation, and attention pooling of the tokens."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.glance = nn.Linear(width, _QUERIES, bias=False)
        self.mix = nn.Linear((_QUERIES + 1) * width, 2 * width)

    def forward(self, tokens: Tensor, situation: Tensor) -> Tensor:
        weights = self.glance(tokens).permute(1, 2, 0).softmax(-1)
        seen = (weights @ tokens.transpose(0, 1).contiguous()).flatten(1)
        return self.mix(torch.cat([seen, situation], dim=-1)).relu()


class HiddenState(nn.Module):
    """Predicts the opponents' tenpai and waits, and tells the action heads."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.tenpai = nn.Linear(2 * width, OPPONENTS)
        self.waits = nn.Linear(width, OPPONENTS)
        self.caution = nn.Linear(width, len(TILE_MASKS) * OPPONENTS)
        self.threat = nn.Linear(OPPONENTS, 2 * width, bias=False)
        nn.init.constant_(self.tenpai.bias, TENPAI_PRIOR)
        nn.init.constant_(self.waits.bias, WAIT_PRIOR)
        for parameter in (*self.caution.parameters(), self.threat.weight):
            nn.init.zeros_(parameter)  # so that adding this head to a model changes no move

    def forward(self, tokens: Tensor, summary: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """Logits of tenpai and waits, and what they add to the summary and the tile logits."""
        tenpai = self.tenpai(summary)
        waits = self.waits(tokens) + nn.functional.logsigmoid(tenpai)
        # Detached, the predictions stay calibrated whatever the action heads would like them to be.
        risk = (waits.detach() + 2).sigmoid()  # the shift brings real risks to the steep part
        caution = self.caution(tokens).unflatten(-1, (len(TILE_MASKS), OPPONENTS))
        threat = self.threat(tenpai.detach().sigmoid())
        return tenpai, waits, threat, (caution * risk[:, :, None]).sum(-1)


@register_network("resnet")
class ResNet(Network):
    Settings = NetworkSettings
    offers = frozenset(Head)
    never_waits = True
    token_of_kind: Tensor

    def __init__(self, settings: NetworkSettings, features: Sequence[str]) -> None:
        super().__init__(settings, features)
        width = settings.width
        self.trunk = Trunk(settings, self.plane_count, self.scalar_count)
        self.tile_head = nn.Linear(width, len(TILE_MASKS), bias=False)
        self.summary = Summary(width)
        self.choice_head = choice_head(2 * width, width)
        self.hidden_head = HiddenState(width)
        self.value_head = mlp(2 * width, width, 3)
        self.rank_head = RankPredictor()
        self.register_buffer("token_of_kind", torch.tensor(TOKEN_KINDS).argsort(), persistent=False)
        self.embedding_shape = width, KINDS
        self.memory_shape = self.trunk.memory.shape if self.trunk.memory else None
        self.learning_rate = 0.005 * (64 / width) ** 0.5

    def forward(self, observations: Observations) -> Outputs:
        tokens, situation, memory = self.trunk(observations)
        tiles, summary = self.tile_head(tokens), self.summary(tokens, situation)
        outputs = {} if memory is None else {"memory": memory}
        if Head.HIDDEN in self.heads:  # asked for or not, since the moves depend on it
            outputs["tenpai"], waits, threat, caution = self.hidden_head(tokens, summary)
            outputs["waits"] = self._by_kind(waits)
            summary, tiles = summary + threat, tiles + caution
        blank = tiles.new_zeros(len(observations), CHOICES)
        outputs["choices"] = self.choice_head(summary) if self.chooses else blank
        outputs["tiles"] = self._by_kind(tiles)
        if self.wants(observations, "value"):
            outputs["value"] = self.value_head(summary)
        if self.wants(observations, "orders"):
            outputs["orders"] = self.rank_head(observations.standing)
        if self.wants(observations, "embedding"):
            outputs["embedding"] = self._by_kind(tokens)
        for name, head in self.extra_heads.items():
            if self.wants(observations, name):
                by_kind = EXTRA_HEADS[name].by_kind
                outputs[name] = self._by_kind(head(tokens)) if by_kind else head(summary)
        return Outputs.of(outputs)

    def new_extra_head(self, head: ExtraHead) -> nn.Module:
        width = self.settings.width
        return mlp(width if head.by_kind else 2 * width, width, head.outputs)

    def discard_weights(self) -> list[tuple[nn.Parameter, slice]]:
        """A layer that ends in tile logits has rows for a discard, then for a riichi and a kan."""
        weights = *self.tile_head.parameters(), *self.hidden_head.caution.parameters()
        return [(each, slice(len(each) // len(TILE_MASKS))) for each in weights]

    @classmethod
    def fewest_weights(cls, settings: NetworkSettings) -> int:
        return (settings.residual_blocks + settings.transformer_blocks + 1) * settings.width**2

    def _by_kind(self, tokens: Tensor) -> Tensor:
        return tokens.index_select(0, self.token_of_kind).permute(1, 2, 0)

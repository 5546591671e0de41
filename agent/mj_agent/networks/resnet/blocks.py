"""The layers of the trunk.

Tokens are `(34, batch, width)`, in `TOKEN_KINDS` order: the three ones, the three twos and so on,
then the honours. A tile's neighbour in its suit is then always three tokens away, so that a
convolution is three matrix products on contiguous slices, with no padding and no copy.
"""

import torch
from torch import Tensor, nn

from mj_agent.networks.observations import Observations
from mj_engine.hand.tiles import EAST, KINDS, RANKS, SUITS

TOKEN_KINDS = [suit * RANKS + rank for rank in range(RANKS) for suit in range(SUITS)]
TOKEN_KINDS += range(EAST, KINDS)
_ONE_TO_EIGHT = slice(0, EAST - SUITS)
_TWO_TO_NINE = slice(SUITS, EAST)
_GATES = 4  # of the memory


class SuitConvolution(nn.Module):
    """A convolution of width 3 along each suit. An honour has no neighbours."""

    def __init__(self, width: int, gain: float = 1, outputs: int | None = None) -> None:
        super().__init__()
        weight = torch.randn(outputs or width, 3 * width)
        self.weight = nn.Parameter(weight * gain / (3 * width) ** 0.5)

    def forward(self, x: Tensor, onto: Tensor) -> Tensor:
        """The convolution of `x` plus `onto`, in the latter's precision. The sum comes free."""
        x, (below, same, above) = x.to(onto.dtype), self.weight.to(onto.dtype).T.chunk(3)
        sums = torch.addmm(onto.flatten(0, 1), x.flatten(0, 1), same).view(onto.shape)
        sums[_TWO_TO_NINE].flatten(0, 1).addmm_(x[_ONE_TO_EIGHT].flatten(0, 1), below)
        sums[_ONE_TO_EIGHT].flatten(0, 1).addmm_(x[_TWO_TO_NINE].flatten(0, 1), above)
        return sums


class ResidualBlock(nn.Module):
    """Two convolutions. Between them each token learns of its whole suit and of the situation."""

    members: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.first = SuitConvolution(width)
        self.own_suit = nn.Linear(width, width, bias=False)
        self.situation = nn.Linear(2 * width, width)
        self.pooled = nn.Linear(width, width)
        self.second = SuitConvolution(width, gain=0)  # the block starts as the identity
        members = nn.functional.one_hot(torch.tensor(TOKEN_KINDS) // RANKS).float()
        self.register_buffer("members", members, persistent=False)

    def forward(self, tokens: Tensor, situation: Tensor) -> Tensor:
        x = self.norm(tokens)
        suits = (self.members.T / RANKS @ x.flatten(1)).unflatten(1, x.shape[1:])
        whole = self.situation(torch.cat([suits.mean(0), situation], dim=-1))
        pooled = self.pooled((self.own_suit(suits) + whole).relu())
        x = self.first(x, onto=(self.members @ pooled.flatten(1)).view_as(x))
        return self.second(x.relu_(), onto=tokens)


class TransformerBlock(nn.Module):
    def __init__(self, width: int, heads: int, expansion: int) -> None:
        super().__init__()
        self.head_width = width // heads
        self.attention_norm = nn.LayerNorm(width)
        self.query, self.key, self.value, self.mix = (
            nn.Linear(width, width, bias=False) for _ in range(4)
        )
        self.mlp_norm = nn.LayerNorm(width)
        self.widen = nn.Linear(width, expansion * width)
        self.narrow = nn.Linear(expansion * width, width, bias=False)
        nn.init.zeros_(self.mix.weight)
        nn.init.zeros_(self.narrow.weight)

    def forward(self, tokens: Tensor) -> Tensor:
        tokens = tokens + self._attend(self.attention_norm(tokens))
        return tokens + self.narrow(self.widen(self.mlp_norm(tokens)).relu())

    def _attend(self, x: Tensor) -> Tensor:
        """By plain products: at 34 tokens the fused kernel saves nothing."""
        query, key, value = (
            layer(x).view(len(x), -1, self.head_width).transpose(0, 1).contiguous()
            for layer in (self.query, self.key, self.value)
        )
        weights = (query @ key.mT * self.head_width**-0.5).softmax(-1)
        return self.mix((weights @ value).transpose(0, 1).reshape(x.shape))


class Memory(nn.Module):
    """A ConvLSTM over the tokens (Shi et al. 2015), which lasts for one seat's round.

    Its state is `(rows, 2, channels, 34)`: the output and the cell, by kind. Zeros are blank.
    """

    kinds: Tensor

    def __init__(self, width: int, channels: int) -> None:
        super().__init__()
        self.shape = 2, channels, KINDS
        self.norm = nn.LayerNorm(width)
        self.read = nn.Linear(width, channels)
        self.gates = SuitConvolution(2 * channels, outputs=_GATES * channels)
        self.bias = nn.Parameter(torch.zeros(_GATES * channels))
        self.write = nn.Linear(channels, width, bias=False)
        nn.init.ones_(self.bias[:channels])  # of the forget gate, which so begins open
        nn.init.zeros_(self.write.weight)  # so that adding memory to a model changes no move
        self.register_buffer("kinds", torch.tensor(TOKEN_KINDS), persistent=False)

    def forward(self, tokens: Tensor, observations: Observations) -> tuple[Tensor, Tensor]:
        """Returns the tokens and the next state."""
        inputs = self.read(self.norm(tokens)).transpose(0, 1)
        state = observations.recur(self._step, inputs, self.shape)
        return tokens + self.write(state[:, 0, :, self.kinds].permute(2, 0, 1)), state

    def _step(self, inputs: Tensor, state: Tensor) -> Tensor:
        output, cell = state[..., self.kinds].permute(1, 3, 0, 2)
        both = torch.cat([inputs.transpose(0, 1), output.to(inputs.dtype)], dim=-1)
        gates = self.gates(both, onto=self.bias.to(both.dtype).expand(*both.shape[:2], -1))
        forget_gate, input_gate, candidate, output_gate = gates.float().chunk(_GATES, dim=-1)
        cell = forget_gate.sigmoid() * cell + input_gate.sigmoid() * candidate.tanh()
        state = torch.stack([output_gate.sigmoid() * cell.tanh(), cell])
        return state.permute(2, 0, 3, 1)[..., self.kinds.argsort()]

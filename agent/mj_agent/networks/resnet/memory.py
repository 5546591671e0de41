"""A ConvLSTM over the tile tokens (Shi et al. 2015), which lasts for one seat's round."""

import torch
from torch import Tensor, nn

from mj_agent.networks.observations import Observations
from mj_agent.networks.resnet.blocks import TOKEN_KINDS, SuitConvolution
from mj_engine.hand.tiles import KINDS

_GATES = 4


class Memory(nn.Module):
    """Its state is `(rows, 2, channels, 34)`: the output and the cell, by kind. Zeros are blank."""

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

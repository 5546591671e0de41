"""A ConvLSTM over the tile tokens (Shi et al. 2015), which lasts for one seat's round."""

import torch
from torch import Tensor, nn

from mj_agent.networks.blocks import TOKEN_KINDS, SuitConvolution
from mj_engine.hand.tiles import KINDS

_GATES = 4


class Memory(nn.Module):
    """Its state is `(rows, 2, channels, 34)`: the output and the cell, by kind. Zeros are blank."""

    kinds: Tensor

    def __init__(self, width: int, channels: int) -> None:
        super().__init__()
        self.channels = channels
        self.norm = nn.LayerNorm(width)
        self.read = nn.Linear(width, channels)
        self.gates = SuitConvolution(2 * channels, outputs=_GATES * channels)
        self.bias = nn.Parameter(torch.zeros(_GATES * channels))
        self.write = nn.Linear(channels, width, bias=False)
        nn.init.ones_(self.bias[:channels])  # of the forget gate, which so begins open
        nn.init.zeros_(self.write.weight)  # so that adding memory to a model changes no move
        self.register_buffer("kinds", torch.tensor(TOKEN_KINDS), persistent=False)

    def forward(self, tokens: Tensor, state: Tensor | None) -> tuple[Tensor, Tensor]:
        """One decision for each row. Returns the tokens and the next state."""
        seen = self.read(self.norm(tokens))
        if state is None:
            state = seen.new_zeros(seen.shape[1], 2, self.channels, KINDS, dtype=torch.float32)
        output, cell = self._step(seen, *state[..., self.kinds].permute(1, 3, 0, 2))
        state = torch.stack([output, cell]).permute(2, 0, 3, 1)[..., self.kinds.argsort()]
        return tokens + self.write(output), state

    def unroll(self, tokens: Tensor, timeline: Tensor) -> Tensor:
        """Whole rounds at once. Each column of `timeline` lists one's rows in order, then -1s."""
        rows = timeline.flatten()
        steps = self.read(self.norm(tokens))[:, rows].chunk(len(timeline), dim=1)
        output = cell = torch.zeros_like(steps[0], dtype=torch.float32)
        outputs = []
        for seen in steps:
            output, cell = self._step(seen, output, cell)
            outputs.append(output)
        place_of_row = rows.argsort()[-tokens.shape[1] :]
        return tokens + self.write(torch.cat(outputs, dim=1)[:, place_of_row])

    def _step(self, seen: Tensor, output: Tensor, cell: Tensor) -> tuple[Tensor, Tensor]:
        bias = self.bias.to(seen.dtype).expand(*seen.shape[:2], -1)
        gates = self.gates(torch.cat([seen, output.to(seen.dtype)], dim=-1), onto=bias)
        keep, admit, news, tell = gates.float().chunk(_GATES, dim=-1)
        cell = keep.sigmoid() * cell + admit.sigmoid() * news.tanh()
        return tell.sigmoid() * cell.tanh(), cell

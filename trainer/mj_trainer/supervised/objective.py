"""The contract of an objective: a batch and the network's outputs in, named losses out."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from mj_agent.model.model import Model
from mj_agent.model.policy import Policy
from mj_agent.networks.contract import VALUE_UNIT, Outputs
from mj_agent.networks.observations import Observations
from mj_common.plugins import Registry
from mj_datasets.loading.tensors import Tensors
from mj_trainer.losses import MoveLosses


@dataclass(frozen=True, eq=False, kw_only=True)
class Lesson(Tensors):
    """A batch, with what came of each of its moves."""

    observations: Observations
    reward: Tensor
    """In points, as `--reward` and `--places` say."""
    decisions_left: Tensor
    """Of the seat in this round, after this one."""
    final_place: Tensor
    """1 is first, and 0 is for a game that was not finished."""


class Objective(nn.Module):
    """Subclass it and write `forward`. What `__init__` takes after the model are its settings.

    Layers of its own are trained beside the network, and kept in the run but not in a checkpoint.
    """

    def __init__(self, model: Model) -> None:
        super().__init__()
        self._moves = MoveLosses(model)

    def forward(self, batch: Lesson, outputs: Outputs) -> dict[str, Tensor]:
        """Each loss has a value for each row, and their sum is lowered."""
        raise NotImplementedError

    def policy(self, batch: Tensors, outputs: Outputs) -> Policy:
        """The log-probabilities of the legal moves."""
        return self._moves.policy(outputs, batch)

    def imitation(self, batch: Tensors, outputs: Outputs) -> Tensor:
        """-log π of the move that was made."""
        return torch.stack(list(self._moves(outputs, batch).values())).sum(0)

    def advantage(self, batch: Tensors, outputs: Outputs) -> Tensor:
        """The logit of the move that was made, less the policy's mean of the legal ones."""
        return self._moves.entropy(outputs, batch) - self.imitation(batch, outputs)


class Baseline(nn.Module):
    """Learns the points that a position is worth. Nothing flows from it into the network."""

    def __init__(self, model: Model, width: int = 64) -> None:
        super().__init__()
        inputs = model.network.scalar_count + (model.network.embedding_shape or (0,))[0]
        self.hidden, self.last = nn.Linear(inputs, width), nn.Linear(width, 1)
        for parameter in self.last.parameters():
            nn.init.zeros_(parameter)

    def forward(self, batch: Lesson, outputs: Outputs) -> Tensor:
        seen = batch.observations.scalars
        if (summary := outputs.embedding) is not None:
            summary = summary.mean(2) if summary.ndim == 3 else summary
            seen = torch.cat([seen, nn.functional.layer_norm(summary, summary.shape[1:])], dim=1)
        return self.last(self.hidden(seen).relu())[:, 0] * VALUE_UNIT


OBJECTIVES: Registry[type[Objective]] = Registry("objective")
register_objective = OBJECTIVES.register

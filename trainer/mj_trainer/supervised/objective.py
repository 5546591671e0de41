"""Objectives, which make named losses of a batch and the network's outputs, and our three."""

from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor, nn

from mj_agent import Model, Observations
from mj_agent.model.policy import Policy
from mj_agent.networks.contract import VALUE_UNIT, Outputs
from mj_common.errors import UsageError
from mj_common.names import split_name, typed_settings
from mj_common.plugins import VARIABLE, Registry
from mj_datasets import Tensors
from mj_trainer.losses import MoveLosses
from mj_trainer.run.settings import LOGIT_POINTS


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


@register_objective("imitation")
class Imitation(Objective):
    """It needs no `Lesson`, and so the loader is spared the rewards."""

    def forward(self, batch: Tensors, outputs: Outputs) -> dict[str, Tensor]:
        return self._moves(outputs, batch)


@register_objective("awr")
class AdvantageWeighted(Objective):
    """Peng et al. 2019: a move is imitated with the weight exp((r - V) / temperature)."""

    def __init__(self, model: Model, temperature: float = 5000, most_weight: float = 5) -> None:
        super().__init__(model)
        if min(temperature, most_weight) <= 0:
            raise ValueError("temperature and most_weight must be above 0")
        self.baseline = Baseline(model)
        self._temperature, self._most_weight = temperature, most_weight

    def forward(self, batch: Lesson, outputs: Outputs) -> dict[str, Tensor]:
        advantages = batch.reward - self.baseline(batch, outputs)
        weights = (advantages.detach() / self._temperature).exp().clamp(max=self._most_weight)
        return {
            "weighted": weights * self.imitation(batch, outputs),
            "baseline": (advantages / VALUE_UNIT).square() / 2,
        }


@register_objective("cql")
class Conservative(Objective):
    """Kumar et al. 2020, as in Mortal: ½(Q - γⁿr)² + conservative · (logsumexp Q - Q).

    Q is in `unit`s of points: the position's value, plus the move's logit less the mean one. So
    the second term is imitation's loss. The sum is divided by its weight, which leaves the
    forecasts theirs. Mortal's unit is 5,000 and its weight 5: about the product of ours.
    """

    def __init__(
        self,
        model: Model,
        unit: float = LOGIT_POINTS,
        conservative: float = 800,
        discount: float = 1,
    ) -> None:
        super().__init__(model)
        if min(unit, conservative) <= 0 or not 0 <= discount <= 1:
            raise ValueError("unit and conservative must be above 0, and discount from 0 to 1")
        self.baseline = Baseline(model)
        self._unit, self._conservative, self._discount = unit, conservative, discount

    def forward(self, batch: Lesson, outputs: Outputs) -> dict[str, Tensor]:
        values = self.baseline(batch, outputs) / self._unit + self.advantage(batch, outputs)
        targets = self._discount**batch.decisions_left * batch.reward / self._unit
        return {
            "regression": (values - targets).square() / (2 * self._conservative),
            "conservative": self.imitation(batch, outputs),
        }


def make_objective(text: str, model: Model) -> Objective:
    """From a name with settings, as in `awr@temperature=3000`."""
    name, settings = split_name(text)
    if not (objective := OBJECTIVES.find(name)):
        raise UsageError(
            f"There is no objective named {name}. Choose one of {', '.join(OBJECTIVES.all())}, or "
            f"set {VARIABLE} to the Python file or module that registers it."
        )
    make = partial(objective, model)
    try:
        return make(**typed_settings(text, settings, make)).to(model.device)
    except (TypeError, ValueError) as error:
        raise UsageError(f"The objective {text} is refused: {error}.") from error

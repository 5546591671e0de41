"""What each head is trained to lower. Every loss is a sum over the rows of a batch.

Sums, unlike means, add up to the same step however the rows are split among batches and ranks.
Rows are weighted rather than picked out, so that shapes are fixed and a GPU is never waited for.
"""

import math
from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy, huber_loss

from mj_agent.model.model import Model
from mj_agent.model.placements import order_of
from mj_agent.model.policy import MASKED, TILE_CHOICES, TILE_HEADS, known_choices
from mj_agent.networks.contract import VALUE_UNIT, Outputs
from mj_agent.networks.heads import Head
from mj_datasets.loading.tensors import Expander, Tensors
from mj_engine.features.layout import Layout
from mj_engine.rules.decisions import Choice

_TENPAI_WEIGHT, _WAIT_WEIGHT = 1.5, 4.0  # of the rare positive labels
_HUGE_SWING = 3.0  # in VALUE_UNITs; errors beyond it, yakuman mostly, count linearly

Truth = Callable[[str], Tensor]
"""Gives a hidden label by name: `(rows, channels)`, or for a plane `(rows, channels, 34)`."""
ExtraLoss = Callable[[Tensor, Tensors, Truth], Tensor]
"""From a head's output, a loss for each row, times its weight in the total."""

EXTRA_LOSSES: dict[str, ExtraLoss] = {}
"""For each of `EXTRA_HEADS`, by name."""


def weighted_bce(logits: Tensor, labels: Tensor, weight: float) -> Tensor:
    """Cross-entropy in which positive labels count `weight` times, and `logits` stay calibrated.

    The weight multiplies the odds at the optimum, so they are multiplied here, not in the model.
    """
    losses = binary_cross_entropy_with_logits(logits + math.log(weight), labels, reduction="none")
    return losses * (1 + (weight - 1) * labels)


def divergence(teacher: Tensor, learner: Tensor) -> Tensor:
    """KL(teacher‖learner) of log-probabilities along the last axis."""
    return (teacher.softmax(-1) * (teacher - learner)).sum(-1)  # `exp` is slow on MASKED


def _masked_cross_entropy(logits: Tensor, legal: Tensor, labels: Tensor, weights: Tensor) -> Tensor:
    losses = cross_entropy(logits.masked_fill(~legal, MASKED), labels, reduction="none")
    return (losses * weights).sum()


class Losses:
    """The losses of the heads that `model` has, by name."""

    def __init__(self, model: Model, hidden_layout: Layout) -> None:
        self._heads, self._chooses = model.heads, model.network.chooses
        self._known = torch.from_numpy(known_choices(model.heads)).to(model.device)
        trained = [head in model.heads for head in TILE_HEADS]
        self._trained_tiles = torch.tensor(trained, device=model.device)
        self._tile_choices = torch.tensor(TILE_CHOICES).to(model.device)
        self._labels = {
            name: Expander(hidden_layout, [name], model.device) for name in hidden_layout.names
        }

    def __call__(
        self, outputs: Outputs, batch: Tensors, teacher: Outputs | None = None
    ) -> dict[str, Tensor]:
        """With a `teacher`, its policy takes the place of the moves that were made."""
        moves = (
            self.of_teacher(outputs, batch, teacher) if teacher else self.of_moves(outputs, batch)
        )
        losses = moves | self.of_forecasts(outputs, batch)
        if outputs.orders is not None:
            losses["rank"] = self._rank(outputs.orders, batch)
        return losses

    def of_moves(self, outputs: Outputs, batch: Tensors) -> dict[str, Tensor]:
        losses = {"tile": self._tile(outputs.tiles, batch)}
        if self._chooses:
            losses["choice"] = self._choice(outputs.choices, batch)
        return losses

    def of_teacher(self, outputs: Outputs, batch: Tensors, teacher: Outputs) -> dict[str, Tensor]:
        """KL(teacher‖student). Each tile head counts as often as the teacher would come to it."""
        legal_tiles = torch.stack([batch.legal_discards, batch.legal_riichis, batch.legal_kans], 1)
        legal_choices = batch.legal_choices & self._known
        tiles, choices = (
            [logits.masked_fill(~legal, MASKED).log_softmax(-1) for logits in pair]
            for legal, *pair in (
                (legal_tiles, teacher.tiles, outputs.tiles),
                (legal_choices, teacher.choices, outputs.choices),
            )
        )
        reached = choices[0].exp()[:, self._tile_choices] * self._trained_tiles
        losses = {"tile": ((divergence(*tiles) * reached).sum(1) * batch.weights).sum()}
        if self._chooses:
            losses["choice"] = (divergence(*choices) * batch.weights).sum()
        return losses

    def of_forecasts(self, outputs: Outputs, batch: Tensors) -> dict[str, Tensor]:
        """Of the opponents' hands, of the round's outcome, and of the extra heads."""
        losses = {}
        if outputs.tenpai is not None and outputs.waits is not None:
            losses["hidden"] = self._hidden(outputs.tenpai, outputs.waits, batch)
        if outputs.value is not None:
            losses["value"] = self._value(outputs.value, batch)
        for name, output in (outputs.extras or {}).items():
            by_row = EXTRA_LOSSES[name](output, batch, partial(self._truth, batch))
            losses[name] = (by_row * batch.weights).sum()
        return losses

    def _truth(self, batch: Tensors, name: str) -> Tensor:
        assert batch.hidden is not None
        planes, scalars = self._labels[name](batch.hidden)
        return planes.mT if planes.shape[-1] else scalars

    def _choice(self, logits: Tensor, batch: Tensors) -> Tensor:
        """To a model of some choices, any other choice is a refusal of those."""
        refusal = torch.where(batch.legal_choices[:, Choice.DISCARD], Choice.DISCARD, Choice.PASS)
        labels = torch.where(self._known[batch.choice], batch.choice, refusal)
        legal = batch.legal_choices & self._known
        return _masked_cross_entropy(logits, legal, labels, batch.weights)

    def _tile(self, logits: Tensor, batch: Tensors) -> Tensor:
        """A tile head learns where its choice was made."""
        choice, tile = batch.choice, batch.tile.clamp(min=0)
        if Head.RIICHI not in self._heads:  # then the discard head learns both, under its own mask
            choice = torch.where(choice == Choice.RIICHI, Choice.DISCARD, choice)
        masks = (batch.legal_discards, batch.legal_riichis, batch.legal_kans)
        parts = zip(TILE_HEADS, TILE_CHOICES, logits.unbind(1), masks, strict=True)
        losses = [
            _masked_cross_entropy(
                head_logits, legal, tile, batch.weights * (choice == made) * (head in self._heads)
            )
            for head, made, head_logits, legal in parts
        ]
        return torch.stack(losses).sum()

    def _hidden(self, tenpai: Tensor, waits: Tensor, batch: Tensors) -> Tensor:
        true_waits, true_tenpai = (self._truth(batch, f"opponent_{x}") for x in ("waits", "tenpai"))
        losses = weighted_bce(tenpai, true_tenpai, _TENPAI_WEIGHT)
        losses = losses + weighted_bce(waits, true_waits, _WAIT_WEIGHT).sum(-1) / _WAIT_WEIGHT
        return (losses.mean(-1) * batch.weights).sum()

    def _value(self, value: Tensor, batch: Tensors) -> Tensor:
        assert batch.round_change is not None
        assert batch.won is not None and batch.dealt_in is not None
        change = batch.round_change[:, 0] * (100 / VALUE_UNIT)
        ends = torch.stack([batch.won, batch.dealt_in], dim=1).float()
        losses = 2 * huber_loss(value[:, 0], change, reduction="none", delta=_HUGE_SWING)
        losses += binary_cross_entropy_with_logits(value[:, 1:], ends, reduction="none").sum(-1)
        return (losses * batch.weights).sum()

    def _rank(self, logits: Tensor, batch: Tensors) -> Tensor:
        assert batch.final_rank is not None
        finished = batch.final_rank[:, 0] > 0
        losses = cross_entropy(logits, order_of(batch.final_rank), reduction="none")
        return (losses * batch.weights * finished).sum()

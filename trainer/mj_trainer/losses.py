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

from mj_agent.model.graphs import constant
from mj_agent.model.model import Model
from mj_agent.model.moves import TILE_CHOICES
from mj_agent.model.placements import order_of
from mj_agent.model.policy import TILE_HEADS, Policy, known_choices, known_tiles, policy_of
from mj_agent.networks.contract import VALUE_UNIT, Outputs
from mj_agent.networks.heads import Head
from mj_datasets.loading.tensors import Expander, Tensors
from mj_engine.features.layout import Layout
from mj_engine.rules.decisions import Choice

_TENPAI_WEIGHT, _WAIT_WEIGHT = 1.5, 4.0  # of the rare positive labels
_HUGE_SWING = 3.0  # in VALUE_UNITs; errors beyond it, yakuman mostly, count linearly
_DISCARD = Choice.DISCARD.value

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


class Losses:
    """The losses of the heads that `model` has, by name."""

    def __init__(self, model: Model, hidden_layout: Layout) -> None:
        self._heads, self._chooses = model.heads, model.network.chooses
        self._known = constant(known_choices(model.heads), model.device)
        self._trained_tiles = constant(known_tiles(model.heads), model.device)
        self._tile_choices = constant(tuple(map(int, TILE_CHOICES)), model.device)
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
        """A tile head learns where its choice was made. To a model of some choices, any other
        choice is a refusal of those."""
        policy, choice = self._policy(outputs, batch), batch.choice
        refusal = torch.where(batch.legal_choices[:, _DISCARD], _DISCARD, Choice.PASS.value)
        chosen = torch.where(self._known[choice], choice, refusal)
        if Head.RIICHI not in self._heads:  # then the discard head learns both, under its own mask
            choice = torch.where(choice == Choice.RIICHI.value, _DISCARD, choice)
        kinds = batch.tile.clamp(min=0)[:, None, None].expand(-1, len(TILE_HEADS), 1)
        tiles = policy.tiles.gather(2, kinds)[..., 0] * (choice[:, None] == self._tile_choices)
        return self._summed(-policy.choices.gather(1, chosen[:, None])[:, 0], -tiles, batch)

    def of_teacher(self, outputs: Outputs, batch: Tensors, teacher: Outputs) -> dict[str, Tensor]:
        """KL(teacher‖student). Each tile head counts as often as the teacher would come to it."""
        taught, own = self._policy(teacher, batch), self._policy(outputs, batch)
        distances = taught.divergence(own)
        return self._summed(distances[:, 0], distances[:, 1:] * taught.reached(), batch)

    def _policy(self, outputs: Outputs, batch: Tensors) -> Policy:
        kinds = torch.stack([batch.legal_discards, batch.legal_riichis, batch.legal_kans], dim=1)
        return policy_of(outputs.choices, outputs.tiles, (batch.legal_choices & self._known, kinds))

    def _summed(self, choices: Tensor, tiles: Tensor, batch: Tensors) -> dict[str, Tensor]:
        losses = {"tile": ((tiles * self._trained_tiles).sum(1) * batch.weights).sum()}
        if self._chooses:
            losses["choice"] = (choices * batch.weights).sum()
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

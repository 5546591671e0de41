"""What each head is trained to lower: a loss for each row, which `summed` adds up over a batch.

Sums, unlike means, add up to the same step however the rows are split among batches and ranks.
Rows are weighted rather than picked out, so that shapes are fixed and a GPU is never waited for.
"""

import math
from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy, huber_loss

from mj_agent import Head, Model
from mj_agent.model.graphs import constant
from mj_agent.model.moves import TILE_CHOICES
from mj_agent.model.policy import TILE_HEADS, Policy, known_choices, known_tiles, policy_of
from mj_agent.networks.contract import ORDERS, VALUE_UNIT, Outputs
from mj_datasets import Expander, Tensors
from mj_engine import Choice
from mj_engine.features.layout import Layout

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


def order_of(final_ranks: Tensor) -> Tensor:
    """Which of the `ORDERS` each row of four ranks is, 1 being first."""
    return (final_ranks[:, None] - 1 == constant(ORDERS, final_ranks.device)).sum(-1).argmax(-1)


def summed(by_row: dict[str, Tensor], batch: Tensors) -> dict[str, Tensor]:
    return {name: (losses * batch.weights).sum() for name, losses in by_row.items()}


class MoveLosses:
    """For each row, the losses of the `tile` and of the `choice`, if `model` has such heads."""

    def __init__(self, model: Model) -> None:
        self._heads, self._chooses = model.heads, model.network.chooses
        self._known = constant(known_choices(model.heads), model.device)
        self._trained_tiles = constant(known_tiles(model.heads), model.device)
        self._tile_choices = constant(tuple(map(int, TILE_CHOICES)), model.device)

    def __call__(self, outputs: Outputs, batch: Tensors) -> dict[str, Tensor]:
        """To a model of some choices, any other choice is a refusal of those."""
        policy = self.policy(outputs, batch)
        refusal = torch.where(batch.legal_choices[:, _DISCARD], _DISCARD, Choice.PASS.value)
        chosen = torch.where(self._known[batch.choice], batch.choice, refusal)
        kinds = batch.tile.clamp(min=0)[:, None, None].expand(-1, len(TILE_HEADS), 1)
        tiles = policy.tiles.gather(2, kinds)[..., 0] * self._asked(batch)
        return self._named(-policy.choices.gather(1, chosen[:, None])[:, 0], -tiles)

    def of_teacher(self, outputs: Outputs, batch: Tensors, teacher: Outputs) -> dict[str, Tensor]:
        """KL(teacher‖student). Each tile head counts as often as the teacher would come to it."""
        taught, own = self.policy(teacher, batch), self.policy(outputs, batch)
        distances = taught.divergence(own)
        return self._named(distances[:, 0], distances[:, 1:] * taught.reached())

    @torch.no_grad()
    def entropy(self, outputs: Outputs, batch: Tensors) -> Tensor:
        """Of the heads that had a say in each move."""
        entropies = self.policy(outputs, batch).entropy()
        named = self._named(entropies[:, 0], entropies[:, 1:] * self._asked(batch))
        return torch.stack(list(named.values())).sum(0)

    def policy(self, outputs: Outputs, batch: Tensors) -> Policy:
        kinds = torch.stack([batch.legal_discards, batch.legal_riichis, batch.legal_kans], dim=1)
        return policy_of(outputs.choices, outputs.tiles, (batch.legal_choices & self._known, kinds))

    def _asked(self, batch: Tensors) -> Tensor:
        """`(rows, 3)`: a tile head learns where its choice was made."""
        choice = batch.choice
        if Head.RIICHI not in self._heads:  # then the discard head learns both, under its own mask
            choice = torch.where(choice == Choice.RIICHI.value, _DISCARD, choice)
        return choice[:, None] == self._tile_choices

    def _named(self, choices: Tensor, tiles: Tensor) -> dict[str, Tensor]:
        losses = {"tile": (tiles * self._trained_tiles).sum(1)}
        return losses | {"choice": choices} if self._chooses else losses


class ForecastLosses:
    """Of the opponents' hands, the round's outcome, the finishing order and the extra heads."""

    def __init__(self, model: Model, hidden_layout: Layout) -> None:
        self._labels = {
            name: Expander(hidden_layout, [name], model.device) for name in hidden_layout.names
        }

    def __call__(self, outputs: Outputs, batch: Tensors) -> dict[str, Tensor]:
        """For each row."""
        losses, truth = {}, partial(self._truth, batch)
        if outputs.tenpai is not None and outputs.waits is not None:
            tenpai = weighted_bce(outputs.tenpai, truth("opponent_tenpai"), _TENPAI_WEIGHT)
            waits = weighted_bce(outputs.waits, truth("opponent_waits"), _WAIT_WEIGHT)
            losses["hidden"] = (tenpai + waits.sum(-1) / _WAIT_WEIGHT).mean(-1)
        if outputs.value is not None:
            losses["value"] = _outcome_loss(outputs.value, batch)
        if outputs.orders is not None and (ranks := batch.final_rank) is not None:
            surprise = cross_entropy(outputs.orders, order_of(ranks), reduction="none")
            losses["rank"] = surprise * (ranks[:, 0] > 0)  # a log may end before its game does
        for name, output in (outputs.extras or {}).items():
            losses[name] = EXTRA_LOSSES[name](output, batch, truth)
        return losses

    def _truth(self, batch: Tensors, name: str) -> Tensor:
        assert batch.hidden is not None
        planes, scalars = self._labels[name](batch.hidden)
        return planes.mT if planes.shape[-1] else scalars


def _outcome_loss(value: Tensor, batch: Tensors) -> Tensor:
    assert batch.round_change is not None and batch.won is not None and batch.dealt_in is not None
    change = batch.round_change[:, 0] * (100 / VALUE_UNIT)
    ends = torch.stack([batch.won, batch.dealt_in], dim=1).float()
    losses = 2 * huber_loss(value[:, 0], change, reduction="none", delta=_HUGE_SWING)
    return losses + binary_cross_entropy_with_logits(value[:, 1:], ends, reduction="none").sum(-1)

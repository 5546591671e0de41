"""One update of self-play learning, from a batch of episodes to new weights."""

import copy
from collections.abc import Mapping
from contextlib import AbstractContextManager
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import smooth_l1_loss

from mj_agent.model.hardware import padded, uses_bf16
from mj_agent.model.model import Model
from mj_agent.model.policy import TILE_CHOICES
from mj_agent.networks.network import Outputs
from mj_agent.networks.trunk import Inputs
from mj_datasets.loading.batch import Batch
from mj_datasets.loading.tensors import Expander, Tensors
from mj_engine import HIDDEN
from mj_trainer.losses import Losses
from mj_trainer.optimizer import Optimizer, update_average
from mj_trainer.rl.actions import HEADS, Policy
from mj_trainer.rl.cloning import Cloning
from mj_trainer.rl.critic import Critic
from mj_trainer.rl.experience import Episodes, timeline
from mj_trainer.rl.lesson import Lesson
from mj_trainer.rl.objectives import divergence, entropy
from mj_trainer.rl.settings import Method, RlSettings
from mj_trainer.runs import in_folders, within
from mj_trainer.world import World, gradients_held

Sums = dict[str, Tensor]


class Pace(NamedTuple):
    rate: float
    """The policy's learning rate; at 0 only the critic learns."""
    bonuses: Mapping[str, float]
    """Each head's entropy coefficient."""


class Learner:
    def __init__(
        self, method: Method, model: Model, settings: RlSettings, world: World, compiled: bool
    ) -> None:
        self.model, self._method, self._settings = model, method, settings
        self._device, self.bf16 = world.device, uses_bf16(settings.precision, world.device)
        model.network.to(world.device)
        _freeze_untaught(model, settings)
        self.average, self.teacher = copy.deepcopy(model), copy.deepcopy(model)
        """The moving average of the weights is the model that is tried and saved."""
        self.critic = Critic(model).to(world.device)
        self._network, self._critic = world.share(model.network), world.share(self.critic)
        self.teacher_critic = copy.deepcopy(self.critic)
        if compiled:
            for network in self._network, self.teacher.network:
                network.compile(dynamic=True)
        self._optimizer, self._critic_optimizer = (
            Optimizer(net, muon=muon, weight_decay=0, clip=settings.clip, bf16=self.bf16)
            for net, muon in ((model.network, settings.optimizer == "muon"), (self.critic, False))
        )
        self._hidden = Expander(HIDDEN, device=world.device)
        self._forecasts = Losses(model, HIDDEN).of_forecasts
        self._forecast_weights = {"hidden": settings.hidden_weight, "value": settings.value_weight}
        self.cloning: Cloning | None = None
        self.updates = 0
        """Of the policy."""

    def update(self, episodes: Episodes, pace: Pace, random: np.random.Generator) -> Sums:
        """Returns sums over the rows, named `panel/curve`, and the counts to divide them by."""
        settings, lesson = self._settings, Lesson.of(episodes, self._settings, self._device)
        columns = episodes.features, episodes.actions, episodes.hidden, episodes.outcomes
        batch = Tensors.of(Batch.of(*columns), self._device)
        inputs, rows, is_warming = self._inputs(episodes, batch), len(episodes), not pace.rate
        losses = {} if is_warming else self._clone(random, rows)
        with self._autocast():
            with torch.set_grad_enabled(not is_warming):
                outputs = (self.model.network if is_warming else self._network)(inputs)
            taught = None if is_warming else self._teachers_outputs(inputs)
        policy = Policy.of(outputs.first(rows), lesson.legal)
        chances = lesson.chances(policy)
        entropies = (entropy(policy.chances) * lesson.deciding).sum(0)

        values, total = None, torch.zeros((), device=self._device)
        if settings.has_critic:
            values, total = self._criticise(inputs, batch, lesson, (outputs, taught), losses)
        if not is_warming:
            losses["policy"] = lesson.policy_losses(self._method, chances, values).sum()
            bonuses = torch.tensor([pace.bonuses[head] for head in HEADS], device=self._device)
            total = total + losses["policy"] - (bonuses * entropies * lesson.learning.any(0)).sum()
            if taught is not None:
                each = divergence(
                    Policy.of(taught.first(rows), lesson.legal).chances, policy.chances
                )
                losses["teacher"] = (each * lesson.deciding).sum()
                total = total + settings.teacher_weight * losses["teacher"]
            for name, loss in self._forecasts(outputs.first(rows), batch).items():
                losses[name] = loss
                total = total + self._forecast_weights.get(name, 1) * loss
        (total / rows).backward()
        self._step(pace.rate)

        sums = {f"training_loss/{name}": loss for name, loss in losses.items()}
        sums["policy_change/log_ratio"] = (chances - lesson.acted).abs().sum()
        for head, summed, count in zip(HEADS, entropies, lesson.deciding.sum(0), strict=True):
            sums[f"entropy/{head}"], sums[f"count/{head}"] = summed, count
        return {name: value.detach() for name, value in sums.items()}

    def _inputs(self, episodes: Episodes, batch: Tensors) -> Inputs:
        inputs = self.model.reader()(padded(batch.features, self.bf16))
        if not self.model.settings.memory:
            return inputs
        blanks = len(inputs.scalars) - len(episodes)  # each is a round of its own
        ends = np.pad(episodes.ends_round, (0, blanks), constant_values=True)
        return inputs._replace(timeline=torch.from_numpy(timeline(ends)).to(self._device))

    def _teachers_outputs(self, inputs: Inputs) -> Outputs | None:
        if not (self._settings.teacher_weight or self._settings.teacher_value_weight):
            return None
        with torch.no_grad():
            return self.teacher.network(inputs)

    def _criticise(
        self,
        inputs: Inputs,
        batch: Tensors,
        lesson: Lesson,
        outputs: tuple[Outputs, Outputs | None],
        losses: Sums,
    ) -> tuple[Tensor, Tensor]:
        """The values and the critic's total loss, whose parts are added to `losses`."""
        assert batch.hidden is not None
        (own, taught), hidden = outputs, self._hidden(padded(batch.hidden, self.bf16))
        with self._autocast():
            values = self._critic(inputs, own.tokens, hidden)[: len(batch)]
        total = smooth_l1_loss(values, lesson.value_targets(values), reduction="sum")
        losses["critic"] = total
        if taught is not None and self._settings.teacher_value_weight:
            with self._autocast(), torch.no_grad():
                expected = self.teacher_critic(inputs, taught.tokens, hidden)[: len(batch)]
            losses["teacher_value"] = smooth_l1_loss(values, expected, reduction="sum")
            total = total + self._settings.teacher_value_weight * losses["teacher_value"]
        return values, total

    def _clone(self, random: np.random.Generator, rows: int) -> Sums:
        """Add the gradient of a batch from the shards. Its loss is reported as over `rows` rows."""
        if self.cloning is None:
            return {}
        inputs, batch = self.cloning.next_batch(random)
        with gradients_held(self._network):
            with self._autocast():
                outputs = self._network(inputs)
            loss = self.cloning.loss(outputs, batch)
            (self._settings.cloning_weight * loss).backward()
        return {"cloning": loss * rows}

    def _step(self, rate: float) -> None:
        if self._settings.has_critic:
            self._critic_optimizer.step(self._settings.critic_learning_rate)
        if rate:
            self._optimizer.step(rate)
            average, network = self.average.network, self.model.network
            update_average(average, network, self._settings.average, self.updates)
            self.updates += 1

    def _autocast(self) -> AbstractContextManager[Any]:
        return torch.autocast(self._device.type, torch.bfloat16, enabled=self.bf16)

    def become_teacher(self) -> None:
        self.teacher.network.load_state_dict(self.average.network.state_dict())
        self.teacher_critic.load_state_dict(self.critic.state_dict())

    def is_finite(self) -> bool:
        return self._optimizer.is_finite() and self._critic_optimizer.is_finite()

    def _modules(self) -> dict[str, nn.Module]:
        return {
            "weights": self.model.network,
            "average": self.average.network,
            "teacher": self.teacher.network,
            "critic": self.critic,
            "teacher_critic": self.teacher_critic,
        }

    def tensors(self) -> dict[str, Tensor]:
        """All that a resumed run needs of the learner, but for `updates`."""
        parts = {name: module.state_dict() for name, module in self._modules().items()}
        parts["optimizer"] = self._optimizer.tensors()
        parts["critic_optimizer"] = self._critic_optimizer.tensors()
        return in_folders(parts)

    def load_tensors(self, tensors: Mapping[str, Tensor]) -> None:
        for name, module in self._modules().items():
            module.load_state_dict(within(tensors, name))
        self._optimizer.load_tensors(within(tensors, "optimizer"))
        self._critic_optimizer.load_tensors(within(tensors, "critic_optimizer"))


def _freeze_untaught(model: Model, settings: RlSettings) -> None:
    network = model.network
    network.rank_head.requires_grad_(False)  # it hands out rewards, so it must not move
    if not settings.value_weight:
        network.value_head.requires_grad_(False)
    if not settings.hidden_weight:
        network.hidden_head.tenpai.requires_grad_(False)
        network.hidden_head.waits.requires_grad_(False)
    if settings.learn == "discards":  # every other weight has a say in other moves too
        network.requires_grad_(False)
        for layer in network.tile_head, network.hidden_head.caution:
            for parameter in layer.parameters():
                parameter.requires_grad_().register_hook(_discards_rows)


def _discards_rows(gradient: Tensor) -> Tensor:
    """A layer that ends in tile logits has rows for a discard, then for a riichi and a kan."""
    kept = gradient.clone()
    kept[len(gradient) // len(TILE_CHOICES) :] = 0
    return kept

"""One update of self-play learning, from a batch of episodes to new weights."""

import copy
from collections.abc import Iterable, Mapping
from functools import partial
from itertools import count
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from mj_agent.model.hardware import in_bf16, padded, padding
from mj_agent.model.model import Model
from mj_agent.networks.contract import HEAD_OF, Outputs
from mj_agent.networks.observations import Observations
from mj_datasets.loading.batch import Batch
from mj_datasets.loading.tensors import Tensors
from mj_engine import HIDDEN
from mj_trainer.losses import Losses, divergence
from mj_trainer.rl.actions import HEADS, Policy, logits_by_head
from mj_trainer.rl.cloning import Cloning
from mj_trainer.rl.critic import CRITICS, Estimates
from mj_trainer.rl.experience import Episodes, timeline
from mj_trainer.rl.minibatch import Minibatch
from mj_trainer.rl.objectives import entropy
from mj_trainer.rl.settings import CriticSettings, ObjectiveSettings, UpdateSettings
from mj_trainer.run.feeding import Send, fed
from mj_trainer.run.folder import in_folders, within
from mj_trainer.run.optimizer import Optimizer, freeze_unreached, update_average
from mj_trainer.run.world import World, gradients_held

_AVERAGED_SHARE = 1 / 4  # of the updates so far: most of each one is noise, which a mean cancels

Sums = dict[str, Tensor]
"""Over a batch's rows, named `panel/curve`, with the counts to divide them by."""


class _Prepared(NamedTuple):
    """All that an update reads, on the device."""

    batch: Minibatch
    timeline: Tensor | None
    labels: Tensors | None
    bonuses: Tensor | None


class Learner:
    def __init__(
        self,
        algorithm: str,
        model: Model,
        objective: ObjectiveSettings,
        update: UpdateSettings,
        criticism: CriticSettings,
        world: World,
        *,
        discards_only: bool = False,
        every_row: bool = False,
        bf16: bool = False,
        compiled: bool = False,
    ) -> None:
        self.model, self.bf16, self._algorithm = model, bf16, algorithm
        self._objective, self._update, self._criticism = objective, update, criticism
        self._device, self._discards_only = world.device, discards_only
        self._seed = torch.initial_seed() + world.rank
        self._weights = {"hidden": objective.hidden_weight, "value": objective.value_weight}
        # Not the finishing order: that hands out rewards, so it must not move.
        taught = [name for name, head in HEAD_OF.items() if self._weights.get(head)]
        self._forecasts = [name for name in model.forecasts if name in taught]
        self._forecasts = [] if discards_only else [*self._forecasts, *model.extras]
        if discards_only:
            _free_only_discards(model)
        freeze_unreached(model, self._forecasts)
        self.average, self.teacher = copy.deepcopy(model), copy.deepcopy(model)
        """The moving average of the weights is the model that is tried and saved."""
        self._network = world.share(model.network)
        if compiled:
            for network in self._network, self.teacher.network:
                network.compile(dynamic=True)
        optimizer = partial(Optimizer, weight_decay=0, clip=update.clip, bf16=bf16)
        self._optimizers = {"optimizer": optimizer(model.network, muon=update.optimizer == "muon")}
        self.critic: Any = None
        if criticism.critic != "none":
            self.critic = CRITICS[criticism.critic](model).to(world.device)
            self._critic, self.teacher_critic = world.share(self.critic), copy.deepcopy(self.critic)
            is_muon = criticism.critic == "facts"
            self._optimizers["critic_optimizer"] = optimizer(self.critic, muon=is_muon)
        self._needs_embedding = bool(self.critic and self.critic.reads_embedding)
        needs = every_row, self._needs_embedding, self._forecasts, model.network.memory_shape
        self._sees_every_row = any(needs)
        # The pull towards the teacher has little noise, so a sample of the rows is enough for it.
        self._teacher_stride = 1 if self._sees_every_row else 4
        self._losses = Losses(model, HIDDEN)
        self.cloning: Cloning | None = None
        self.updates = 0
        """Of the policy."""

    def learn(self, batches: Iterable[Episodes], rate: float, bonuses: Mapping[str, float]) -> Sums:
        """An update for each batch. At a `rate` of 0 only the critic learns.

        `bonuses` weight each head's entropy.
        """
        numbers = count(self.updates, 1 if rate else 0)
        prepare = partial(self._prepare, [bonuses[head] for head in HEADS])
        totals: Sums = {}
        for prepared in fed(zip(batches, numbers, strict=False), prepare, self._device):
            for name, value in self._take_update(prepared, rate).items():
                totals[name] = totals.get(name, 0) + value.detach()
        return totals

    def _prepare(self, bonuses: list[float], item: tuple[Episodes, int], send: Send) -> _Prepared:
        (episodes, number), times, labels = item, None, None
        ways = {"discards_only": self._discards_only, "every_row": self._sees_every_row}
        random = np.random.default_rng([self._seed, number])
        batch = Minibatch(episodes, self._objective, send, random, **ways)
        if self.model.network.memory_shape:  # each blank row is a round of its own
            blanks = padding(len(episodes), self.bf16, self._device)
            times = send(timeline(np.pad(episodes.ends_round, (0, blanks), constant_values=True)))
        if self._forecasts:
            rows = episodes.features, episodes.actions, episodes.hidden, episodes.outcomes
            labels = Tensors.of(Batch.of(*rows)).map(send)
        weights = send(np.array(bonuses, np.float32)) if any(bonuses) else None
        return _Prepared(batch, times, labels, weights)

    def _take_update(self, prepared: _Prepared, rate: float) -> Sums:
        batch, size = prepared.batch, len(prepared.batch.features)
        sums = self._clone(size) if rate else {}
        own, teachers = self._outputs(prepared, is_warming=not rate)
        total, estimates, advantages = torch.zeros((), device=self._device), None, None
        if self.critic:
            estimates = self._critic(batch, own and own.embedding)
            advantages = batch.advantages(*estimates)
            total = self._critic_loss(batch, estimates, advantages, teachers, sums)
        if rate and own:
            policy = Policy.of(logits_by_head(own, self._objective.temperature), batch.legal)
            total = total + self._policy_loss(batch, policy, estimates, advantages, sums)
            total = total + self._regularisers(batch, policy, teachers, prepared.bonuses, sums)
            total = total + self._forecast_loss(prepared.labels, own, sums)
        if total.requires_grad:
            (total / size).backward()
        self._step(rate)
        return sums

    def _outputs(
        self, prepared: _Prepared, is_warming: bool
    ) -> tuple[Outputs | None, Outputs | None]:
        """The network's and the teacher's, on the policy's rows; None if they are not needed."""
        if is_warming and not self._needs_embedding:
            return None, None
        embedding = ["embedding"] if self._needs_embedding else []
        follows_values = self._needs_embedding and self._criticism.teacher_value_weight
        read, rows = partial(self._observe, prepared), prepared.batch.rows
        with in_bf16(self._device, self.bf16):
            with torch.set_grad_enabled(not is_warming):
                network = self.model.network if is_warming else self._network
                own = network(read(rows, [*self._forecasts, *embedding])).first(len(rows))
            if is_warming or not (self._objective.teacher_weight or follows_values):
                return own, None
            with torch.no_grad():
                rows = rows[:: self._teacher_stride]
                return own, self.teacher.network(read(rows, embedding)).first(len(rows))

    def _observe(self, prepared: _Prepared, places: Tensor, wanted: list[str]) -> Observations:
        rows = padded(prepared.batch.features.index_select(0, places), self.bf16)
        return self.model.reader()(rows, wanted, timeline=prepared.timeline)

    def _critic_loss(
        self,
        batch: Minibatch,
        estimates: Estimates,
        advantages: Tensor,
        teachers: Outputs | None,
        sums: Sums,
    ) -> Tensor:
        values, luck = estimates
        # The value and the luck together are fitted to the return, with the later luck taken out.
        returns = (values + luck).detach() + advantages
        total = sums["training_loss/critic"] = self.critic.loss(
            values + luck, returns, reduction="sum"
        )
        weight = self._criticism.teacher_value_weight
        if weight and self.updates and (teachers or not self._needs_embedding):
            with torch.no_grad():
                expected = self.teacher_critic(batch, teachers and teachers.embedding).values
            distance = self.critic.loss(values, expected, reduction="sum")
            sums["training_loss/teacher_value"], total = distance, total + weight * distance
        earned = batch.returns()
        sums["count/variance"] = earned.var(correction=0) * len(earned)
        sums["variance_share/left_by_the_critic"] = (earned - values).square().sum()
        sums["variance_share/in_the_advantages"] = advantages.square().sum()
        return total

    def _policy_loss(
        self,
        batch: Minibatch,
        policy: Policy,
        estimates: Estimates | None,
        advantages: Tensor | None,
        sums: Sums,
    ) -> Tensor:
        log_probs = batch.log_probs(policy)
        if estimates is None or advantages is None:
            losses = batch.satori_losses(log_probs)
        elif self._algorithm == "ppo":
            losses = batch.ppo_losses(log_probs, advantages)
        else:
            losses = batch.impala_losses(log_probs, *estimates)
        sums["policy_change/log_ratio"] = (log_probs - batch.old_log_probs).abs().sum()
        sums["training_loss/policy"] = losses.sum()
        return losses.sum()

    def _regularisers(
        self,
        batch: Minibatch,
        policy: Policy,
        teachers: Outputs | None,
        bonuses: Tensor | None,
        sums: Sums,
    ) -> Tensor | float:
        """The entropy bonus and the pull towards the teacher, on the policy's rows alone."""
        with torch.set_grad_enabled(bonuses is not None):
            entropies = (entropy(policy.log_probs) * batch.deciding).sum(0)
        for head, summed, rows in zip(HEADS, entropies, batch.deciding.sum(0), strict=True):
            sums[f"entropy/{head}"], sums[f"count/{head}"] = summed, rows
        total = 0 if bonuses is None else -(bonuses * entropies * batch.learning.any(0)).sum()
        if teachers is None:
            return total
        some = slice(None, None, self._teacher_stride)
        taught = Policy.of(logits_by_head(teachers, self._objective.temperature), batch.legal[some])
        distances = divergence(taught.log_probs, policy.log_probs[some]) * batch.deciding[some]
        distance = self._teacher_stride * distances.sum()
        sums["training_loss/teacher"] = distance
        return total + self._objective.teacher_weight * distance

    def _forecast_loss(
        self, labels: Tensors | None, outputs: Outputs, sums: Sums
    ) -> Tensor | float:
        if labels is None:
            return 0
        losses = self._losses.of_forecasts(outputs, labels)
        sums |= {f"training_loss/{name}": loss for name, loss in losses.items()}
        return sum(self._weights.get(name, 1) * loss for name, loss in losses.items())

    def _clone(self, rows: int) -> Sums:
        """Add the gradient of a batch from the shards. Its loss is reported as over `rows` rows."""
        if self.cloning is None:
            return {}
        observations, labels = self.cloning.next_batch()
        with gradients_held(self._network):
            with in_bf16(self._device, self.bf16):
                outputs = self._network(observations)
            loss = self.cloning.loss(outputs, labels)
            (self.cloning.weight * loss).backward()
        return {"training_loss/cloning": loss * rows}

    def _step(self, rate: float) -> None:
        if self.critic:
            self._optimizers["critic_optimizer"].step(self._criticism.critic_learning_rate)
        if rate:
            self._optimizers["optimizer"].step(rate)
            average, network = self.average.network, self.model.network
            update_average(average, network, self._update.average, self.updates, _AVERAGED_SHARE)
            self.updates += 1

    def become_teacher(self) -> None:
        self.teacher.network.load_state_dict(self.average.network.state_dict())
        if self.critic:
            self.teacher_critic.load_state_dict(self.critic.state_dict())

    def _modules(self) -> dict[str, nn.Module]:
        models = {"weights": self.model, "average": self.average, "teacher": self.teacher}
        critics = (
            {"critic": self.critic, "teacher_critic": self.teacher_critic} if self.critic else {}
        )
        return {name: model.network for name, model in models.items()} | critics

    def tensors(self) -> dict[str, Tensor]:
        """All that a resumed run needs of the learner, but for `updates`."""
        parts = {name: module.state_dict() for name, module in self._modules().items()}
        return in_folders(parts | {name: each.tensors() for name, each in self._optimizers.items()})

    def load_tensors(self, tensors: Mapping[str, Tensor]) -> None:
        for name, module in self._modules().items():
            module.load_state_dict(within(tensors, name))
        for name, optimizer in self._optimizers.items():
            optimizer.load_tensors(within(tensors, name))


def _free_only_discards(model: Model) -> None:
    model.network.requires_grad_(False)
    for parameter, rows in model.network.discard_weights():
        mask = torch.zeros_like(parameter)
        mask[rows] = 1
        parameter.requires_grad_().register_hook(partial(torch.mul, mask))

"""One step of supervised learning, from packed batches to new weights."""

import copy
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from mj_agent import Model, Observations, Outputs
from mj_agent.model import graphs
from mj_agent.model.graphs import Named
from mj_agent.model.hardware import in_bf16
from mj_common.errors import MjError
from mj_datasets import Batch
from mj_datasets.loading.packed import as_packed
from mj_datasets.loading.tensors import Augmenter, Tensors
from mj_engine.features.layout import Layout
from mj_trainer.losses import ForecastLosses, MoveLosses, summed
from mj_trainer.run.optimizer import Optimizer, average_decay, freeze_unreached, update_average
from mj_trainer.run.world import World
from mj_trainer.supervised.objective import Lesson, make_objective
from mj_trainer.supervised.rewards import logged_rewards, stakes_fields
from mj_trainer.supervised.settings import TrainSettings
from mj_trainer.supervised.symmetries import broken_symmetries
from mj_trainer.supervised.teacher import taught_by

_DRAWS = 4093  # symmetries drawn at each step; a prime, so that rows spread evenly over them


class Learner:
    def __init__(
        self,
        model: Model,
        settings: TrainSettings,
        world: World,
        layouts: tuple[Layout, Layout],
        compiled: bool = False,
        teachers: Sequence[Model] = (),
    ) -> None:
        """`layouts` are those of the batches' features and hidden labels."""
        self.model, self.bf16 = model, model.uses_bf16(settings.precision)
        self._settings, self._world, self._seed = settings, world, settings.seed
        freeze_unreached(model, model.forecasts)
        self.average = copy.deepcopy(model)
        """The moving average of the weights: the model that is validated and saved."""
        self._read, self._teachers = model.reader(layouts[0]), teachers
        self._augment = Augmenter(*layouts, world.device)
        read = {name for each in (model, *teachers) for name in each.features}
        self.broken = broken_symmetries(read, model.players, settings.symmetries)
        self.symmetries = np.setdiff1d(range(settings.symmetries), [*self.broken])
        self._objective = make_objective(settings.objective, model)
        self._wanted = model.forecasts if settings.imitates else (*model.forecasts, "embedding")
        self._moves, self._forecasts = MoveLosses(model), ForecastLosses(model, layouts[1])
        self._loss_weights = {"hidden": settings.hidden_weight, "value": settings.value_weight}
        self._optimizers = {"optimizer": self._optimizer_of(model.network)}
        if any(each.requires_grad for each in self._objective.parameters()):
            self._optimizers["objective_optimizer"] = self._optimizer_of(self._objective)
        self.parts: dict[str, Any] = {"weights": model.network, "average": self.average.network}
        """They are all that a resumed run needs of the learner."""
        self.parts |= {"objective": self._objective, **self._optimizers}
        self._losses_of = graphs.compiled(self._batch_losses) if compiled else self._batch_losses
        networks = [each.network for each in teachers]
        self._update = world.replayed(self._take_step, model.network.train(), *networks)

    def _optimizer_of(self, layers: nn.Module) -> Optimizer:
        settings, muon = self._settings, self._settings.optimizer == "muon"
        return Optimizer(layers, self._world, muon, settings.weight_decay, settings.clip, self.bf16)

    def stacked(self, batches: Sequence[Batch], number: int) -> Named:
        """The batches of step `number`, still packed, as they are to cross to the device."""
        parts = [as_packed(b) | {"symmetries": self._symmetries(b, number)} for b in batches]
        return {name: torch.stack([part[name] for part in parts]) for name in parts[0]}

    def step(self, batches: Named, number: int, rate: float) -> Named:
        """Take step `number`, counted from 0. Returns sums over this rank's rows, on the device."""
        # So that dropout draws the same in a resumed run as in an unbroken one.
        world, seed = self._world, hash((self._seed, self._world.rank, number))
        torch.default_generator.manual_seed(seed)
        if world.device.type in ("cuda", "mps"):
            torch.get_device_module(world.device).manual_seed(seed)
        decay = average_decay(self._settings.average, number)
        return self._update(batches | {"rate": world.scalar(rate), "decay": world.scalar(decay)})

    def _take_step(self, inputs: Named) -> Named:
        batches, sums = {name: each for name, each in inputs.items() if each.ndim}, Named()
        for index in range(len(inputs["weights"])):
            losses = self._losses_of({name: each[index] for name, each in batches.items()})
            (losses["total"] / inputs["weights"].numel()).backward()
            sums = {name: loss.detach() + sums.get(name, 0) for name, loss in losses.items()}
        for optimizer in self._optimizers.values():
            optimizer.step(inputs["rate"])
        update_average(self.average.network, self.model.network, inputs["decay"])
        return sums

    def _batch_losses(self, batch: Named) -> Named:
        tensors = Tensors.unpacked(batch)
        if len(self.symmetries) > 1:
            tensors = self._augment(tensors, batch["symmetries"])
        seen = self._read(tensors.features, self._wanted)
        with in_bf16(self._world.device, self.bf16):
            outputs = self.model.network(seen)
            taught = self._teachers and taught_by(self._teachers, tensors.features, seen.layout)
        if isinstance(taught, Outputs):
            moves = self._moves.of_teacher(outputs, tensors, taught)
        else:
            lesson = self._lesson(tensors, seen, batch["stakes"]) if "stakes" in batch else tensors
            moves = self._checked(self._objective(lesson, outputs), len(tensors))
        losses = summed(moves | self._forecasts(outputs, tensors), tensors)
        weighted = [self._loss_weights.get(name, 1) * loss for name, loss in losses.items()]
        return losses | {"total": torch.stack(weighted).sum()}

    def _lesson(self, batch: Tensors, seen: Observations, records: Tensor) -> Lesson:
        assert batch.final_rank is not None
        stakes = stakes_fields(records)
        return Lesson(
            **vars(batch),
            observations=seen,
            reward=logged_rewards(batch, stakes, self._settings, self.model.players),
            decisions_left=stakes["decisions_left"].long(),
            final_place=batch.final_rank[:, 0],
        )

    def _checked(self, losses: Any, rows: int) -> Named:
        """A single number would pass for a loss of each row, padding included."""
        taken = "total", "hidden", "value", "rank", *self.model.extras
        named = losses if isinstance(losses, dict) else {}
        shapes = [getattr(each, "shape", ()) for each in named.values()]
        if not named or any(each != (rows,) for each in shapes) or any(n in taken for n in named):
            raise MjError(
                f"The objective {self._settings.objective} must return a dict of losses, each with "
                f"one value for each row, and none named {', '.join(taken)}."
            )
        return named

    def _symmetries(self, batch: Batch, step: int) -> Tensor:
        """They follow from the seed, the step and the row, whichever rank has it."""
        random = np.random.default_rng([self._seed, step])
        draws = self.symmetries[random.integers(len(self.symmetries), size=_DRAWS)]
        return torch.from_numpy(draws[(batch.games * 1009 + batch.rows) % _DRAWS])

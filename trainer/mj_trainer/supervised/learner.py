"""One step of supervised learning, from packed batches to new weights."""

import copy
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from mj_agent.model.hardware import in_bf16
from mj_agent.model.model import Model
from mj_datasets.loading.batch import Batch
from mj_datasets.loading.tensors import Augmenter, Tensors
from mj_engine.features.layout import Layout
from mj_trainer.losses import Losses
from mj_trainer.run.feeding import Send
from mj_trainer.run.folder import in_folders, within
from mj_trainer.run.optimizer import Optimizer, freeze_unreached, update_average
from mj_trainer.run.world import World, gradients_held
from mj_trainer.supervised.settings import LearnerSettings
from mj_trainer.supervised.teacher import Teacher

_DRAWS = 4093  # symmetries drawn at each step; a prime, so that rows spread evenly over them


class Prepared(NamedTuple):
    tensors: Tensors
    symmetries: Tensor


class Learner:
    def __init__(
        self,
        model: Model,
        settings: LearnerSettings,
        world: World,
        layouts: tuple[Layout, Layout],
        *,
        seed: int = 0,
        bf16: bool = False,
        compiled: bool = False,
        teacher: Teacher | None = None,
    ) -> None:
        """`layouts` are those of the batches' features and hidden labels."""
        self.model, self.bf16 = model, bf16
        self._settings, self._device, self._seed = settings, world.device, seed
        self._rank = world.rank
        freeze_unreached(model, model.forecasts)
        self.average = copy.deepcopy(model)
        """The moving average of the weights: the model that is validated and saved."""
        self._read, self._teacher = model.reader(layouts[0]), teacher
        self._augment = Augmenter(*layouts, world.device)
        self._losses = Losses(model, layouts[1])
        self._loss_weights = {"hidden": settings.hidden_weight, "value": settings.value_weight}
        self._optimizer = Optimizer(
            model.network,
            muon=settings.optimizer == "muon",
            weight_decay=settings.weight_decay,
            clip=settings.clip,
            bf16=bf16,
        )
        self._forward = world.share(model.network.train())
        if compiled:
            self._forward.compile()

    def prepare(self, batches: Sequence[Batch], number: int, send: Send) -> list[Prepared]:
        """The batches of step `number`, on their way to the device."""
        return [
            Prepared(Tensors.of(b).map(send), send(self._symmetries(b, number))) for b in batches
        ]

    def step(self, batches: Sequence[Prepared], number: int, rate: float) -> dict[str, Tensor]:
        """Take step `number`, counted from 0. Returns sums over this rank's rows, on the device."""
        # So that dropout draws the same in a resumed run as in an unbroken one.
        seed = hash((self._seed, self._rank, number))
        torch.default_generator.manual_seed(seed)
        if self._device.type in ("cuda", "mps"):
            torch.get_device_module(self._device).manual_seed(seed)
        rows = sum(len(batch.tensors) for batch in batches)
        sums: dict[str, Tensor] = {}
        for batch in batches:
            with nullcontext() if batch is batches[-1] else gradients_held(self._forward):
                losses = self._batch_losses(*batch)
                weighted = [self._loss_weights.get(name, 1) * loss for name, loss in losses.items()]
                losses["total"] = torch.stack(weighted).sum()
                (losses["total"] / rows).backward()
            sums = {name: loss.detach() + sums.get(name, 0) for name, loss in losses.items()}
        self._optimizer.step(rate)
        update_average(self.average.network, self.model.network, self._settings.average, number)
        return sums

    def _batch_losses(self, tensors: Tensors, symmetries: Tensor) -> dict[str, Tensor]:
        if self._settings.symmetries > 1:
            tensors = self._augment(tensors, symmetries)
        with in_bf16(self._device, self.bf16):
            outputs = self._forward(self._read(tensors.features, self.model.forecasts))
            taught = self._teacher(tensors.features, self._read.layout) if self._teacher else None
        return self._losses(outputs, tensors, taught)

    def _symmetries(self, batch: Batch, step: int) -> Tensor:
        """They follow from the seed, the step and the row, whichever rank has it."""
        random = np.random.default_rng([self._seed, step])
        draws = random.integers(self._settings.symmetries, size=_DRAWS)
        return torch.from_numpy(draws[(batch.games * 1009 + batch.rows) % _DRAWS])

    def tensors(self) -> dict[str, Tensor]:
        """All that a resumed run needs of the learner."""
        parts = {
            "weights": self.model.network.state_dict(),
            "average": self.average.network.state_dict(),
            "optimizer": self._optimizer.tensors(),
        }
        return in_folders(parts)

    def load_tensors(self, tensors: Mapping[str, Tensor]) -> None:
        self.model.network.load_state_dict(within(tensors, "weights"))
        self.average.network.load_state_dict(within(tensors, "average"))
        self._optimizer.load_tensors(within(tensors, "optimizer"))

"""Behaviour cloning: moves from the shards, mixed in so that self-play does not forget them."""

import numpy as np
import torch
from torch import Tensor

from mj_agent.model.model import Model
from mj_agent.networks.network import Outputs
from mj_agent.networks.trunk import Inputs
from mj_datasets.loading.stream import Stream
from mj_datasets.loading.tensors import Augmenter, Tensors
from mj_datasets.shards.dataset import Dataset
from mj_engine.features.symmetry import SYMMETRIES
from mj_trainer.losses import Losses
from mj_trainer.rl.settings import RlSettings
from mj_trainer.world import World


class Cloning:
    def __init__(self, dataset: Dataset, model: Model, settings: RlSettings, world: World) -> None:
        self.stream = Stream(
            dataset,
            "train",
            settings.cloning_rows,
            seed=settings.seed,
            rank=world.rank,
            world_size=world.size,
            hidden=True,
            epochs=None,
        )
        self._batches = iter(self.stream)
        self._device, self._read = world.device, model.reader(dataset.layout)
        self._augment = Augmenter(dataset.layout, dataset.hidden_layout, world.device)
        self._losses = Losses(model, dataset.hidden_layout)

    def next_batch(self, random: np.random.Generator) -> tuple[Inputs, Tensors]:
        batch = Tensors.of(next(self._batches), self._device)
        batch = self._augment(batch, torch.from_numpy(random.integers(SYMMETRIES, size=len(batch))))
        return self._read(batch.features), batch

    def loss(self, outputs: Outputs, batch: Tensors) -> Tensor:
        return torch.stack(list(self._losses.of_moves(outputs, batch).values())).sum() / len(batch)

    def close(self) -> None:
        self._batches.close()  # type: ignore[attr-defined]

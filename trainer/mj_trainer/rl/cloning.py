"""Behaviour cloning: moves from the shards, mixed in so that self-play does not forget them."""

import numpy as np
import torch
from torch import Tensor

from mj_agent.model.model import Model
from mj_agent.networks.contract import Outputs
from mj_agent.networks.observations import Observations
from mj_datasets.loading.stream import Stream
from mj_datasets.loading.tensors import Augmenter, Tensors
from mj_datasets.shards.dataset import Dataset
from mj_engine.features.symmetry import SYMMETRIES
from mj_trainer.losses import Losses
from mj_trainer.rl.settings import CloningSettings
from mj_trainer.run.world import World


class Cloning:
    def __init__(
        self, dataset: Dataset, model: Model, settings: CloningSettings, seed: int, world: World
    ) -> None:
        self.weight, self._random = (
            settings.cloning_weight,
            np.random.default_rng([seed, world.rank]),
        )
        self.stream = Stream(
            dataset,
            "train",
            settings.cloning_rows,
            seed=seed,
            rank=world.rank,
            world_size=world.size,
            hidden=True,
            epochs=None,
        )
        self._batches = iter(self.stream)
        self._device, self._read = world.device, model.reader(dataset.layout)
        self._augment = Augmenter(dataset.layout, dataset.hidden_layout, world.device)
        self._losses = Losses(model, dataset.hidden_layout)

    def next_batch(self) -> tuple[Observations, Tensors]:
        batch = Tensors.of(next(self._batches), self._device)
        batch = self._augment(
            batch, torch.from_numpy(self._random.integers(SYMMETRIES, size=len(batch)))
        )
        return self._read(batch.features, wanted=()), batch

    def loss(self, outputs: Outputs, batch: Tensors) -> Tensor:
        return torch.stack(list(self._losses.of_moves(outputs, batch).values())).sum() / len(batch)

    def close(self) -> None:
        self._batches.close()  # type: ignore[attr-defined]

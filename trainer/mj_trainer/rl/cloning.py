"""Behaviour cloning: moves from the shards, mixed in so that self-play does not forget them."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from mj_agent.model.model import Model
from mj_agent.networks.contract import Outputs
from mj_agent.networks.observations import Observations
from mj_datasets.loading.batch import Batch
from mj_datasets.loading.stream import Stream
from mj_datasets.loading.tensors import Augmenter, Tensors
from mj_datasets.shards.dataset import Dataset
from mj_engine.features.symmetry import SYMMETRIES
from mj_trainer.losses import Losses
from mj_trainer.rl.settings import CloningSettings
from mj_trainer.run.feeding import Send, fed
from mj_trainer.run.world import World


class Cloning:
    def __init__(
        self, dataset: Dataset, model: Model, settings: CloningSettings, seed: int, world: World
    ) -> None:
        self.weight, self._random = (
            settings.cloning_weight,
            np.random.default_rng([seed, world.rank]),
        )
        self._stream = Stream(
            dataset,
            "train",
            settings.cloning_rows,
            seed=seed,
            rank=world.rank,
            world_size=world.size,
            hidden=True,
            epochs=None,
        )
        self._position, self._read = self._stream.state_dict(), model.reader(dataset.layout)
        self._batches = fed(self._stream, self._prepare, world.device)
        self._augment = Augmenter(dataset.layout, dataset.hidden_layout, world.device)
        self._losses = Losses(model, dataset.hidden_layout)

    def state_dict(self) -> dict[str, Any]:
        return self._position

    def load_state_dict(self, position: dict[str, Any]) -> None:
        self._stream.load_state_dict(position)
        self._position = position

    def _prepare(self, batch: Batch, send: Send) -> tuple[Tensors, Tensor, dict[str, Any]]:
        symmetries = send(self._random.integers(SYMMETRIES, size=len(batch)))
        return Tensors.of(batch).map(send), symmetries, self._stream.state_dict()

    def next_batch(self) -> tuple[Observations, Tensors]:
        batch, symmetries, self._position = next(self._batches)
        batch = self._augment(batch, symmetries)
        return self._read(batch.features, wanted=()), batch

    def loss(self, outputs: Outputs, batch: Tensors) -> Tensor:
        return torch.stack(list(self._losses.of_moves(outputs, batch).values())).sum() / len(batch)

    def close(self) -> None:
        self._batches.close()

"""Behaviour cloning: moves from the shards, mixed in so that self-play does not forget them."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from mj_agent.model.graphs import Named
from mj_agent.model.model import Model
from mj_datasets.loading.batch import Batch
from mj_datasets.loading.packed import as_packed
from mj_datasets.loading.stream import Stream
from mj_datasets.loading.tensors import Augmenter, Tensors
from mj_datasets.shards.dataset import Dataset
from mj_engine.features.symmetry import SYMMETRIES
from mj_trainer.losses import Losses
from mj_trainer.run.feeding import Send, fed
from mj_trainer.run.world import World


class Cloning:
    def __init__(self, dataset: Dataset, model: Model, rows: int, seed: int, world: World) -> None:
        ranks: dict[str, Any] = {"rank": world.rank, "world_size": world.size}
        self.stream = Stream(dataset, "train", rows, seed=seed, epochs=None, **ranks)
        self.position, self._network = self.stream.state_dict(), model.network
        self.batches = fed(self.stream, self._prepare, world.device)
        """Each with the stream's position after it."""
        self._random = np.random.default_rng([seed, world.rank])
        self._read, self._losses = (
            model.reader(dataset.layout),
            Losses(model, dataset.hidden_layout),
        )
        self._augment = Augmenter(dataset.layout, device=world.device)

    def _prepare(self, batch: Batch, send: Send) -> tuple[Named, dict[str, Any]]:
        symmetries = {"symmetries": self._random.integers(SYMMETRIES, size=len(batch))}
        sent = {name: send(each) for name, each in (as_packed(batch) | symmetries).items()}
        return sent, self.stream.state_dict()

    def loss(self, packed: Named) -> Tensor:
        batch = self._augment(Tensors.unpacked(packed), packed["symmetries"])
        losses = self._losses.of_moves(self._network(self._read(batch.features, ())), batch)
        return torch.stack(list(losses.values())).sum() / len(batch)

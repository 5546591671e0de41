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
from mj_engine import FEATURES
from mj_engine.features.symmetry import SYMMETRIES
from mj_trainer.losses import MoveLosses, summed
from mj_trainer.run.feeding import Send, fed
from mj_trainer.run.folder import State
from mj_trainer.run.method import Run


class Cloning:
    def __init__(self, run: Run, model: Model, rows: int, seed: int, state: State | None) -> None:
        assert run.dataset
        dataset, world = run.dataset.with_history(model.network.reads_history), run.world
        ranks: dict[str, Any] = {"rank": world.rank, "world_size": world.size}
        self._stream = Stream(dataset, "train", rows, seed=seed, epochs=None, **ranks)
        if state:
            self._stream.load_state_dict(state.stream)
        self.position, self._network = self._stream.state_dict(), model.network
        self.batches = fed(self._stream, self._prepare, world.device)
        """Each with the stream's position after it."""
        run.held.callback(self.batches.close)
        self._random = np.random.default_rng([seed, world.rank])
        # A plug-in's feature need not follow the symmetries.
        self._ways = 1 if {*model.features} & {*FEATURES.added} else SYMMETRIES
        self._read, self._losses = model.reader(dataset.layout), MoveLosses(model)
        self._augment = Augmenter(dataset.layout, device=world.device)

    def _prepare(self, batch: Batch, send: Send) -> tuple[Named, dict[str, Any]]:
        symmetries = {"symmetries": self._random.integers(self._ways, size=len(batch))}
        sent = {name: send(each) for name, each in (as_packed(batch) | symmetries).items()}
        return sent, self._stream.state_dict()

    def loss(self, packed: Named) -> Tensor:
        batch = self._augment(Tensors.unpacked(packed), packed["symmetries"])
        losses = summed(self._losses(self._network(self._read(batch.features, ())), batch), batch)
        return torch.stack(list(losses.values())).sum() / len(batch)

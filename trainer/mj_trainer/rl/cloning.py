"""Behaviour cloning: moves from the shards, mixed in so that self-play does not forget them."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor

from mj_agent import Model
from mj_agent.model.graphs import Named
from mj_datasets import Dataset
from mj_datasets.loading.packed import as_packed
from mj_datasets.loading.tensors import Augmenter, Tensors
from mj_engine import FEATURES
from mj_engine.features.symmetry import SYMMETRIES
from mj_trainer.evaluation.selection import stream_for
from mj_trainer.losses import MoveLosses, summed
from mj_trainer.rl.settings import RlSettings
from mj_trainer.run.world import World


class Cloning:
    def __init__(self, model: Model, dataset: Dataset, settings: RlSettings, world: World) -> None:
        ways = {"hidden": False, "seed": settings.seed, "epochs": None, **world.share}
        self.stream = stream_for([model], dataset, "train", settings.cloning_rows, **ways)
        self.position, self._network = self.stream.state_dict(), model.network
        self.batches = world.fed(self._packed())
        """Each with the stream's position after it."""
        self._random = np.random.default_rng([settings.seed, world.rank])
        # A plug-in's feature need not follow the symmetries.
        self._ways = 1 if {*model.features} & {*FEATURES.added} else SYMMETRIES
        self._read, self._losses = model.reader(self.stream.dataset.layout), MoveLosses(model)
        self._augment = Augmenter(self.stream.dataset.layout, device=world.device)

    def _packed(self) -> Iterator[tuple[Named, dict[str, Any]]]:
        for batch in self.stream:
            symmetries = torch.from_numpy(self._random.integers(self._ways, size=len(batch)))
            yield as_packed(batch) | {"symmetries": symmetries}, self.stream.state_dict()

    def loss(self, packed: Named) -> Tensor:
        batch = self._augment(Tensors.unpacked(packed), packed["symmetries"])
        losses = summed(self._losses(self._network(self._read(batch.features, ())), batch), batch)
        return torch.stack(list(losses.values())).sum() / len(batch)

"""Chosen decisions, fetched from their shards."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from mj_common.errors import MjError
from mj_datasets.shards.dataset import Dataset
from mj_engine.features.layout import Layout
from mj_engine.rules.decisions import ACTION, OUTCOME, Decisions

if TYPE_CHECKING:
    from torch import Tensor

Address = tuple[str, str, int]
"""A shard's name, a game's id, and a row's number in that game."""


@dataclass(frozen=True, eq=False, repr=False)
class Rows:
    """Some decisions. Every array has an entry for each along its first axis."""

    _packed: Decisions
    _layout: Layout
    _hidden_layout: Layout

    def __len__(self) -> int:
        return len(self._packed)

    def __repr__(self) -> str:
        return f"<{len(self):,} rows of {len(self.names)} features>"

    @property
    def names(self) -> tuple[str, ...]:
        """Of the features."""
        return self._layout.names

    @property
    def packed(self) -> NDArray[np.uint8]:
        """The features as `Model.predict` takes them."""
        return self._packed.features

    @property
    def actions(self) -> NDArray[np.void]:
        """Records of what was legal and what was chosen."""
        return self._packed.actions

    @property
    def outcomes(self) -> NDArray[np.void]:
        """Records of how the round and the game ended for the seat."""
        return self._packed.outcomes

    def feature(self, name: str) -> NDArray[np.uint8]:
        """A plane `(rows, 34)` or a scalar `(rows,)`, with a second axis if it has seats."""
        return self._layout.unpack(self._packed.features, name)

    def hidden(self, name: str) -> NDArray[np.uint8]:
        """The same for a label that the seat could not see, such as `opponent_hand`."""
        return self._hidden_layout.unpack(self._packed.hidden, name)

    def tensors(self, names: Sequence[str] | None = None) -> "tuple[Tensor, Tensor]":
        """A network's input: planes `(rows, 34, channels)` and scalars `(rows, channels)`."""
        from mj_datasets.loading.tensors import Expander

        return Expander(self._layout, names)(self._packed.features)


def load_rows(dataset: Dataset, addresses: Sequence[Address]) -> Rows:
    """Reads each shard and unpacks each game once, however the addresses are ordered."""
    count = len(addresses)
    loaded = Decisions(
        features=np.zeros((count, dataset.layout.width), np.uint8),
        actions=np.zeros(count, ACTION),
        hidden=np.zeros((count, dataset.hidden_layout.width), np.uint8),
        outcomes=np.zeros(count, OUTCOME),
    )
    wanted: dict[str, dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
    for place, (name, game_id, _) in enumerate(addresses):
        wanted[name][game_id].append(place)

    shards = {shard.name: shard for shard in dataset.manifest.shards}
    for name, games in wanted.items():
        if name not in shards:
            raise _not_there(dataset, f"shard {name}")
        samples = {sample.game_id: sample for sample in dataset.samples(shards[name])}
        for game_id, places in games.items():
            if game_id not in samples:
                raise _not_there(dataset, f"game {game_id} in the shard {name}")
            decisions = samples[game_id].decisions()
            rows = [addresses[place][2] for place in places]
            if beyond := [row for row in rows if row not in range(len(decisions))]:
                raise _not_there(dataset, f"row {beyond[0]} in the game {game_id}")
            for array, values in vars(decisions).items():
                getattr(loaded, array)[places] = values[rows]
    return Rows(loaded, dataset.layout, dataset.hidden_layout)


def _not_there(dataset: Dataset, what: str) -> MjError:
    return MjError(
        f"{dataset.location} has no {what}. If it was built again since these rows were read, "
        "open it and select them again."
    )

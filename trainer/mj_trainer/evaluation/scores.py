"""Which rows each head is scored on, and against what."""

from collections import defaultdict
from collections.abc import Callable, Collection
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mj_agent.model.model import Model
from mj_agent.model.moves import LEGAL_KINDS
from mj_agent.model.policy import TILE_HEADS, Prediction
from mj_agent.networks.heads import Head
from mj_datasets.loading.batch import Batch
from mj_datasets.shards.row_kinds import CHOICE_GROUPS, RowKind, row_mask, was_legal
from mj_engine.features.layout import Layout
from mj_trainer.evaluation.tally import Slices, Tally

_ROW_KINDS: dict[Head, RowKind] = {
    Head.DISCARD: "discard",
    Head.RIICHI: "riichi",
    Head.CHI: "chi",
    Head.PON: "pon",
    Head.KAN: "kan",
}
_SLICES = {
    "turn": ("turn", {"1-6": (0, 6), "7-12": (7, 12), "13+": (13, 255)}),
    "shanten": ("shanten", {"0": (0, 0), "1": (1, 1), "2": (2, 2), "3+": (3, 255)}),
    "facing_riichi": ("riichi_count", {"no": (0, 0), "yes": (1, 255)}),
    "open_hand": ("calls", {"no": (0, 0), "yes": (1, 255)}),
    "place": ("rank", {str(place + 1): (place, place) for place in range(4)}),
}
_ORDER = (
    *("discard", "riichi", "riichi_tile", "chi", "chi_run", "pon", "kan", "kan_tile"),
    *("win", "abort", "tenpai", "waits", "rank", "value"),
)


def rows_for(heads: Collection[Head]) -> RowKind:
    """The rows that a model with these heads learns from and is scored on."""
    acting = [head for head in heads if head != Head.HIDDEN]
    return _ROW_KINDS.get(acting[0], "all") if len(acting) == 1 else "all"


def needs_hidden(heads: Collection[Head]) -> bool:
    return any(head in heads for head in (Head.HIDDEN, Head.VALUE, Head.RANK))


class Scores:
    """Scores a model, batch by batch, on the heads that it has."""

    def __init__(self, model: Model, layouts: tuple[Layout, Layout], symmetries: int = 1) -> None:
        self._model, self._symmetries = model, symmetries
        self._layout, self._hidden_layout = layouts
        self.tallies: dict[str, Tally] = defaultdict(Tally)
        self.on_prediction: Callable[[Batch, Prediction], None] | None = None

    def add(self, batch: Batch) -> int:
        """Returns how many of the rows were real, not padding."""
        real = batch.weights > 0
        if not real.any():
            return 0
        columns: list[Any] = [None if each is None else each[real] for each in vars(batch).values()]
        batch = Batch(*columns)
        prediction = self._model.predict(
            batch.features, batch.actions, symmetries=self._symmetries, layout=self._layout
        )
        self._add_actions(batch, prediction)
        self._add_tiles(batch, prediction)
        self._add_forecasts(batch, prediction)
        if self.on_prediction:
            self.on_prediction(batch, prediction)
        return len(batch)

    def report(self) -> dict[str, Any]:
        return {name: self.tallies[name].report() for name in _ORDER if name in self.tallies}

    def minus(self, other: "Scores") -> dict[str, Any]:
        """For the heads that both have. They must have been given the same batches."""
        shared = (name for name in _ORDER if name in self.tallies and name in other.tallies)
        differences = {name: self.tallies[name].minus(other.tallies[name]) for name in shared}
        return {name: each for name, each in differences.items() if each}

    def _slices(self, features: NDArray[np.uint8]) -> Slices:
        slices = {}
        for name, (feature, ranges) in _SLICES.items():
            values = self._layout.unpack(features, feature)
            values = values if values.ndim == 1 else values[:, 0]  # the viewer's own
            for label, (low, high) in ranges.items():
                slices[name, label] = (low <= values) & (values <= high)
        return slices

    def _add_actions(self, batch: Batch, prediction: Prediction) -> None:
        actions, heads = batch.actions, self._model.heads
        if Head.DISCARD in heads:
            rows = row_mask(actions, "discard")
            self.tallies["discard"].add_classes(
                prediction.discard_probabilities()[rows],
                actions["tile"][rows],
                batch.games[rows],
                self._slices(batch.features[rows]),
            )
        probabilities = prediction.choice_probabilities()
        for name, choices in CHOICE_GROUPS.items():
            if name in heads:
                rows = was_legal(actions, name)
                self.tallies[name].add_yes_no(
                    probabilities[rows][:, choices].sum(1),
                    np.isin(actions["choice"][rows], choices),
                    batch.games[rows],
                    self._slices(batch.features[rows]),
                )

    def _add_tiles(self, batch: Batch, prediction: Prediction) -> None:
        """Which tile, or which run, where the choice was made and left more than one."""
        actions, heads, runs = batch.actions, self._model.heads, CHOICE_GROUPS["chi"]
        of_runs, of_tiles = (logs.numpy() for logs in prediction.policy(among=runs))
        for head, legal in zip(TILE_HEADS[1:], LEGAL_KINDS[1:], strict=True):
            if head in heads:
                rows = np.isin(actions["choice"], CHOICE_GROUPS[head])
                rows &= np.bitwise_count(actions[legal]) > 1
                chances = np.exp(of_tiles[rows, TILE_HEADS.index(head)])
                tally = self.tallies[f"{head}_tile"]
                tally.add_classes(chances, actions["tile"][rows], batch.games[rows], {})
        if Head.CHI in heads:
            rows = np.isin(actions["choice"], runs)
            rows &= np.bitwise_count(actions["legal_choices"] & sum(1 << run for run in runs)) > 1
            probabilities = np.exp(of_runs[rows][:, runs])
            labels = actions["choice"][rows] - runs[0]
            self.tallies["chi_run"].add_classes(probabilities, labels, batch.games[rows], {})

    def _add_forecasts(self, batch: Batch, prediction: Prediction) -> None:
        if batch.hidden is None or batch.outcomes is None:
            return
        for name, probabilities in (("tenpai", prediction.tenpai), ("waits", prediction.waits)):
            if probabilities is not None:
                truth = self._hidden_layout.unpack(batch.hidden, f"opponent_{name}") > 0
                opponents = np.s_[:, : self._model.players - 1]
                probabilities, truth = probabilities[opponents], truth[opponents]
                games = batch.games.repeat(probabilities[0].size)
                self.tallies[name].add_yes_no(probabilities.ravel(), truth.ravel(), games, {})
        if prediction.value is not None:
            points = batch.outcomes["round_change"][:, 0] * 100.0
            self.tallies["value"].add_numbers(prediction.value, points, batch.games)
        if prediction.placements is not None:
            ranks = batch.outcomes["final_rank"][:, 0]
            rows = ranks > 0
            probabilities = prediction.placements[rows, 0]
            self.tallies["rank"].add_classes(probabilities, ranks[rows] - 1, batch.games[rows], {})

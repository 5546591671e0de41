"""Which rows each head is scored on, and against what."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mj_agent import Head, Model
from mj_agent.model.moves import LEGAL_KINDS
from mj_agent.model.policy import TILE_HEADS, Prediction
from mj_agent.networks.heads import MOVE_HEADS
from mj_datasets import Batch, Dataset
from mj_datasets.shards.row_kinds import CHOICE_GROUPS, row_mask, was_legal
from mj_trainer.evaluation.tally import Slices, Tally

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

Question = tuple[str, NDArray[np.bool_], NDArray[Any], NDArray[Any]]
"""A score's name, the rows that count, and every row's answer and truth."""


class Scores:
    """Scores a model, batch by batch, on the heads that it has."""

    def __init__(self, model: Model, dataset: Dataset, symmetries: int = 1) -> None:
        self.model, self._symmetries = model, symmetries
        self._layout, self._hidden_layout = dataset.layout, dataset.hidden_layout
        self.tallies: dict[str, Tally] = defaultdict(Tally)

    def add(self, batch: Batch) -> Prediction:
        prediction = self.model.predict(
            batch.features, batch.actions, symmetries=self._symmetries, layout=self._layout
        )
        slices = self._slices(batch.features)
        for name, rows, answers, truth in self._questions(batch, prediction):
            rows = rows & (batch.weights > 0)
            parts = {key: each[rows] for key, each in slices.items() if name in MOVE_HEADS}
            self.tallies[name].add(answers[rows], truth[rows], batch.games[rows], parts)
        return prediction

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

    def _questions(self, batch: Batch, prediction: Prediction) -> Iterator[Question]:
        actions, heads, runs = batch.actions, self.model.heads, CHOICE_GROUPS["chi"]
        choices, tiles = actions["choice"], actions["tile"]
        if Head.DISCARD in heads:
            yield "discard", row_mask(actions, "discard"), prediction.discard_probabilities(), tiles
        chances = prediction.choice_probabilities()
        for name, group in CHOICE_GROUPS.items():
            if name in heads:
                is_taken = np.isin(choices, group)
                yield name, was_legal(actions, name), chances[:, group].sum(1), is_taken

        # Which tile, or which run, where the choice was made and left more than one.
        of_runs, of_tiles = (np.exp(logs.numpy()) for logs in prediction.policy(among=runs))
        for head, legal in zip(TILE_HEADS[1:], LEGAL_KINDS[1:], strict=True):
            if head in heads:
                rows = np.isin(choices, CHOICE_GROUPS[head])
                rows &= np.bitwise_count(actions[legal]) > 1
                yield f"{head}_tile", rows, of_tiles[:, TILE_HEADS.index(head)], tiles
        if Head.CHI in heads:
            ways = np.bitwise_count(actions["legal_choices"] & sum(1 << run for run in runs))
            rows = np.isin(choices, runs) & (ways > 1)
            yield "chi_run", rows, of_runs[:, runs], choices - runs[0]

        if batch.hidden is None or batch.outcomes is None:
            return
        every, opponents = np.ones(len(batch), bool), np.s_[:, : self.model.players - 1]
        for name, forecast in ("tenpai", prediction.tenpai), ("waits", prediction.waits):
            if forecast is not None:
                truth = self._hidden_layout.unpack(batch.hidden, f"opponent_{name}") > 0
                yield name, every, forecast[opponents], truth[opponents]
        if prediction.value is not None:
            yield "value", every, prediction.value, batch.outcomes["round_change"][:, 0] * 100.0
        if prediction.placements is not None:
            ranks = batch.outcomes["final_rank"][:, 0]
            yield "rank", ranks > 0, prediction.placements[:, 0], ranks - 1

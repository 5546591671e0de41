"""Running scores of predictions. They grow with the number of games, not of decisions."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

BINS = 10
_Z95 = 1.96
_LEAST_PROBABILITY = 1e-7

Slices = Mapping[tuple[str, str], NDArray[np.bool_]]


class Tally:
    """Sums that add up across batches and ranks, and the figures that follow from them."""

    def __init__(self) -> None:
        self.sums: dict[Any, Any] = {}

    def merge(self, other: "Tally") -> None:
        for key, value in other.sums.items():
            self._add(key, value)

    def add_classes(
        self, probabilities: NDArray[Any], labels: NDArray[Any], games: NDArray[Any], slices: Slices
    ) -> None:
        """Rows that each choose one class. Calibration is that of the likeliest class."""
        of_label = np.take_along_axis(probabilities, labels[:, None].astype(np.int64), 1)
        # Ties go to the first class, as they do for a player.
        earlier = np.arange(probabilities.shape[1]) < labels[:, None]
        place = ((probabilities > of_label) | (probabilities == of_label) & earlier).sum(1)
        self._add_rows(place == 0, of_label[:, 0], games, slices)
        self._add_calibration(probabilities.max(1), place == 0)
        self._add("top3", (place < 3).sum())

    def add_yes_no(
        self,
        probabilities: NDArray[Any],
        taken: NDArray[np.bool_],
        games: NDArray[Any],
        slices: Slices,
    ) -> None:
        """Rows that each say yes or no. Calibration is that of a yes."""
        predicted = probabilities > 0.5
        self._add_rows(
            predicted == taken, np.where(taken, probabilities, 1 - probabilities), games, slices
        )
        self._add_calibration(probabilities, taken)
        self._add("top3", len(taken))
        self._add("yes", np.array([predicted.sum(), taken.sum(), (predicted & taken).sum()]))

    def add_numbers(
        self, predicted: NDArray[Any], actual: NDArray[Any], games: NDArray[Any]
    ) -> None:
        actual = actual.astype(np.float64)
        parts = [len(actual), ((predicted - actual) ** 2).sum(), actual.sum(), (actual**2).sum()]
        self._add("numbers", np.array(parts))
        self._add_by_game(games, (predicted - actual) ** 2)

    def _add(self, key: Any, value: Any) -> None:
        self.sums[key] = self.sums.get(key, 0) + value

    def _add_rows(
        self, right: NDArray[Any], of_label: NDArray[Any], games: NDArray[Any], slices: Slices
    ) -> None:
        self._add("log_loss", -np.log(of_label.clip(_LEAST_PROBABILITY), dtype=np.float64).sum())
        self._add_by_game(games, right)
        for key, inside in slices.items():
            self._add(key, np.array([inside.sum(), (right & inside).sum()]))

    def _add_by_game(self, games: NDArray[Any], values: NDArray[Any]) -> None:
        numbers, game_of_row = np.unique(games, return_inverse=True)
        counts = np.stack([np.bincount(game_of_row), np.bincount(game_of_row, values)], axis=1)
        for game, count in zip(numbers.tolist(), counts, strict=True):
            self._add(game, count)

    def _by_game(self) -> NDArray[np.float64]:
        return np.array([sums for key, sums in self.sums.items() if isinstance(key, int)])

    def _add_calibration(self, probabilities: NDArray[Any], happened: NDArray[Any]) -> None:
        bins = np.minimum((probabilities * BINS).astype(np.int64), BINS - 1)
        self._add(
            "bins", np.stack([np.bincount(bins, w, BINS) for w in (None, probabilities, happened)])
        )

    def report(self) -> dict[str, Any]:
        if "numbers" in self.sums:
            n, errors, total, squares = self.sums["numbers"]
            spread = math.sqrt(max(squares / n - (total / n) ** 2, 0))
            return {"n": int(n), "rmse": math.sqrt(errors / n), "baseline_rmse": spread}
        by_game = self._by_game()
        if not len(by_game):
            return {"n": 0, "top1": None}
        n, right = by_game.sum(0)
        return {
            "n": int(n),
            "games": len(by_game),
            "top1": right / n,
            "ci95": interval_over_games(*by_game.T),
            "top3": self.sums["top3"] / n,
            "log_loss": self.sums["log_loss"] / n,
            **self._yes_no(n),
            **self._calibration(n),
            "slices": self._slices(),
        }

    def minus(self, other: "Tally") -> dict[str, Any] | None:
        """Of two tallies of the same rows in the same order. None if they have no rows."""
        if not len(self._by_game()):
            return None
        (rows, own), (_, others) = self._by_game().T, other._by_game().T
        gaps, name = own - others, "rmse" if "numbers" in self.sums else "top1"
        if name == "rmse":  # a difference of squares, over the sum of their roots
            gaps = gaps / (self.report()[name] + other.report()[name] or 1)
        figures = {
            name: gaps.sum() / rows.sum(),
            "ci95": interval_over_games(rows, gaps, -math.inf, math.inf),
        }
        if name == "top1":
            figures["log_loss"] = (self.sums["log_loss"] - other.sums["log_loss"]) / rows.sum()
        return {"n": int(rows.sum()), "games": len(rows), **figures}

    def _yes_no(self, n: float) -> dict[str, Any]:
        if "yes" not in self.sums:
            return {}
        predicted, taken, both = self.sums["yes"]
        return {
            "precision": both / predicted if predicted else None,
            "recall": both / taken if taken else None,
            "rate": taken / n,
            "baseline": max(taken, n - taken) / n,
        }

    def _calibration(self, n: float) -> dict[str, Any]:
        _, predicted, observed = self.sums["bins"]
        bins = [
            {"n": int(count), "predicted": expected / count, "observed": happened / count}
            for count, expected, happened in self.sums["bins"].T
            if count
        ]
        return {"calibration_error": np.abs(predicted - observed).sum() / n, "calibration": bins}

    def _slices(self) -> dict[str, Any]:
        slices: dict[str, Any] = {}
        for key, sums in self.sums.items():
            if isinstance(key, tuple):
                n, right = sums
                slices.setdefault(key[0], {})[key[1]] = {
                    "n": int(n),
                    "top1": right / n if n else None,
                }
        return slices


def interval_over_games(
    rows: NDArray[Any], right: NDArray[Any], least: float = 0, most: float = 1
) -> list[float] | None:
    """A 95% interval for the share that is right, with games, not their rows, as the samples.

    This is the normal interval of a ratio estimator; with under some 30 games it is too narrow.
    """
    games = len(rows)
    if games < 2:
        return None
    share = right.sum() / rows.sum()
    error = math.sqrt(((right - share * rows) ** 2).sum() * games / (games - 1)) / rows.sum()
    return [max(share - _Z95 * error, least), min(share + _Z95 * error, most)]

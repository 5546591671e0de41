"""Running scores of predictions. They grow with the number of games, not of decisions."""

import math
from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mj_common.intervals import Z95, wilson_interval

BINS = 10
_LEAST_PROBABILITY = 1e-7

Array = NDArray[Any]
Slices = Mapping[tuple[str, str], NDArray[np.bool_]]


class Tally:
    """Sums that add up across batches and ranks, and the figures that follow from them."""

    def __init__(self) -> None:
        self.sums: Any = Counter()
        """By name, by a game's number, and by a slice's pair of names."""

    def add(self, answers: Array, truth: Array, games: Array, slices: Slices) -> None:
        """`truth` is numbers, yes or no, or classes. For the last two, `answers` are chances."""
        if truth.dtype.kind == "f":
            truth = truth.astype(np.float64)
            self._add_by_game(games, (answers - truth) ** 2)
            self.sums["numbers"] += np.array([truth.sum(), (truth**2).sum()])
            return
        if truth.dtype == bool:  # a row may have many
            games = games.repeat(math.prod(truth.shape[1:]))
            sureness, happened = answers.ravel(), truth.ravel()
            said, of_truth = sureness > 0.5, np.where(happened, sureness, 1 - sureness)
            is_right, in_top_three = said == happened, len(said)
            self.sums["yes"] += np.array([said.sum(), happened.sum(), (said & happened).sum()])
        else:
            of_truth = np.take_along_axis(answers, truth[:, None].astype(np.int64), 1)
            # Ties go to the first class, as they do for a player.
            earlier = np.arange(answers.shape[1]) < truth[:, None]
            place = ((answers > of_truth) | (answers == of_truth) & earlier).sum(1)
            is_right, in_top_three = place == 0, (place < 3).sum()
            sureness, happened = answers.max(1), is_right
        self._add_by_game(games, is_right)
        self.sums["top3"] += in_top_three
        self.sums["log_loss"] -= np.log(of_truth.clip(_LEAST_PROBABILITY), dtype=np.float64).sum()
        # Calibration is that of a yes, or of the likeliest class.
        bins = np.minimum((sureness * BINS).astype(np.int64), BINS - 1)
        counts = [np.bincount(bins, weights, BINS) for weights in (None, sureness, happened)]
        self.sums["bins"] += np.array(counts, np.float64)  # with no rows they are whole numbers
        for key, inside in slices.items():
            self.sums[key] += np.array([inside.sum(), (inside & is_right).sum()])

    def _add_by_game(self, games: Array, values: Array) -> None:
        numbers, game_of_row = np.unique(games, return_inverse=True)
        counts = np.stack([np.bincount(game_of_row), np.bincount(game_of_row, values)], axis=1)
        self.sums.update(dict(zip(numbers.tolist(), counts, strict=True)))

    def _by_game(self) -> NDArray[np.float64]:
        return np.array([sums for key, sums in self.sums.items() if isinstance(key, int)])

    def report(self) -> dict[str, Any]:
        if not len(by_game := self._by_game()):
            return {"n": 0, "top1": None}
        n, total = by_game.sum(0)
        if "numbers" in self.sums:
            mean, square = self.sums["numbers"] / n
            spread = math.sqrt(max(square - mean**2, 0))
            return {"n": int(n), "rmse": math.sqrt(total / n), "baseline_rmse": spread}
        figures = {
            "n": int(n),
            "games": len(by_game),
            "top1": total / n,
            "ci95": interval_over_games(*by_game.T),
            "top3": self.sums["top3"] / n,
            "log_loss": self.sums["log_loss"] / n,
        }
        if "yes" in self.sums:
            said, taken, both = self.sums["yes"]
            figures |= {"precision": _ratio(both, said), "recall": _ratio(both, taken)}
            figures |= {"rate": taken / n, "baseline": max(taken, n - taken) / n}
        _, predicted, observed = self.sums["bins"]
        figures["calibration_error"] = np.abs(predicted - observed).sum() / n
        figures["calibration"] = [
            {"n": int(count), "predicted": expected / count, "observed": happened / count}
            for count, expected, happened in self.sums["bins"].T
            if count
        ]
        slices: dict[str, Any] = {}
        for name, label in (key for key in self.sums if isinstance(key, tuple)):
            rows, right = self.sums[name, label]
            slices.setdefault(name, {})[label] = {"n": int(rows), "top1": _ratio(right, rows)}
        return figures | {"slices": slices}

    def minus(self, other: "Tally") -> dict[str, Any] | None:
        """Of two tallies of the same rows in the same order. None if they have no rows."""
        if not len(self._by_game()):
            return None
        (rows, own), (_, others) = self._by_game().T, other._by_game().T
        gaps, name = own - others, "rmse" if "numbers" in self.sums else "top1"
        if name == "rmse":  # a difference of squares, over the sum of their roots
            gaps = gaps / (self.report()[name] + other.report()[name] or 1)
        interval = interval_over_games(rows, gaps, -math.inf, math.inf)
        figures = {name: gaps.sum() / rows.sum(), "ci95": interval}
        if name == "top1":
            figures["log_loss"] = (self.sums["log_loss"] - other.sums["log_loss"]) / rows.sum()
        return {"n": int(rows.sum()), "games": len(rows), **figures}


def _ratio(part: float, whole: float) -> float | None:
    return part / whole if whole else None


def interval_over_games(
    rows: Array, right: Array, least: float = 0, most: float = 1
) -> list[float] | None:
    """A 95% interval for the share that is right, with games, not their rows, as the samples.

    This is the normal interval of a ratio estimator; with under some 30 games it is too narrow.
    """
    if (games := len(rows)) < 2:
        return None
    share = right.sum() / rows.sum()
    if share in (least, most):  # no game differs from another, which with few of them is chance
        return wilson_interval(int(share) * games, games)
    error = math.sqrt(((right - share * rows) ** 2).sum() * games / (games - 1)) / rows.sum()
    return [max(share - Z95 * error, least), min(share + Z95 * error, most)]

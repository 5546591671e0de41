"""The dataset card's plots as numbers and words, for its template to draw."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

MOST_GRID_STEPS = 4


@dataclass(frozen=True)
class Bar:
    label: str
    value: float
    """A count if it is an int, else a share."""
    tick: str = ""
    """What the axis says under a column, if anything."""
    series: int = 0
    """Chooses its colour."""


@dataclass(frozen=True)
class Chart:
    title: str
    caption: str
    bars: Sequence[Bar]
    horizontal: bool = False

    @property
    def largest(self) -> float:
        return max((bar.value for bar in self.bars), default=0)

    @property
    def grid(self) -> list[float]:
        """Round values from 0 to the first that no bar exceeds."""
        least = self.largest / MOST_GRID_STEPS
        least = max(least, 1) if self._counts else least
        unit = 10 ** math.floor(math.log10(least))
        step = next(unit * factor for factor in (1, 2, 5, 10) if unit * factor >= least)
        return [step * line for line in range(math.ceil(self.largest / step) + 1)]

    def exact(self, value: float) -> str:
        if self._counts:
            return f"{value:,}"
        return "<0.1%" if 0 < value < 0.0005 else f"{value:.1%}"

    def short(self, value: float) -> str:
        """As an axis writes a round value: 500, 20k, 1.5M or 40%."""
        if not self._counts:
            return f"{value * 100:g}%"
        for limit, letter in ((1e9, "G"), (1e6, "M"), (1e3, "k")):
            if value >= limit:
                return f"{value / limit:g}{letter}"
        return f"{value:g}"

    @property
    def _counts(self) -> bool:
        return isinstance(self.largest, int)

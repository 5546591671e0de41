"""The dataset card: one HTML page that loads nothing else."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping
from datetime import date, timedelta
from importlib.metadata import version
from typing import Any, NamedTuple

import polars as pl
from rich.filesize import decimal

from mj_common.cards import template
from mj_datasets.inspecting import figures
from mj_datasets.inspecting.figures import Counts, count_by, most_common
from mj_datasets.shards.dataset import Dataset
from mj_engine.hand.tiles import KINDS, TILE_NAMES

TURNS = range(1, 19)
"""Later ones take calls to reach, and are too rare to plot."""
LISTED = 10
MOST_COLUMNS, MOST_GRID_STEPS, LETTERS_ON_AN_AXIS = 72, 4, 40
TENHOUI = 11
VALUE_STEP, TOP_VALUE = 2000, 24_000
_DORA = ("dora", "ura", "red_five")


class Chart(NamedTuple):
    title: str
    caption: str
    bars: Mapping[str, float]
    """By label: counts if they are ints, or else shares."""
    horizontal: bool = False

    @property
    def largest(self) -> float:
        return max(self.bars.values(), default=0)

    @property
    def grid(self) -> dict[float, str]:
        """Round values from 0 to the first that no bar exceeds, written as 500, 20k or 40%."""
        least, is_count = self.largest / MOST_GRID_STEPS, isinstance(self.largest, int)
        unit = 10 ** math.floor(math.log10(max(least, 1) if is_count else least))
        step = next(unit * factor for factor in (1, 2, 5, 10) if unit * factor >= least)
        size, sign = (1e6, "M") if step >= 1e6 else (1e3, "k") if step >= 1e3 else (1, "")
        values = (step * line for line in range(math.ceil(self.largest / step) + 1))
        return {v: f"{v / size:g}{sign}" if is_count else f"{v * 100:g}%" for v in values}

    @property
    def ticks(self) -> list[str]:
        """As many of the labels as fit under the columns. Long ones keep clear of the edges."""
        step = math.ceil(len(" ".join(self.bars)) / LETTERS_ON_AN_AXIS)
        return list(self.bars)[step // 4 : len(self.bars) - step // 4 : step]

    def exact(self, value: float) -> str:
        if isinstance(value, int):
            return f"{value:,}"
        return "<0.1%" if 0 < value < 0.0005 else f"{value:.1%}"


def render_card(name: str, dataset: Dataset) -> str:
    counts = figures.tally(dataset, figures.summary_counts, _card_counts)
    summary = figures.summarize(dataset.manifest, counts)
    sections = {
        "Who played, and when": [_dates(counts["days"]), _dans(counts["dans"])],
        "Decisions": _decision_charts(counts),
        "Results": _result_charts(counts),
    }
    return template(__package__, "templates/card.html").render(
        name=name,
        summary=summary,
        filters=figures.filter_arguments(summary["filters"]),
        sections={title: [c for c in charts if c.largest] for title, charts in sections.items()},
        players=most_common(counts["players"])[:LISTED],
        player_count=len(counts["players"]),
        dataset=dataset,
        size=decimal,
        version=version("mjforge"),
    )


def _card_counts(
    games: pl.LazyFrame, rounds: pl.LazyFrame, decisions: pl.LazyFrame
) -> Iterator[tuple[str, pl.LazyFrame]]:
    """What the plots need beyond `summary_counts`."""
    seats = figures.selected_seats(games, "player", "dan")
    yield "players", count_by(seats.filter(pl.col("player") != ""), "player")
    yield "dans", count_by(seats.drop_nulls("dan"), pl.col("dan").clip(lower_bound=0))
    yield "endings", count_by(rounds, "ending")
    wins = rounds.filter(~pl.col("draw"))
    yield "yaku", count_by(wins.select("yaku").explode("yaku"), "yaku")
    yield "values", count_by(wins, pl.col("points").clip(upper_bound=TOP_VALUE) // VALUE_STEP)
    discards = decisions.filter("free_discard")
    yield "tiles", count_by(discards, "tile")
    yield "turns", count_by(discards, "turn")
    yield "tenpai", count_by(discards.filter(shanten=0), "turn")
    yield "can_riichi", count_by(decisions.filter("can_riichi"), "turn")
    yield "riichi", count_by(decisions.filter(choice="riichi"), "turn")


def _dates(days: Counter[date | None]) -> Chart:
    """By day, month or year: the finest that fits."""
    known = sorted(day for day in days if day)
    span = (known[-1] - known[0]).days + 1 if known else 0
    unit = "day" if span <= MOST_COLUMNS else "month" if span <= 30 * MOST_COLUMNS else "year"
    form, periods = {"day": "%Y-%m-%d", "month": "%Y-%m", "year": "%Y"}[unit], Counter[str]()
    for day in (known[0] + timedelta(offset) for offset in range(span)):
        periods[day.strftime(form)] += days[day]
    undated = f" {days[None]:,} games have no date." if days[None] else ""
    return Chart(f"Games by {unit}", f"In Japan's time.{undated}", periods)


def _dans(dans: Counter[int]) -> Chart:
    names = ["kyu", *map(str, range(1, TENHOUI)), "T"]
    bars = {name: dans[dan] for dan, name in enumerate(names)}
    return Chart("Seats by dan", "The seats whose decisions are included. T is Tenhoui.", bars)


def _decision_charts(counts: Counts) -> list[Chart]:
    choices = _shares(counts["choices"], counts["choices"].total())
    tiles = {name: counts["tiles"][name] for name in TILE_NAMES[:KINDS]}
    tenpai, riichi = (
        {str(turn): counts[part][turn] / max(counts[whole][turn], 1) for turn in TURNS}
        for part, whole in (("tenpai", "turns"), ("riichi", "can_riichi"))
    )
    return [
        Chart("What was chosen", "Share of all decisions.", choices, horizontal=True),
        Chart("Discards by tile", "Those chosen freely: man, pin, sou and honours.", tiles),
        Chart("Tenpai by turn", "Share of free discards that could leave a tenpai.", tenpai),
        Chart("Riichi by turn", "How often it was declared where it was legal.", riichi),
    ]


def _result_charts(counts: Counts) -> list[Chart]:
    endings = _shares(counts["endings"], counts["endings"].total())
    yaku = Counter({name: n for name, n in counts["yaku"].items() if name not in _DORA})
    commonest = _shares(yaku, counts["draws"][False])
    names = [*(f"{low // 1000}k" for low in range(0, TOP_VALUE, VALUE_STEP)), "more"]
    values = {name: counts["values"][step] for step, name in enumerate(names)}
    return [
        Chart("How rounds ended", "Share of rounds.", endings, horizontal=True),
        Chart("Commonest yaku", "Share of won rounds.", commonest, horizontal=True),
        Chart("Value of wins", "Points without honba and sticks, rounded down to 2,000.", values),
    ]


def _shares(counts: Counter[Any], whole: int) -> dict[str, float]:
    return {name.replace("_", " "): n / whole for name, n in most_common(counts)[:LISTED]}

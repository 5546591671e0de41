"""The dataset card: one HTML page that loads nothing else."""

from collections import Counter
from collections.abc import Iterator, Mapping
from datetime import date, timedelta
from importlib.metadata import version
from typing import Any

import jinja2
import polars as pl
from rich.filesize import decimal

from mj_common import cli
from mj_datasets.inspecting.charts import Bar, Chart
from mj_datasets.inspecting.figures import (
    Counts,
    count_by,
    filter_arguments,
    most_common,
    selected_seats,
)
from mj_datasets.shards.dataset import Dataset
from mj_engine.hand.tiles import KINDS, RANKS, TILE_NAMES

LAST_TURN = 18
"""Later turns take calls to reach, and are too rare to plot."""
LISTED = 10
MOST_COLUMNS = 72
TENHOUI = 11
VALUE_STEP, TOP_VALUE = 2000, 24_000
_DORA = ("dora", "ura", "red_five")


def card_counts(
    games: pl.LazyFrame, rounds: pl.LazyFrame, decisions: pl.LazyFrame
) -> Iterator[tuple[str, pl.LazyFrame]]:
    """What the plots need beyond `summary_counts`."""
    seats = selected_seats(games, "player", "dan")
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


def render_card(name: str, dataset: Dataset, summary: Mapping[str, Any], counts: Counts) -> str:
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.filters |= {"number": "{:,}".format, "percent": cli.percent, "size": decimal}
    pages.filters["visible"] = cli.safe  # a name's bidi marks would turn its neighbours round
    sections = {
        "Who played, and when": [_dates(counts["days"]), _dans(counts["dans"])],
        "Decisions": _decision_charts(summary, counts),
        "Results": _result_charts(summary, counts),
    }
    return pages.get_template("card.html").render(
        name=name,
        summary=summary,
        filters=filter_arguments(summary["filters"]),
        sections={title: [c for c in charts if c.largest] for title, charts in sections.items()},
        players=most_common(counts["players"])[:LISTED],
        player_count=len(counts["players"]),
        dataset=dataset,
        version=version("mjforge"),
    )


def _dates(days: Counter[date | None]) -> Chart:
    """By day, month or year: the finest that fits."""
    known = sorted(day for day in days if day)
    span = (known[-1] - known[0]).days + 1 if known else 0
    unit = "day" if span <= MOST_COLUMNS else "month" if span <= 30 * MOST_COLUMNS else "year"
    letters, ticks = {"day": (10, 3), "month": (7, 4), "year": (4, 7)}[unit]
    periods: Counter[str] = Counter()
    for day in (known[0] + timedelta(offset) for offset in range(span)):
        periods[day.isoformat()[:letters]] += days[day]
    step = max(-(-len(periods) // ticks), 1)
    ticked = range(step // 2, len(periods) - step // 4, step)
    bars = [Bar(p, n, p if at in ticked else "") for at, (p, n) in enumerate(periods.items())]
    undated = f" {days[None]:,} games have no date." if days[None] else ""
    return Chart(f"Games by {unit}", f"In Japan's time.{undated}", bars)


def _dans(dans: Counter[int]) -> Chart:
    names = {0: ("Below first dan", "kyu"), TENHOUI: ("Tenhoui", "T")}
    bars = []
    for dan in range(TENHOUI + 1):
        label, tick = names.get(dan, (f"Dan {dan}", str(dan)))
        bars.append(Bar(label, dans[dan], tick))
    return Chart("Seats by dan", "The seats whose decisions are included. T is Tenhoui.", bars)


def _decision_charts(summary: Mapping[str, Any], counts: Counts) -> list[Chart]:
    def by_turn(part: str, whole: str) -> list[Bar]:
        return [
            Bar(
                f"Turn {turn}",
                counts[part][turn] / max(counts[whole][turn], 1),
                str(turn) if turn % 2 else "",
            )
            for turn in range(1, LAST_TURN + 1)
        ]

    choices = Counter(summary["choices"])
    tiles = [
        Bar(name, counts["tiles"][name], name if name[0] in "15" else "", kind // RANKS + 1)
        for kind, name in enumerate(TILE_NAMES[:KINDS])
    ]
    return [
        Chart(
            "What was chosen",
            "Share of all decisions.",
            _shares(choices, choices.total()),
            horizontal=True,
        ),
        Chart("Discards by tile", "Those chosen freely: man, pin, sou and honours.", tiles),
        Chart(
            "Tenpai by turn",
            "Share of free discards at which the hand could be tenpai.",
            by_turn("tenpai", "turns"),
        ),
        Chart(
            "Riichi by turn",
            "How often it was declared where it was legal.",
            by_turn("riichi", "can_riichi"),
        ),
    ]


def _result_charts(summary: Mapping[str, Any], counts: Counts) -> list[Chart]:
    yaku = Counter({name: n for name, n in counts["yaku"].items() if name not in _DORA})
    values = []
    for step in range(TOP_VALUE // VALUE_STEP + 1):
        low = step * VALUE_STEP
        label = f"{low:,} to {low + VALUE_STEP - 100:,}" if low < TOP_VALUE else f"{low:,} or more"
        tick = {0: "0", TOP_VALUE: f"{low // 1000}k+"}.get(low, f"{low // 1000}k")
        values.append(Bar(label, counts["values"][step], "" if step % 2 else tick))
    return [
        Chart(
            "How rounds ended",
            "Share of rounds.",
            _shares(counts["endings"], summary["rounds"]),
            horizontal=True,
        ),
        Chart(
            "Commonest yaku",
            "Share of won rounds.",
            _shares(yaku, counts["draws"][False])[:LISTED],
            horizontal=True,
        ),
        Chart("Value of wins", "Points without honba and sticks, in steps of 2,000.", values),
    ]


def _shares(counts: Counter[str], whole: int) -> list[Bar]:
    return [Bar(name.replace("_", " "), n / whole) for name, n in most_common(counts) if n]

"""A dataset in figures. Counts are summed shard by shard, so memory does not grow with it."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from typing import Any

import polars as pl

from mj_common import cli
from mj_datasets.indexing.tables import scan_table
from mj_datasets.shards.dataset import Dataset
from mj_datasets.shards.manifest import SPLITS, TABLES, Manifest
from mj_datasets.shards.row_kinds import CHOICE_GROUPS
from mj_engine.rules.decisions import Choice

Counts = dict[str, Counter[Any]]
Query = Callable[[pl.LazyFrame, pl.LazyFrame, pl.LazyFrame], Iterator[tuple[str, pl.LazyFrame]]]
"""From a shard's games, rounds and decisions to named frames of a key and its count."""

RATES = {
    "win": pl.col("won"),
    "deal_in": pl.col("dealt_in"),
    "call": pl.col("calls") > 0,
    "riichi": pl.col("riichi"),
}


def tally(dataset: Dataset, *queries: Query) -> Counts:
    counts: Counts = defaultdict(Counter)
    with cli.Progress("Counting", len(dataset.manifest.shards), "shards") as progress:
        for shard in progress.track(dataset.manifest.shards):
            tables = [scan_table(dataset, shard, each) for each in ("games", "rounds", "decisions")]
            frames = {name: frame for query in queries for name, frame in query(*tables)}
            for name, frame in zip(frames, pl.collect_all(frames.values()), strict=True):
                counts[name].update(dict(frame.iter_rows()))
    return counts


def count_by(frame: pl.LazyFrame, key: str | pl.Expr) -> pl.LazyFrame:
    return frame.group_by(key=key).len()


def selected_seats(games: pl.LazyFrame, *columns: str) -> pl.LazyFrame:
    """A row for each seat of each game whose decisions the dataset holds."""
    lists = ["seat", "selected", *columns]
    return games.select("game_id", *lists).explode(lists).filter("selected")


def summary_counts(
    games: pl.LazyFrame, rounds: pl.LazyFrame, decisions: pl.LazyFrame
) -> Iterator[tuple[str, pl.LazyFrame]]:
    yield "days", count_by(games, pl.col("date").dt.date())
    for column in "room", "hanchan", "ruleset":
        yield column, count_by(games, column)
    changes = games.filter(pl.col("rule_changes").list.len() > 0).explode("rule_changes")
    yield "rule_changes", count_by(changes, "rule_changes")
    yield "draws", count_by(rounds, "draw")
    lists = ["seat", "won", "dealt_in", "calls", "riichi"]
    seats = rounds.select("game_id", *lists).explode(lists)
    seats = seats.join(selected_seats(games), on=["game_id", "seat"], how="semi")
    yield "seats", seats.select(rounds=pl.len(), **{k: v.sum() for k, v in RATES.items()}).unpivot()
    yield "choices", count_by(decisions, "choice")
    yield "legal", decisions.select(f"can_{group}" for group in CHOICE_GROUPS).sum().unpivot()


def summarize(manifest: Manifest, counts: Counts) -> dict[str, Any]:
    """The JSON of `mj-inspect summary`, from `summary_counts`."""
    days = sorted(filter(None, counts["days"]))
    choices, seats = counts["choices"], counts["seats"]
    rounds = counts["draws"].total()
    labels = {}
    for group, members in CHOICE_GROUPS.items():
        legal = counts["legal"][f"can_{group}"]
        taken = sum(choices[choice.name.lower()] for choice in members)
        labels[group] = {"legal": legal, "taken": taken, "rate": share(taken, legal)}
    return {
        **_sizes(manifest, "all"),
        "index_bytes": manifest.size(TABLES),
        "rounds": rounds,
        "free_discards": sum(shard.rows["discard"] for shard in manifest.shards),
        "first_day": days[0].isoformat() if days else None,
        "last_day": days[-1].isoformat() if days else None,
        "rooms": {room or "unknown": n for room, n in most_common(counts["room"])},
        "lengths": {"hanchan": counts["hanchan"][True], "east": counts["hanchan"][False]},
        "players": manifest.players,
        "lean": manifest.lean,
        "rulesets": dict(most_common(counts["ruleset"])),
        "rule_changes": dict(most_common(counts["rule_changes"])),
        "splits": {split: _sizes(manifest, split) for split in SPLITS},
        "choices": {choice.name.lower(): choices[choice.name.lower()] for choice in Choice},
        "labels": labels,
        "rates": {name: share(seats[name], seats["rounds"]) for name in RATES}
        | {"draw": share(counts["draws"][True], rounds)},
        "filters": manifest.filters,
        "skipped": manifest.skipped,
        "failed": sum(manifest.failed.values()),
        "failed_by_reason": manifest.failed,
    }


def _sizes(manifest: Manifest, split: str) -> dict[str, int]:
    shards = manifest.of_split(split)
    return {
        "games": manifest.games(split),
        "decisions": manifest.decisions(split),
        "shards": len(shards),
        "bytes": sum(file.size for shard in shards for file in shard.files.values()),
    }


def most_common(counts: Counter[Any]) -> list[tuple[Any, int]]:
    """With ties in a fixed order, which polars' groups do not have."""
    return sorted(counts.items(), key=lambda item: (-item[1], str(item[0])))


def share(part: int, whole: int) -> float | None:
    return part / whole if whole else None


def filter_arguments(filters: dict[str, Any]) -> list[str]:
    """A manifest's filters as mj-build-shards takes them. The `=` keeps "-name-" a value."""
    return [
        f"{cli.flag(name)}={each}"
        for name, value in filters.items()
        for each in (value if isinstance(value, list) else [value])
    ]

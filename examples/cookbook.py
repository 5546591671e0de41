"""Twelve questions that players argue about, answered from a dataset's index with polars alone.

python examples/cookbook.py data/shards cookbook.png

Players choose their moves, so these show what goes together, and not what causes what.
"""

import sys
from pathlib import Path

import polars as pl
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter
from polars import col

SEAT = ["game_id", "round", "seat"]
RANK, IS_HONOUR = col("tile").str.head(1).cast(int), col("tile").str.ends_with("z")
SORT_OF_TILE = (
    pl.when(IS_HONOUR)
    .then(pl.lit("honour"))
    .otherwise(pl.format("{} or {}", 5 - (RANK - 5).abs(), 5 + (RANK - 5).abs()))
    .replace("5 or 5", "5")
)


class Cookbook:
    """Each answer has a row for each bar of its plot: its name, its value, and how many cases."""

    def __init__(self, shards: Path) -> None:
        self.games, rounds, self.decisions, self.wins, self.discards = (
            pl.scan_parquet(shards / "index" / table / "*.parquet")
            for table in ("games", "rounds", "decisions", "wins", "discards")
        )
        by_seat = ["seat", "won", "change", "dealt_in"]
        self.seats = rounds.select("game_id", "round", "dealer", *by_seat).explode(by_seat)
        # A row for each discard and each opponent in riichi.
        threats = ["against", "genbutsu", "suji", "hit"]
        self.risks = self.discards.filter(col("against").list.len() > 0).explode(threats)
        self.riichis = (
            self.discards.filter("declares_riichi").drop("dealt_in").join(self.seats, SEAT)
        )

    def suji(self) -> pl.LazyFrame:
        """How often does a suji tile deal in to a riichi?"""
        tiles = self.risks.filter(~col("genbutsu"), ~IS_HONOUR)
        name = SORT_OF_TILE + pl.when("suji").then(pl.lit(", suji")).otherwise(pl.lit(""))
        return mean_by(tiles, name, col("hit"))

    def wall(self) -> pl.LazyFrame:
        """Is a tile behind a wall as safe as suji?"""
        tiles = self.risks.filter(~col("genbutsu"), ~IS_HONOUR)
        return mean_by(tiles, pl.format("wall {}, suji {}", "walled", "suji"), col("hit"))

    def honours(self) -> pl.LazyFrame:
        """How often does an honour deal in, by the other copies in sight?"""
        return mean_by(self.risks.filter(~col("genbutsu"), IS_HONOUR), "copies_seen", col("hit"))

    def waits(self) -> pl.LazyFrame:
        """Which wait wins most often after riichi?"""
        return mean_by(self.riichis, "wait_shape", col("won"))

    def timing(self) -> pl.LazyFrame:
        """How often does a riichi win, by its turn (≤3 to 15+)?"""
        return mean_by(self.riichis, col("turn").clip(3, 15), col("won"))

    def chasing(self) -> pl.LazyFrame:
        """What does a riichi earn, by the riichis before it?"""
        return mean_by(self.riichis, col("against").list.len(), col("change"))

    def dama(self) -> pl.LazyFrame:
        """How often is a closed hand with a yaku kept quiet, by its han (1 to 6+)?"""
        firsts = self.decisions.filter("can_riichi").group_by(SEAT).agg(col("event").min())
        ready = firsts.join(self.discards.filter(col("least_points") > 0), [*SEAT, "event"])
        han = col("han") - col("declares_riichi")  # as it would be without the riichi
        return mean_by(ready.filter(han > 0), han.clip(1, 6), ~col("declares_riichi"))

    def pushing(self) -> pl.LazyFrame:
        """How often is a non-genbutsu played against a riichi, by shanten (0 to 4+)?"""
        free = self.decisions.filter("free_discard").select(*SEAT, "event", before="shanten")
        return mean_by(
            self.risks.join(free, [*SEAT, "event"]), col("before").clip(0, 4), ~col("genbutsu")
        )

    def leading(self) -> pl.LazyFrame:
        """How often is a dealer's riichi pushed against in the last round, by place?"""
        threatened = self.decisions.filter("free_discard", "dealer_in_riichi", rounds_left=0)
        return mean_by(threatened, "place", col("pushes"))

    def passing(self) -> pl.LazyFrame:
        """How often is a pon passed, by the dora in hand (0 to 3+)?"""
        chances = self.decisions.filter("can_pon", ~col("can_win"))
        return mean_by(chances, col("held_dora").clip(0, 3), col("passed").is_not_null())

    def calling(self) -> pl.LazyFrame:
        """What is a win worth, by the number of calls?"""
        return mean_by(self.wins, "calls", col("points"))

    def ura(self) -> pl.LazyFrame:
        """How many ura dora does a win in riichi get (0 to 3+)?"""
        counts = self.wins.filter("in_riichi").group_by(name=col("ura").clip(0, 3)).len("cases")
        return counts.select("name", value=col("cases") / col("cases").sum(), cases="cases")


QUESTIONS = [way for name, way in vars(Cookbook).items() if not name.startswith("_")]


def mean_by(rows: pl.LazyFrame, name: str | pl.Expr, value: pl.Expr) -> pl.LazyFrame:
    return rows.group_by(name=name).agg(value=value.mean(), cases=pl.len())


def main(
    shards: Path = Path("data/shards"), picture: Path = Path("cookbook.png")
) -> dict[str, pl.DataFrame]:
    book, figure = Cookbook(shards), Figure(figsize=(15, 20), layout="constrained")
    answers = {}
    for axes, question in zip(figure.subplots(6, 2).flat, QUESTIONS, strict=True):
        answer = answers[question.__name__] = question(book).sort("name").collect()
        with pl.Config(tbl_rows=-1):
            print(question.__doc__, answer, sep="\n")
        bars = axes.barh(answer["name"].cast(str), answer["value"])
        axes.bar_label(bars, [f" of {cases:,}" for cases in answer["cases"]], color="grey")
        axes.set_title(question.__doc__, loc="left")
        axes.invert_yaxis()
        axes.margins(x=0.15)
        if (answer["value"].abs() <= 1).all():
            axes.xaxis.set_major_formatter(PercentFormatter(1))
    figure.savefig(picture, dpi=80)
    return answers


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))

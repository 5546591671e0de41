"""What matches show, as JSON and as tables for people."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl
from rich.cells import cell_len

from mj_agent.arena.experiments import short_names
from mj_agent.arena.interval import even_rank, mean_interval
from mj_agent.arena.match import Match, ranks_by_seed
from mj_agent.arena.records import MIXED
from mj_agent.players.phoenix import PHOENIX_RATES
from mj_common import cli

_RATES = {"win": "won", "deal_in": "dealt_in", "call": "called", "riichi": "riichi"}
_OTHERS = {4: "three", 3: "two"}
_LONGEST_LABEL = 16  # that leaves the figures their room in 80 columns

Summary = Mapping[str, Any]


def summarise(match: Match, challenger: str, opponent: str) -> dict[str, Any]:
    """The challenger's figures at the top, and the opponents' and each variant's within."""
    own, others = _side(match, challenger, True), _side(match, opponent, False)
    even = even_rank(players := match.players)
    if match.until_sure:  # what the challenger gains, the others share as a loss
        own["ci95"] = list(match.ci95)
        others["ci95"] = [even + (even - end) / (players - 1) for end in reversed(match.ci95)]
    verdict = _verdict(own["ci95"], even)
    facts = {"games": match.games, "until_sure": match.until_sure, "verdict": verdict}
    return {**facts, **own, "opponent": others, "phoenix": PHOENIX_RATES[players]}


def compare_players(names: Sequence[str], matches: Mapping[tuple[int, int], Match]) -> list[Any]:
    """A row for each challenger. `matches` are by the places of the two players in `names`.

    They met the same opponents on the same walls, which pairs them.
    """
    ranks = {pair: ranks_by_seed(match) for pair, match in matches.items()}
    players = next(iter(matches.values())).players
    even, rows = even_rank(players), []
    for place in dict.fromkeys(challenger for challenger, _ in ranks):
        met = [opponent for challenger, opponent in ranks if challenger == place]
        own = np.mean([ranks[place, other] for other in met], axis=0)
        row = {"mean_rank": own.mean(), "ci95": np.clip(mean_interval(own, players), 1, players)}
        if place:
            shared = [other for other in met if (0, other) in ranks]
            gaps = np.mean([ranks[place, other] - ranks[0, other] for other in shared], axis=0)
            most = players - 1
            ends = np.subtract(mean_interval(even + gaps, players), even).clip(-most, most)
            row["minus_first"] = {"mean_rank": gaps.mean(), "ci95": ends, "verdict": _verdict(ends)}
        rows.append({"player": names[place], **row})
    return rows


def _verdict(interval: Any, even: float = 0) -> str:
    low, high = interval
    return "stronger" if high < even else "weaker" if low > even else "not shown"


def _side(match: Match, name: str, is_challenger: bool) -> dict[str, Any]:
    seats, rounds = (rows.filter(challenger=is_challenger) for rows in (match.seats, match.rounds))
    # If variants took turns in a game, none of them has its rank to itself.
    ranked = seats.clear() if (seats["variant"] == MIXED).any() else seats
    variants = {
        each: _figures(ranked.filter(variant=each), rounds.filter(variant=each), match.players)
        for each in rounds["variant"].drop_nulls().unique().sort()
    }
    return {"player": name, **_figures(seats, rounds, match.players), "variants": variants}


def _figures(seats: pl.DataFrame, rounds: pl.DataFrame, players: int) -> dict[str, Any]:
    rates = {name: rounds[column].mean() for name, column in _RATES.items()}
    play = {"rounds": len(rounds), "round_change": rounds["change"].mean(), "rates": rates}
    if seats.is_empty():
        return play
    # A variant has not as many seats in every seed, so each seed counts by its sum of deviations.
    ranks = seats["rank"].to_numpy()
    by_seed = seats.group_by("seed").agg((pl.col("rank") - ranks.mean()).sum()).sort("seed")
    deviations = by_seed["rank"].to_numpy() * len(by_seed) / len(seats)
    return {
        "seats": len(seats),
        "mean_rank": ranks.mean(),
        "ci95": np.clip(mean_interval(ranks.mean() + deviations, players), 1, players),
        "placements": [(ranks == 1 + place).mean() for place in range(players)],
        "points": seats["points"].mean(),
        "score": seats["score"].mean(),
        **play,
    }


def print_match(summary: Summary) -> None:
    sides, players = (summary, summary["opponent"]), len(summary["placements"])
    challenger, opponent = (cli.safe(side["player"]) for side in sides)
    cli.say(f"{challenger} against {_OTHERS[players]} of {opponent}, {summary['games']:,} games:\n")
    places = ("1st", "2nd", "3rd", "4th")[:players]
    results = cli.table("", "mean rank", "95% interval", *places, "points")
    play = cli.table("in a round", "win", "deal-in", "call", "riichi", "points")
    notes: list[str] = []
    for side in sides:
        rows = [(_label(side["player"], notes), side)]
        rows += [(_label(name, notes, "  "), each) for name, each in side["variants"].items()]
        for label, figures in rows:
            rates = map(cli.percent, figures["rates"].values())
            play.add_row(label, *rates, f"{figures['round_change']:+,.0f}")
            if "mean_rank" in figures:
                rank = f"{figures['mean_rank']:.3f}", "{:.3f} - {:.3f}".format(*figures["ci95"])
                shares = map(cli.percent, figures["placements"])
                results.add_row(label, *rank, *shares, f"{figures['points']:+.1f}")
    play.add_row("Phoenix humans", *map(cli.percent, PHOENIX_RATES[players].values()), "")
    cli.show(results, play)
    _print_notes(notes)
    if summary["until_sure"]:
        is_shown = summary["verdict"] != "not shown"
        finding = f"is {summary['verdict']} than" if is_shown else "is not shown to differ from"
        cli.say(f"{challenger} {finding} {opponent}.\n")


def print_round_robin(names: Sequence[str], matches: Mapping[tuple[int, int], Summary]) -> None:
    others = _OTHERS[len(matches[0, 1]["placements"])]
    cli.say(
        f"Mean rank of the row's player against {others} of the column's, with the 95% margin:\n"
    )
    table = cli.table("", *(str(1 + number) for number in range(len(names))), "all")
    notes: list[str] = []
    for row, name in enumerate(names):
        own = [matches.get((row, column)) for column in range(len(names))]
        cells = [f"{m['mean_rank']:.2f} ± {_margin(m):.2f}" if m else "" for m in own]
        mean = sum(m["mean_rank"] for m in own if m) / (len(names) - 1)
        table.add_row(f"{1 + row} {_label(name, notes)}", *cells, f"{mean:.2f}")
    cli.show(table)
    _print_notes(notes)


def print_comparison(rows: Sequence[Summary]) -> None:
    table = cli.table("", "mean rank", "95% interval", "minus first", "95% interval", "")
    for column in table.columns[1:]:
        column.no_wrap = True
    for label, row in zip(short_names([row["player"] for row in rows]), rows, strict=True):
        cells = [f"{row['mean_rank']:.3f}", "{:.3f}-{:.3f}".format(*row["ci95"])]
        if gap := row.get("minus_first"):
            interval = "{:+.3f} to {:+.3f}".format(*gap["ci95"])
            cells += [f"{gap['mean_rank']:+.3f}", interval, gap["verdict"]]
        table.add_row(label, *cells)
    cli.show(table)


def _label(name: str, notes: list[str], indent: str = "") -> str:
    """A long name is added to `notes`, and shown as its end and its number there."""
    name = cli.safe(name)
    if cell_len(indent + name) <= _LONGEST_LABEL:
        return indent + name
    if name not in notes:
        notes.append(name)
    mark = f" ({1 + notes.index(name)})"
    while cell_len(label := f"{indent}…{name}{mark}") > _LONGEST_LABEL:
        name = name[1:]
    return label


def _print_notes(notes: list[str]) -> None:
    if notes:
        cli.say("".join(f"({number}) {name}\n" for number, name in enumerate(notes, 1)))


def _margin(summary: Summary) -> float:
    return max(abs(end - summary["mean_rank"]) for end in summary["ci95"])

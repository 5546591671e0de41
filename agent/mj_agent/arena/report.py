"""What a match shows, as JSON and as tables for people."""

from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl
from rich.cells import cell_len

from mj_agent.arena.interval import even_rank, mean_interval
from mj_agent.arena.match import Match
from mj_agent.arena.records import MIXED
from mj_agent.players.phoenix import PHOENIX_RATES
from mj_common import cli

_RATES = {"win": "won", "deal_in": "dealt_in", "call": "called", "riichi": "riichi"}
_OTHERS = {4: "three", 3: "two"}
_LONGEST_LABEL = 16  # that leaves the figures their room in 80 columns

Summary = Mapping[str, Any]


def summarise(match: Match, challenger: str, opponent: str) -> dict[str, Any]:
    """The challenger's figures at the top, and the opponents' and each variant's within."""
    sides, players = {}, match.players
    for is_challenger, name in (True, challenger), (False, opponent):
        seats, rounds = (
            rows.filter(challenger=is_challenger) for rows in (match.seats, match.rounds)
        )
        variants = {
            variant: _figures(
                seats.filter(variant=variant), rounds.filter(variant=variant), players
            )
            for variant in rounds["variant"].drop_nulls().unique().sort()
        }
        if (seats["variant"] == MIXED).any():  # then no variant has a whole game's rank to itself
            variants = {variant: _play(rounds.filter(variant=variant)) for variant in variants}
        sides[is_challenger] = {
            "player": name,
            **_figures(seats, rounds, players),
            "variants": variants,
        }
    low, high = sides[True]["ci95"]
    even = even_rank(players)
    if match.until_sure:  # what the challenger gains, the others share as a loss
        low, high = sides[True]["ci95"] = list(match.ci95)
        sides[False]["ci95"] = [even + (even - end) / (players - 1) for end in (high, low)]
    verdict = "stronger" if high < even else "weaker" if low > even else "not shown"
    facts = {"games": match.games, "until_sure": match.until_sure, "verdict": verdict}
    return {
        **facts,
        **sides[True],
        "opponent": sides[False],
        "phoenix": PHOENIX_RATES[players],
    }


def _figures(seats: pl.DataFrame, rounds: pl.DataFrame, players: int) -> dict[str, Any]:
    if seats.is_empty():
        return _play(rounds)
    # A variant has not as many seats in every seed, so each seed counts by its sum of deviations.
    ranks = seats["rank"].to_numpy()
    by_seed = seats.group_by("seed").agg((pl.col("rank") - ranks.mean()).sum()).sort("seed")
    deviations = by_seed["rank"].to_numpy() * len(by_seed) / len(seats)
    low, high = mean_interval(ranks.mean() + deviations, players)
    return {
        "seats": len(seats),
        "mean_rank": ranks.mean(),
        "ci95": [max(low, 1), min(high, players)],
        "placements": [(ranks == 1 + place).mean() for place in range(players)],
        "points": seats["points"].mean(),
        "score": seats["score"].mean(),
        **_play(rounds),
    }


def _play(rounds: pl.DataFrame) -> dict[str, Any]:
    rates = {name: rounds[column].mean() for name, column in _RATES.items()}
    return {"rounds": len(rounds), "round_change": rounds["change"].mean(), "rates": rates}


def print_match(summary: Summary) -> None:
    challenger, opponent = (cli.safe(side["player"]) for side in (summary, summary["opponent"]))
    players = len(summary["placements"])
    cli.say(f"{challenger} against {_OTHERS[players]} of {opponent}, {summary['games']:,} games:\n")
    places = ("1st", "2nd", "3rd", "4th")[:players]
    results = cli.table("", "mean rank", "95% interval", *places, "points")
    play = cli.table("in a round", "win", "deal-in", "call", "riichi", "points")
    notes: list[str] = []
    for side in summary, summary["opponent"]:
        rows = [(_label(side["player"], notes), side)]
        rows += [(_label(name, notes, "  "), each) for name, each in side["variants"].items()]
        for label, figures in rows:
            rates = map(cli.percent, figures["rates"].values())
            play.add_row(label, *rates, f"{figures['round_change']:+,.0f}")
            if "mean_rank" in figures:
                results.add_row(
                    label,
                    f"{figures['mean_rank']:.3f}",
                    "{:.3f} - {:.3f}".format(*figures["ci95"]),
                    *map(cli.percent, figures["placements"]),
                    f"{figures['points']:+.1f}",
                )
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

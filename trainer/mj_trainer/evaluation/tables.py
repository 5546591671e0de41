"""A report of scores as tables for people."""

import math
from collections.abc import Mapping
from typing import Any

from rich.table import Table

from mj_common import cli
from mj_common.cli import percent

Report = Mapping[str, Mapping[str, Any]]


def print_scores(report: Report, *, details: bool) -> None:
    scored = {name: scores for name, scores in report.items() if scores.get("top1") is not None}
    cli.show(_accuracy(scored), *([_yes_no(scored), _slices(scored)] if details else []))
    if details and (value := report.get("value")):
        cli.say(
            f"The value head misses a round's outcome by {value['rmse']:,.0f} points (RMS); "
            f"the best constant, by {value['baseline_rmse']:,.0f}."
        )


def print_difference(first: Report, second: Report, difference: Report) -> None:
    table = cli.table("head", "n", "A", "B", "A - B", "95% interval", "better")
    for name, gap in difference.items():
        key, form = ("rmse", ",.0f") if "rmse" in gap else ("top1", ".2%")
        low, high = gap["ci95"] or (-math.inf, math.inf)
        higher, lower = ("B", "A") if key == "rmse" else ("A", "B")
        table.add_row(
            name if key == "top1" else f"{name} RMS",
            f"{gap['n']:,}",
            *(f"{report[name][key]:{form}}" for report in (first, second)),
            f"{gap[key]:+{form}}",
            f"{low:+{form}} to {high:+{form}}" if gap["ci95"] else "-",
            higher if low > 0 else lower if high < 0 else "not shown",
        )
    cli.show(table)


def print_problems(scores: Mapping[str, Any], rejected: int) -> None:
    misses = cli.table("line", "hand", "dora", "answer", "its chance", "model", "its chance")
    for miss in scores["misses"]:
        misses.add_row(
            str(miss["line"]),
            miss["hand"],
            " ".join(miss["dora"]),
            " ".join(miss["answer"]),
            percent(miss["answer_probability"]),
            miss["model"],
            percent(miss["model_probability"]),
        )
    cli.show(misses)
    low, high = map(percent, scores["ci95"])
    cli.say(
        f"The model agrees with {percent(scores['top1'])} of {scores['n']:,} problems "
        f"(95% interval {low} - {high}); {percent(scores['top3'])} are in its top three."
    )
    if rejected:
        cli.say(f"Rows that could not be read, and are not counted: {rejected:,}.")


def _accuracy(report: Report) -> Table:
    table = cli.table("head", "n", "top-1", "95% interval", "top-3", "log loss", "calibr. error")
    for name, scores in report.items():
        table.add_row(
            name,
            f"{scores['n']:,}",
            percent(scores["top1"]),
            " - ".join(map(percent, scores["ci95"] or [None])),
            percent(None if "baseline" in scores else scores["top3"]),
            f"{scores['log_loss']:.3f}",
            percent(scores["calibration_error"]),
        )
    return table


def _yes_no(report: Report) -> Table:
    table = cli.table("yes or no", "said yes", "majority baseline", "precision", "recall")
    for name, scores in report.items():
        if "baseline" in scores:
            keys = ("rate", "baseline", "precision", "recall")
            table.add_row(name, *(percent(scores[key]) for key in keys))
    return table


def _slices(report: Report) -> Table:
    sliced = {name: scores["slices"] for name, scores in report.items() if scores["slices"]}
    table = cli.table("top-1 by", *sliced)
    for slice_name, parts in next(iter(sliced.values()), {}).items():
        for label in parts:
            cells = [percent(slices[slice_name][label]["top1"]) for slices in sliced.values()]
            table.add_row(f"{slice_name.replace('_', ' ')} {label}", *cells)
    return table

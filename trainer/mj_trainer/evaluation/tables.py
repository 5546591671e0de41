"""A report of scores as tables for people."""

from collections.abc import Mapping
from typing import Any

from rich import box
from rich.table import Table

from mj_datasets import cli

Report = Mapping[str, Mapping[str, Any]]


def percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.1%}"


def print_scores(report: Report, *, details: bool) -> None:
    scored = {name: scores for name, scores in report.items() if scores.get("top1") is not None}
    tables = [_accuracy(scored)]
    if details:
        tables += [_yes_no(scored), _slices(scored)]
    for table in tables:
        if table.row_count:
            cli.console().print(table)
            cli.say()
    if details and (value := report.get("value")):
        cli.say(
            f"The value head misses a round's outcome by {value['rmse']:,.0f} points (RMS); "
            f"the best constant, by {value['baseline_rmse']:,.0f}."
        )


def _table(first: str, *others: str) -> Table:
    table = Table(
        first, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True
    )
    for heading in others:
        table.add_column(heading, justify="right")
    return table


def _accuracy(report: Report) -> Table:
    table = _table("head", "n", "top-1", "95% interval", "top-3", "log loss", "calibr. error")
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
    table = _table("yes or no", "said yes", "majority baseline", "precision", "recall")
    for name, scores in report.items():
        if "baseline" in scores:
            keys = ("rate", "baseline", "precision", "recall")
            table.add_row(name, *(percent(scores[key]) for key in keys))
    return table


def _slices(report: Report) -> Table:
    sliced = {name: scores["slices"] for name, scores in report.items() if scores["slices"]}
    table = _table("top-1 by", *sliced)
    for slice_name, parts in next(iter(sliced.values()), {}).items():
        for label in parts:
            cells = [percent(slices[slice_name][label]["top1"]) for slices in sliced.values()]
            table.add_row(f"{slice_name.replace('_', ' ')} {label}", *cells)
    return table

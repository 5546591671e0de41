"""A report of scores as tables for people."""

from collections.abc import Mapping, Sequence
from typing import Any

from rich.table import Table

from mj_agent.arena.experiments import short_names
from mj_common import cli
from mj_common.cli import percent

Report = Mapping[str, Mapping[str, Any]]

_MAIN_HEADS = ("discard", "riichi", "chi", "pon", "kan")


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
        label, verdicts = (f"{name} RMS", "BA") if key == "rmse" else (name, "AB")
        scores = (f"{report[name][key]:{form}}" for report in (first, second))
        table.add_row(label, f"{gap['n']:,}", *scores, *_gap(gap, key, form, *verdicts))
    cli.show(table)


def print_comparison(models: Sequence[Mapping[str, Any]]) -> None:
    """Each has its name, its report and, but for the first, its difference from the first."""
    table = cli.table("", "top-1", "log loss", "minus first", "95% interval", "")
    for column in table.columns[1:]:
        column.no_wrap = True
    labels = short_names([model["model"] for model in models])
    gaps = {head: gap for model in models[1:] for head, gap in model["minus_first"].items()}
    scored = [head for head, gap in gaps.items() if "top1" in gap]
    for head in [head for head in _MAIN_HEADS if head in scored] or scored:
        table.add_row(f"{head} ({gaps[head]['n']:,})")
        for label, model in zip(labels, models, strict=True):
            if head not in model:
                continue
            cells = [f"{model[head]['top1']:.2%}", f"{model[head]['log_loss']:.3f}"]
            if gap := model.get("minus_first", {}).get(head):
                cells += _gap(gap, "top1", ".2%", "better", "worse")
            table.add_row(f"  {label}", *cells)
    cli.show(table)


def _gap(gap: Mapping[str, Any], key: str, form: str, above: str, below: str) -> list[str]:
    """A difference, its interval, and the word for the side of 0 that this lies on."""
    low, high = gap["ci95"] or (0, 0)
    interval = f"{low:+{form}} to {high:+{form}}" if gap["ci95"] else "-"
    verdict = above if low > 0 else below if high < 0 else "not shown"
    return [f"{gap[key]:+{form}}", interval, verdict]


def print_problems(scores: Mapping[str, Any], rejected: int) -> None:
    misses = cli.table("line", "hand", "dora", "answer", "its chance", "model", "its chance")
    for miss in scores["misses"]:
        asked = str(miss["line"]), miss["hand"], " ".join(miss["dora"]), " ".join(miss["answer"])
        of_answer, of_model = (percent(miss[f"{who}_probability"]) for who in ("answer", "model"))
        misses.add_row(*asked, of_answer, miss["model"], of_model)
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
    table = cli.table("yes or no", "truly yes", "majority baseline", "precision", "recall")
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

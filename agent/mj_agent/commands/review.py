"""mj-review game.mjlog --seat 2"""

import os
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import tyro

from mj_agent.coach.wording import move_in_words
from mj_agent.commands.searching import SearchOptions
from mj_agent.search.worth import with_value_joined
from mj_common import cli
from mj_common.errors import MjError, UsageError
from mj_common.files import expanded, write_page
from mj_common.language import msg, sentences, translated
from mj_crawler.etiquette import TENHOU

if TYPE_CHECKING:
    from mj_agent.review.folder import ReviewFolder
    from mj_agent.review.reviewer import Reviewer
    from mj_agent.review.source import Subject

_MISTAKES_SAID = 3


@tyro.conf.configure(tyro.conf.DisallowNone)
@dataclass
class ReviewOptions(SearchOptions):
    """Write an HTML page for each game, with what each of one seat's moves cost and why.

    Several games also get an index, with the largest leaks and problems to practise.
    """

    logs: tyro.conf.Positional[Annotated[tuple[str, ...], tyro.conf.arg(metavar="LOG [LOG ...]")]]
    """Files or folders with anything that mj-import reads, or logs' ids or viewer URLs."""
    seat: Annotated[str | None, tyro.conf.arg(metavar="SEAT")] = None
    """0 to 3, where 0 deals first, or a player's name. By default the log's own viewer."""
    out: Annotated[str | None, tyro.conf.arg(metavar="PATH")] = None
    """The page, or a folder for the pages. By default review-GAME-SEAT.html, here."""
    model: Annotated[str | None, tyro.conf.arg(metavar="MODEL")] = None
    """The checkpoint or run folder whose policy is shown. By default `starter` or `starter3`."""
    rules: Annotated[str | None, tyro.conf.arg(metavar="PRESET|FILE")] = None
    """Of the logs that do not state theirs. By default the play shows them."""
    symmetries: Literal[1, 6, 12] = 1
    """Average over this many symmetries."""
    base_url: Annotated[str, tyro.conf.arg(metavar="URL")] = TENHOU
    """Where a log that is not in the store is downloaded from."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.logs:
            raise UsageError(
                msg("Name a saved game, a folder of them, or a log's id or viewer URL.")
            )


def command(options: ReviewOptions) -> cli.Result:
    from mj_agent.review.source import Subject, find_games
    from mj_etl.formats import load_rules

    rules = load_rules(options.rules) if options.rules else None
    logs, failures = find_games(options.logs, options.folder, options.base_url)
    if not logs and len(failures) == 1:
        raise MjError(failures[0])
    for failure in failures:
        cli.warn(cli.safe(translated(failure)))
    out = expanded(options.out or Path())
    is_page = out.is_file() or out.suffix.lower() in (".html", ".htm")
    if options.out and options.out.endswith(("/", os.sep)) and not is_page:
        out.mkdir(parents=True, exist_ok=True)
    is_one_file = not (failures or expanded(options.logs[0]).is_dir())
    wants_one_page = len(options.logs) == 1 and (is_page or not options.out)
    if len(logs) == 1 and (is_one_file or wants_one_page):
        subject = Subject(logs[0], options.seat, rules)
        return _review_one(subject, failures, _reviewer(options), out if options.out else None)
    if is_page:
        raise UsageError(
            msg("There are several games, so --out must be a folder, not {path}.", path=out)
        )
    reviewer = _reviewer(options)
    from mj_agent.review.folder import ReviewFolder

    folder, counts = ReviewFolder(out), {"found": len(logs) + len(failures), "read": 0, "new": 0}
    seatless = 0
    with cli.Progress(msg("Reviewing"), len(logs)) as progress:
        for log in logs:
            try:
                *_, is_new = folder.review(Subject(log, options.seat, rules), reviewer)
                counts["read"] += 1
                counts["new"] += is_new
            except MjError as error:  # a game that cannot be reviewed stops no other
                failures.append(error.args[0])
                seatless += isinstance(error, UsageError)
                if seatless == 1 or not isinstance(error, UsageError):
                    cli.warn(cli.safe(translated(error)))
            progress.advance()
    if seatless > 1:
        cli.warn(msg("The same goes for {count} more.", count=f"{seatless - 1:,}"))
    if not counts["read"]:
        raise MjError(msg("None of these could be reviewed."), {"failures": failures})
    return _write_index(folder, failures, counts, options.seat or "")


def _reviewer(options: ReviewOptions) -> "Reviewer":
    from mj_engine.drivers.warm_up import REPLAYING, expect_compilation

    expect_compilation(*REPLAYING)  # before torch, whose import the helper need not wait for
    from mj_agent.review.reviewer import Reviewer

    names = "model", "coach", "symmetries", "effort", "value", "device"
    return Reviewer(**{name: getattr(options, name) for name in names})


def _review_one(
    subject: "Subject", failures: list[str], reviewer: "Reviewer", out: Path | None
) -> cli.Result:
    from mj_agent.review.folder import ReviewFolder

    if out and out.is_dir():
        out, summary, _ = (folder := ReviewFolder(out)).review(subject, reviewer)
        folder.write_index(failures)
    elif out:
        html, summary = reviewer.page(subject)
        write_page(out, html)
    else:
        html, summary = reviewer.page(subject)
        out = ReviewFolder(Path()).put(subject, html, summary)
    page = _page(out, summary)
    mistakes = [cost for cost in page["costs"] if cost["verdict"] == "mistake"]
    for cost in sorted(mistakes, key=lambda cost: -cost["cost"])[:_MISTAKES_SAID]:
        slots = {name: move_in_words(*cost[name].split()) for name in ("played", "best")}
        slots |= {"round": translated(cost["round"]), "turn": cost["turn"]}
        slots["cost"] = f"{cost['cost']:.3f}"
        cli.say(msg("{round}, turn {turn}: {played} cost {cost}. Best was {best}.", **slots))
    totals = _sum_up([page], [page], failures)
    cli.say(msg("Wrote {path}. Open it in a browser.", path=cli.safe(out)))
    return page | totals


def _write_index(
    folder: "ReviewFolder", failures: list[str], counts: dict[str, int], seat: str
) -> cli.Result:
    index, shown = folder.write_index(failures)
    games, whole = (
        [_page(folder.path / game["page"], game) for game in shown[part]]
        for part in ("games", "whole")
    )
    totals = _sum_up(games, whole, failures)
    leaks = [
        {"kind": leak["kind"], "loss_per_game": leak["loss"].value, "margin": leak["loss"].margin}
        for leak in shown["leaks"]
    ]
    largest = shown["leaks"][0]
    slots = {"leak": largest["name"], "loss": f"{largest['loss'].value:.2f}"}
    cli.say(msg("The largest leak is {leak}, at {loss} places a game.", **slots))
    if (phoenix := largest["phoenix"]) is not None:
        cli.say(msg("Players of Tenhou's Phoenix room lose {loss} there.", loss=f"{phoenix:.2f}"))
        cli.say(shown["weakness"])
    if (players := len(shown["players"])) > 1:
        whose = msg("Seat {number}", number=seat) if seat.isdecimal() else msg("The seat")
        mixed = msg(
            "{seat} had {count} different players in these games.", seat=whose, count=players
        )
        remedy = msg("To review only one of them, give --seat a name and --out a new folder.")
        cli.warn(sentences(mixed, remedy))
    cli.say(msg("Logs read: {read} of {found}. New reviews: {new}.", **counts))
    slots = {"count": len(games), "path": cli.safe(index)}
    cli.say(msg("Games in the index: {count}. Open {path} in a browser.", **slots))
    return totals | {"index": index, "reviewed": counts["new"], "leaks": leaks}


def _page(out: Path, summary: dict[str, Any]) -> dict[str, Any]:
    names = "agreed", "decisions", "seat", "loss", "loss_margin", "mistakes", "playouts", "costs"
    return {"out": out, **{name: summary[name] for name in names}}


def _sum_up(
    pages: list[dict[str, Any]], whole: list[dict[str, Any]], failures: list[str]
) -> dict[str, Any]:
    """The loss is that of the `whole` games, as in the index."""
    from mj_agent.review.overview import mean_of

    agreed, decisions = (sum(page[name] for page in pages) for name in ("agreed", "decisions"))
    loss, margin = mean_of([page["loss"] for page in whole])
    margin = whole[0]["loss_margin"] if margin is None else margin
    mistakes = sum(page["mistakes"] for page in whole)
    slots = {"loss": f"{loss:.2f}", "margin": f"{margin:.2f}", "count": f"{mistakes:,}"}
    cli.say(msg("The moves lost {loss} ± {margin} places a game. Mistakes: {count}.", **slots))
    if not all(page["playouts"] for page in whole):
        cli.say(
            msg("Without playouts a loss is only the model's opinion, and no move is a mistake.")
        )
    slots = {"count": f"{agreed:,}", "all": f"{decisions:,}", "share": f"{agreed / decisions:.1%}"}
    cli.say(msg("The model agrees with {count} of {all} decisions ({share}).", **slots))
    totals = {"loss_per_game": loss, "loss_margin": margin, "agreement": agreed / decisions}
    return totals | {"decisions": decisions, "pages": pages, "failures": failures}


def main(argv: Sequence[str] | None = None) -> int:
    arguments = with_value_joined(sys.argv[1:] if argv is None else argv)
    return cli.run("mj-review", ReviewOptions, command, arguments)

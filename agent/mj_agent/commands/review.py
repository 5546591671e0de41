"""mj-review game.mjlog --seat 2"""

import os
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import tyro

from mj_agent.commands.searching import SearchOptions
from mj_agent.search.worth import with_value_joined
from mj_common import cli
from mj_common.errors import MjError, UsageError
from mj_common.files import expanded, write_page
from mj_crawler.etiquette import TENHOU

if TYPE_CHECKING:
    from mj_agent.review.reviewer import Reviewer
    from mj_datasets.store.logs import Log
    from mj_engine import Rules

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
            raise UsageError("Name a saved game, a folder of them, or a log's id or viewer URL.")


def command(options: ReviewOptions) -> cli.Result:
    from mj_agent.review.reviewer import Reviewer
    from mj_agent.review.source import find_games
    from mj_etl.formats import load_rules

    rules = load_rules(options.rules) if options.rules else None
    found = find_games(options.logs, options.folder, options.base_url)
    if len(found) == 1 and isinstance(found[0], MjError):
        raise found[0]
    reviewer = Reviewer(
        options.model,
        options.coach,
        options.symmetries,
        options.effort,
        options.value,
        options.device,
    )
    out = expanded(options.out or Path())
    is_page = out.is_file() or out.suffix.lower() in (".html", ".htm")
    if options.out and options.out.endswith(("/", os.sep)) and not is_page:
        out.mkdir(parents=True, exist_ok=True)
    logs = [log for log in found if not isinstance(log, MjError)]
    is_one_file = len(found) == 1 and not expanded(options.logs[0]).is_dir()
    wants_one_page = len(options.logs) == 1 and (is_page or not options.out)
    if len(logs) == 1 and (is_one_file or wants_one_page):
        failures = [str(error) for error in found if isinstance(error, MjError)]
        return _review_one(logs[0], failures, reviewer, options, rules)
    if is_page:
        raise UsageError(f"There are several games, so --out must be a folder, not {out}.")
    return _review_several(found, reviewer, options, rules)


def _review_one(
    log: "Log",
    failures: list[str],
    reviewer: "Reviewer",
    options: ReviewOptions,
    rules: "Rules | None",
) -> cli.Result:
    from mj_agent.review.folder import ReviewFolder
    from mj_agent.review.reviewer import Subject

    subject, out = Subject.read(log, options.seat, rules), expanded(options.out or Path())
    for failure in failures:
        cli.warn(cli.safe(failure))
    if options.out and out.is_dir():
        folder = ReviewFolder(out)
        out, summary, _ = folder.review(subject, reviewer)
        folder.write_index(failures)
    else:
        html, summary = reviewer.page(subject)
        if options.out:
            write_page(out, html)
        else:
            out = ReviewFolder(out).put(subject, html, summary)
    page = _page(out, summary)
    for cost in sorted(page["costs"], key=lambda cost: -cost["cost"])[:_MISTAKES_SAID]:
        if cost["verdict"] == "mistake":
            cli.say(
                "{round}, turn {turn}: {played} cost {cost:.3f}. Best was {best}.".format(**cost)
            )
    totals = _sum_up([page], [page], failures)
    cli.say(f"Wrote {cli.safe(out)}. Open it in a browser.")
    return page | totals


def _review_several(
    found: Sequence["Log | MjError"],
    reviewer: "Reviewer",
    options: ReviewOptions,
    rules: "Rules | None",
) -> cli.Result:
    """A game that cannot be reviewed stops no other."""
    from mj_agent.review.folder import ReviewFolder
    from mj_agent.review.reviewer import Subject

    reviewer.check()
    folder, failures, new, seatless = ReviewFolder(expanded(options.out or Path())), [], 0, 0
    with cli.Progress("Reviewing", len(found)) as progress:
        for log in found:
            try:
                if isinstance(log, MjError):
                    raise log
                *_, is_new = folder.review(Subject.read(log, options.seat, rules), reviewer)
                new += 1 if is_new else 0
            except MjError as error:
                failures.append(str(error))
                seatless += 1 if isinstance(error, UsageError) else 0
                if seatless == 1 or not isinstance(error, UsageError):
                    cli.warn(cli.safe(error))
            progress.advance()
    if seatless > 1:
        cli.warn(f"The same goes for {seatless - 1:,} more.")
    if len(failures) == len(found):
        raise MjError("None of these could be reviewed.", {"failures": failures})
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
    cli.say("The largest leak is {kind}, at {loss_per_game:.2f} places a game.".format(**leaks[0]))
    if (phoenix := shown["leaks"][0]["phoenix"]) is not None:
        cli.say(f"Players of Tenhou's Phoenix room lose {phoenix:.2f} there.\n{shown['weakness']}")
    if (players := len(shown["players"])) > 1:
        whose = f"Seat {options.seat}" if (options.seat or "").isdecimal() else "The seat"
        cli.warn(
            f"{whose} had {players} different players in these games. "
            "To review only one of them, give --seat a name and --out a new folder."
        )
    cli.say(f"Logs read: {len(found) - len(failures):,} of {len(found):,}. Pages written: {new:,}.")
    cli.say(f"Games in the index: {len(games):,}. Open {cli.safe(index)} in a browser.")
    return totals | {"index": index, "reviewed": new, "leaks": leaks}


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
    cli.say(f"The moves lost {loss:.2f} ± {margin:.2f} places a game. Mistakes: {mistakes:,}.")
    if not all(page["playouts"] for page in whole):
        cli.say("Without playouts a loss is only the model's opinion, and no move is a mistake.")
    cli.say(
        f"The model agrees with {agreed:,} of {decisions:,} decisions ({agreed / decisions:.1%})."
    )
    totals = {"loss_per_game": loss, "loss_margin": margin, "agreement": agreed / decisions}
    return totals | {"decisions": decisions, "pages": pages, "failures": failures}


def main(argv: Sequence[str] | None = None) -> int:
    arguments = with_value_joined(sys.argv[1:] if argv is None else argv)
    return cli.run("mj-review", ReviewOptions, command, arguments)

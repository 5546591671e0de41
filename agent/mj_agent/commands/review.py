"""mj-review game.mjlog --seat 2"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import tyro

from mj_common import cli
from mj_common.errors import MjError, UsageError
from mj_common.files import expanded
from mj_crawler.etiquette import TENHOU

if TYPE_CHECKING:
    from mj_datasets.store.logs import Log
    from mj_engine import Rules


@tyro.conf.configure(tyro.conf.DisallowNone)
@dataclass
class ReviewOptions(cli.DataOptions):
    """Write an HTML page for each game, which sets a model's choices beside those of one seat."""

    logs: tyro.conf.Positional[Annotated[tuple[str, ...], tyro.conf.arg(metavar="LOG [LOG ...]")]]
    """Files or folders with anything that mj-import reads, or logs' ids or viewer URLs."""
    seat: Annotated[str | None, tyro.conf.arg(metavar="SEAT")] = None
    """0 to 3, where 0 deals first, or a player's name. By default the log's own viewer."""
    out: Annotated[Path | None, tyro.conf.arg(metavar="PATH")] = None
    """The page, or for several games their folder. By default review-GAME-SEAT.html, here."""
    model: Annotated[str | None, tyro.conf.arg(metavar="MODEL")] = None
    """A checkpoint or a run folder. By default `starter`, or `starter3` for three players."""
    rules: Annotated[str | None, tyro.conf.arg(metavar="PRESET|FILE")] = None
    """Of the logs that do not state theirs. By default the play shows them."""
    symmetries: Literal[1, 6, 12] = 1
    """Average over this many symmetries."""
    base_url: Annotated[str, tyro.conf.arg(metavar="URL")] = TENHOU
    """Where a log that is not in the store is downloaded from."""

    def __post_init__(self) -> None:
        if not self.logs:
            raise UsageError("Name a saved game, a folder of them, or a log's id or viewer URL.")


def command(options: ReviewOptions) -> cli.Result:
    from mj_agent.review.source import find_games
    from mj_etl.formats import load_rules

    rules = load_rules(options.rules) if options.rules else None
    found = find_games(options.logs, options.folder, options.base_url)
    if len(found) > 1:
        return _review_several(found, options, rules)
    if isinstance(found[0], MjError):
        raise found[0]
    return _review_one(found[0], options, rules)


def _review_one(log: "Log", options: ReviewOptions, rules: "Rules | None") -> cli.Result:
    from mj_agent.review.reviewer import Reviewer, Subject

    subject, reviewer = (
        Subject.read(log, options.seat, rules),
        Reviewer(options.model, options.symmetries),
    )
    out = expanded(options.out or Path())
    page = reviewer.write(subject, out / reviewer.file_name(subject) if out.is_dir() else out)
    totals = _sum_up([page], [])
    cli.say(f"Wrote {cli.safe(page['out'])}. Open it in a browser.")
    return page | totals


def _review_several(
    found: Sequence["Log | MjError"], options: ReviewOptions, rules: "Rules | None"
) -> cli.Result:
    """A game that cannot be reviewed stops no other."""
    from mj_agent.review.reviewer import Reviewer, Subject

    folder = expanded(options.out or Path())
    if folder.is_file() or folder.suffix.lower() in (".html", ".htm"):
        raise UsageError(f"There are several games, so --out must be a folder, not {folder}.")
    reviewer, pages, failures = Reviewer(options.model, options.symmetries), [], []
    if options.model:
        reviewer.load(options.model)  # a bad one is the command's fault, and no game's
    for log in found:
        try:
            if isinstance(log, MjError):
                raise log
            subject = Subject.read(log, options.seat, rules)
            pages.append(page := reviewer.write(subject, folder / reviewer.file_name(subject)))
            cli.say(f"{page['agreed'] / page['decisions']:6.1%}  {cli.safe(page['out'])}")
        except MjError as error:
            failures.append(str(error))
            cli.warn(cli.safe(error))
    if not pages:
        raise MjError("None of these could be reviewed.", {"failures": failures})
    totals = _sum_up(pages, failures)
    cli.say(f"Wrote a page for {len(pages)} of {len(found)} games. Open them in a browser.")
    return totals


def _sum_up(pages: list[dict[str, Any]], failures: list[str]) -> dict[str, Any]:
    agreed, decisions = (sum(page[name] for page in pages) for name in ("agreed", "decisions"))
    agreement = agreed / decisions
    cli.say(f"The model agrees with {agreed:,} of {decisions:,} decisions ({agreement:.1%}).")
    return {"agreement": agreement, "decisions": decisions, "pages": pages, "failures": failures}


def main(argv: Sequence[str] | None = None) -> int:
    return cli.run("mj-review", ReviewOptions, command, argv)

"""mj-review game.mjlog --seat 2"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

import tyro

from mj_crawler.etiquette import TENHOU
from mj_datasets import cli
from mj_datasets.errors import MjError
from mj_datasets.files import write_page


@tyro.conf.configure(tyro.conf.DisallowNone)
@dataclass
class ReviewOptions(cli.DataOptions):
    """Write one HTML page that sets a model's choices beside those of one seat in a game."""

    log: tyro.conf.Positional[str]
    """A file in any format that mj-import reads, or a log's id or viewer URL."""
    seat: str | None = None
    """0 to 3, where 0 deals first, or a player's name. By default, the tw= of the URL."""
    out: Annotated[Path | None, tyro.conf.arg(metavar="FILE")] = None
    """The page; by default review-GAME-SEAT.html in this folder."""
    model: str = "starter"
    """A checkpoint, a run folder or `starter`."""
    symmetries: Literal[1, 6, 12] = 1
    """Average over this many symmetries."""
    base_url: Annotated[str, tyro.conf.arg(metavar="URL")] = TENHOU
    """Where a log that is not in the store is downloaded from."""


def command(options: ReviewOptions) -> cli.Result:
    from mj_agent.checkpoint import load_model
    from mj_agent.network.settings import Head
    from mj_agent.review.analysis import analyse
    from mj_agent.review.source import find_log, find_seat
    from mj_engine import ReplayError, replay_game
    from mj_etl.formats import Skipped, Unreadable, read_game

    model = load_model(options.model)
    if Head.DISCARD not in model.heads:
        raise MjError(f"{options.model} was not trained on discards, so it cannot review a game.")
    log = find_log(options.log, options.folder, options.base_url)
    try:
        game = read_game(log.data, log.format, log.game_id, partial=True)
        seat = find_seat(game, options.seat, options.log)
        cli.announce_compilation("replay")
        played = replay_game(game)
    except (Skipped, Unreadable, ReplayError) as error:
        raise MjError(f"{options.log} cannot be reviewed: {error}.") from error
    review = analyse(game, played, seat, model, options.symmetries)
    if not (decisions := review["decisions"]):
        raise MjError(f"Seat {seat} made no decision in {options.log}.")

    title = game.game_id or Path(options.log).name.partition(".")[0]
    stem = re.sub(r"[^\w-]+", "_", title)[:50]
    out = (options.out or Path(f"review-{stem}-{seat}.html")).expanduser()
    agreed = sum(decision["played"] == 0 for decision in decisions)
    write_page(out, _page(review | {"title": title, "model": Path(options.model).name}))
    agreement = agreed / len(decisions)
    cli.say(f"The model agrees with {agreed} of {len(decisions)} decisions ({agreement:.1%}).")
    cli.say(f"Wrote {cli.safe(out)}. Open it in a browser.")
    return {
        "agreement": agreement,
        "decisions": len(decisions),
        "seat": seat,
        "out": out,
    }


def _page(review: dict[str, Any]) -> str:
    import jinja2

    pages = jinja2.Environment(
        loader=jinja2.PackageLoader("mj_agent.review"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    # A name's bidi marks would turn its neighbours round.
    review |= {key: cli.safe(review[key]) for key in ("title", "model")}
    review["names"] = list(map(cli.safe, review["names"]))
    return pages.get_template("review.html").render(review=review)


def main(argv: Sequence[str] | None = None) -> int:
    return cli.run("mj-review", ReviewOptions, command, argv)

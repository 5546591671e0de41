"""mj-inspect: what a dataset holds, whether it is sound, and what a seat saw."""

import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, Annotated, Any, Literal
from urllib.parse import urlsplit

import tyro

from mj_common import cli
from mj_common.errors import MjError, UsageError
from mj_common.files import expanded, write_page

if TYPE_CHECKING:
    from mj_datasets.inspecting.verify import Fault
    from mj_datasets.shards.dataset import Dataset

FAULTS_SHOWN = 20


@tyro.conf.configure(tyro.conf.DisallowNone)
@dataclass
class InspectOptions(cli.DataOptions):
    """Look into a dataset.

    summary: sizes, splits, label balance, and the logs left out.

    verify: check every file, and have the next build repair what is damaged.

    show GAME ROUND SEAT TURN: the table as that seat saw it, and its features.

    report: write a dataset card as one HTML page.
    """

    action: tyro.conf.Positional[Literal["summary", "verify", "show", "report"]] = "summary"
    """What to do."""
    place: Annotated[
        tuple[str, ...], tyro.conf.Positional, tyro.conf.arg(metavar="GAME ROUND SEAT TURN")
    ] = ()
    """For show, as in the index: an id or viewer URL, rounds and seats from 0, turns from 1."""
    shards: Annotated[str | None, tyro.conf.arg(metavar="PATH|URL")] = None
    """The dataset; by default shards/ in the data folder."""
    nth: int | None = None
    """For show: which of the turn's decisions, from 1; by default the last."""
    out: Annotated[Path | None, tyro.conf.arg(metavar="FILE")] = None
    """For report: the page to write; by default NAME-card.html in the data folder."""

    def __post_init__(self) -> None:
        are_numbers = [re.fullmatch(r"\d{1,9}", each) is not None for each in self.place[1:]]
        if self.action == "show" and are_numbers != [True] * 3:
            raise UsageError(
                "show takes a game's id and three numbers, as in the index: the round from 0, "
                "the seat from 0 to 3, and the turn from 1."
            )
        if self.action != "show" and self.place:
            raise UsageError(f"{self.action} takes no arguments. Name a dataset with --shards.")
        for flag, action in (("nth", "show"), ("out", "report")):
            if getattr(self, flag) is not None and self.action != action:
                raise UsageError(f"--{flag} goes with {action}.")

    def command(self, *words: str) -> str:
        """Another command on the same dataset."""
        shards = ["--shards", self.shards] if self.shards else []
        return cli.command_line(*words, *shards) + self.data_flag


def inspect(options: InspectOptions) -> cli.Result:
    from mj_datasets.shards.dataset import DamagedShard, Dataset

    dataset = Dataset(options.shards or options.folder.shards)
    manifest = dataset.manifest
    totals = {"games": manifest.games(), "decisions": manifest.decisions()}
    action = {"summary": _summary, "verify": _verify, "show": _show, "report": _report}
    try:
        result = action[options.action](dataset, options)
    except MjError as error:
        damaged = {"damaged": [error.shard]} if isinstance(error, DamagedShard) else {}
        error.result = {"ok": False, **totals, **damaged, **error.result}
        raise
    return {"ok": True, **totals, "dataset": dataset.location, **result}


def _summary(dataset: "Dataset", options: InspectOptions) -> dict[str, Any]:
    from mj_datasets.inspecting.figures import summarize, summary_counts, tally
    from mj_datasets.inspecting.terminal import show_summary
    from mj_datasets.inspecting.verify import listing_faults

    summary = summarize(dataset.manifest, tally(dataset, summary_counts))
    show_summary(dataset.location, summary)
    if faults := list(listing_faults(dataset)):
        remedy = f"Run {options.command('mj-inspect', 'verify')}"
        raise _unsound(dataset, faults, remedy, summary)
    return summary


def _verify(dataset: "Dataset", options: InspectOptions) -> dict[str, Any]:
    from mj_datasets.inspecting.figures import filter_arguments
    from mj_datasets.inspecting.verify import verify

    manifest, faults = dataset.manifest, verify(dataset)
    if faults:
        names = {fault.shard for fault in faults}
        marked = [dataset.mark_damaged(shard) for shard in manifest.shards if shard.name in names]
        build = options.command("mj-build-shards", *filter_arguments(manifest.filters))
        remedy = f"Repair it with {build}"
        if not all(marked):
            remedy = (
                "It cannot be written to from here: run mj-inspect verify and then "
                "mj-build-shards where it was built, or copy these files again."
            )
        raise _unsound(dataset, faults, remedy, {"shards": len(manifest.shards)})
    cli.say(
        f"{cli.safe(dataset.location)} is sound: {len(manifest.shards):,} shards, "
        f"{manifest.games():,} games and {manifest.decisions():,} decisions."
    )
    return {"shards": len(manifest.shards), "damaged": [], "faults": []}


def _unsound(
    dataset: "Dataset", faults: Sequence["Fault"], remedy: str, result: dict[str, Any]
) -> MjError:
    lines = [cli.safe(f"  {fault.file} {fault.problem}.") for fault in faults[:FAULTS_SHOWN]]
    if len(faults) > FAULTS_SHOWN:
        lines.append(f"  And {len(faults) - FAULTS_SHOWN:,} more, which --json lists.")
    damaged = list(dict.fromkeys(fault.shard for fault in faults if fault.shard))
    return MjError(
        "\n".join([f"{cli.safe(dataset.location)} is damaged:", *lines, remedy]),
        {**result, "damaged": damaged, "faults": [asdict(fault) for fault in faults]},
    )


def _show(dataset: "Dataset", options: InspectOptions) -> dict[str, Any]:
    from mj_datasets.inspecting.seat_view import view_of
    from mj_datasets.inspecting.terminal import view_lines

    game, *numbers = options.place
    place = dict(zip(("round", "seat", "turn"), map(int, numbers), strict=True))
    view = view_of(dataset, game, place, options.nth)
    cli.say("\n".join(view_lines(view, dataset.layout)))
    return view


def _report(dataset: "Dataset", options: InspectOptions) -> dict[str, Any]:
    from mj_datasets.inspecting.card import render_card
    from mj_datasets.shards.storage import Folder

    # Only the last part of the location: a card gets passed on, and a URL may hold a password.
    if isinstance(dataset.storage, Folder):
        name = dataset.storage.root.resolve().name
    else:
        url = urlsplit(dataset.location)
        name = PurePosixPath(url.path).name or url.hostname or ""
    out = expanded(options.out or options.folder.root / f"{name}-card.html")
    write_page(out, render_card(name, dataset))
    cli.say(f"Wrote {cli.safe(out)}. Open it in a browser.")
    return {"report": str(out)}


def main(argv: Sequence[str] | None = None) -> int:
    return cli.run("mj-inspect", InspectOptions, inspect, argv)

"""mj-build-shards: replay the log store into shards for training, with an index for polars."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import tyro

from mj_common import cli
from mj_common.errors import MjError, UsageError
from mj_datasets.shards.manifest import MANIFEST, REPORT, SPLITS, TABLES, VERSION
from mj_datasets.shards.storage import Storage, open_storage
from mj_etl.building.filters import Filters, as_flags
from mj_etl.formats.errors import SkipReason

if TYPE_CHECKING:
    from mj_etl.building.build import Outcome

MAX_GAMES_PER_SHARD = 1024
FAILURES_SHOWN = 10


@tyro.conf.configure(tyro.conf.DisallowNone)
@dataclass
class BuildOptions(cli.DataOptions):
    """Replay the log store into shards for training, with an index for polars.

    Run it again to add new games, to carry on after an interruption, or to repair the dataset.
    """

    paths: Annotated[tuple[Path, ...], tyro.conf.Positional, tyro.conf.arg(metavar="PATH")] = ()
    """Logs to import first, as mj-import does."""
    shards: Annotated[str | None, tyro.conf.arg(metavar="PATH|URL")] = None
    """The dataset to build, a folder or s3:// URL; by default shards/ in the data folder."""
    workers: int | None = None
    """How many processes; by default one for each core. A Ray cluster uses all of its own."""
    ray: Annotated[str | None, tyro.conf.arg(metavar="ADDRESS")] = None
    """Run on this Ray cluster, whose nodes must all see the dataset under the same name."""
    games_per_shard: int | None = None
    """By default what the dataset has, or 256."""
    lean: bool = False
    """Store only the games' events, which readers replay. A lean dataset stays so."""
    index_only: bool = False
    """Only add the tables and columns that an earlier release did not make, from the dataset's own
    events. With no log store, a build does just that."""
    rebuild: bool = False
    """Replace the dataset, whatever filters, features or logs it was built from."""
    prune: bool = False
    """Then delete the retired shards that no unfinished run in the data folder reads."""
    filters: Annotated[Filters, tyro.conf.OmitArgPrefixes] = field(default_factory=Filters)

    def __post_init__(self) -> None:
        if self.index_only and (self.paths or self.filters.as_json() or self.changes_shards):
            raise UsageError("--index-only goes with no logs, and no flag that changes the shards.")
        if self.workers is not None and self.workers < 1:
            raise UsageError("--workers must be at least 1.")
        if self.games_per_shard is not None and not 0 < self.games_per_shard <= MAX_GAMES_PER_SHARD:
            raise UsageError(f"--games-per-shard must be from 1 to {MAX_GAMES_PER_SHARD}.")

    @property
    def changes_shards(self) -> bool:
        return bool(self.lean or self.rebuild or self.prune or self.games_per_shard)


def build_shards(options: BuildOptions) -> cli.Result:
    # Before Arrow loads. Its own pool would give its pages back, and fault them in for each shard.
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    from mj_etl.building.build import complete_index

    storage = open_storage(options.shards or options.folder.shards)
    imported = _import(options) if options.paths else {}
    if options.index_only or _can_only_gain_tables(storage, options):
        outcome = complete_index(options.folder.logs, storage)
        cli.say(f"Brought the index of {outcome.written:,} shards up to date.")
    else:
        outcome = _build(storage, options)
    _print_summary(outcome, storage.location, options)
    manifest = outcome.manifest
    return {
        "games": manifest.games(),
        "decisions": manifest.decisions(),
        "skipped": manifest.skipped,
        "failed": sum(manifest.failed.values()),
        "failures": outcome.failures,
        "splits": {split: manifest.games(split) for split in SPLITS},
        "added": outcome.added,
        "shards": len(manifest.shards),
        "shards_written": outcome.written,
        "bytes": manifest.size(),
        "index_bytes": manifest.size(TABLES),
        "lean": manifest.lean,
        "pruned_bytes": outcome.pruned,
        "dataset": storage.location,
        "report": f"{storage.location}/{REPORT}",
        **imported,
    }


def _can_only_gain_tables(storage: Storage, options: BuildOptions) -> bool:
    from mj_datasets.shards.dataset import Dataset

    if options.folder.logs.exists() or options.changes_shards or storage.is_http:
        return False
    if MANIFEST not in storage.list(""):
        return False
    manifest = Dataset(storage.location).manifest
    return manifest.version < VERSION and options.filters.as_json() in ({}, manifest.filters)


def _build(storage: Storage, options: BuildOptions) -> "Outcome":
    from mj_datasets.store.logs import LogStore
    from mj_etl.building.build import build
    from mj_etl.building.workers import local_workers, ray_workers

    with LogStore(options.folder.logs) as store:
        store.need_logs()
        return build(
            store,
            storage,
            options.filters,
            ray_workers(options.ray)
            if options.ray
            else local_workers(options.workers or cli.cores()),
            games_per_shard=options.games_per_shard,
            lean=options.lean,
            rebuild=options.rebuild,
            prune=options.prune,
        )


def _import(options: BuildOptions) -> cli.Result:
    from mj_datasets.store.logs import LogStore
    from mj_etl.importing import import_paths

    with LogStore(options.folder.logs, write=True) as store:
        report = import_paths(options.paths, store)
    cli.say(f"Import: {report}.")
    if not report.added and not report.duplicates:
        raise MjError(
            "Found no log in the given paths. They may be mjlog XML, mjai, tenhou.net/6 or Mahjong "
            "Soul's records: files, folders, zip or tar archives, or other crawlers' databases.",
            {"imported": report.as_json()},
        )
    return {"imported": report.as_json()}


def _print_summary(outcome: "Outcome", location: str, options: BuildOptions) -> None:
    manifest, location = outcome.manifest, cli.safe(location)
    for failure in outcome.failures[:FAILURES_SHOWN]:
        cli.warn(cli.safe(f"{failure['game_id'] or failure['source']} failed: {failure['detail']}"))
    for label, reasons in (("Skipped", manifest.skipped), ("Failed", manifest.failed)):
        if reasons:
            counts = ", ".join(f"{count:,} {reason}" for reason, count in reasons.items())
            cli.say(f"{label}: {counts}.")
    if SkipReason.THREE_PLAYERS in manifest.skipped:
        cli.say("Games of three players make a dataset of their own: --players 3 --shards FOLDER.")
    if manifest.skipped or manifest.failed:
        cli.say(f"The report is {location}/{REPORT}")
    if options.prune:
        cli.say(f"Pruned {outcome.pruned / 1e6:,.1f} MB of retired shards.")
    if not manifest.shards:
        cause = (
            f"no game passes {as_flags(manifest.filters)}"
            if manifest.filters
            else "no log is usable"
        )
        cli.warn(f"{location} is empty: {cli.safe(cause)}.")
        return
    splits = ", ".join(f"{manifest.games(split):,} {split}" for split in SPLITS)
    cli.say(
        f"{location} holds {manifest.games():,} games ({outcome.added:+,}; {splits}) and "
        f"{manifest.decisions():,} decisions in {manifest.size() / 1e6:,.1f} MB."
    )
    shards_flag = f" --shards {cli.command_line(options.shards)}" if options.shards else ""
    cli.say(cli.safe(f"Next: mj-train all{options.data_flag}{shards_flag}"))


def main(argv: Sequence[str] | None = None) -> int:
    return cli.run("mj-build-shards", BuildOptions, build_shards, argv)

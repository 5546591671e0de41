"""Bringing a dataset up to date with the log store.

A dataset is a function of the store and the settings, and a build makes only the part of it that
is not there yet. That one rule makes it incremental, resumable and self-repairing, and gives the
same bytes however the work was divided among runs and workers.
"""

import json
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, replace
from importlib.metadata import version
from itertools import islice
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from mj_common import cli
from mj_common.errors import MjError, UsageError
from mj_common.folder import DataFolder
from mj_datasets.shards.dataset import Dataset
from mj_datasets.shards.manifest import (
    MANIFEST,
    REBUILD,
    REPORT,
    SPLITS,
    STAGING,
    VERSION,
    Manifest,
    digest_of,
)
from mj_datasets.shards.storage import Folder, Storage
from mj_datasets.store.logs import MEND, LogStore
from mj_engine.features.declarations import BUILT_IN, HIDDEN
from mj_etl.building import staging
from mj_etl.building.checking import Reject
from mj_etl.building.filters import Filters, as_flags
from mj_etl.building.ledger import LEDGERS, Ledger
from mj_etl.building.planner import Planner, settings_of
from mj_etl.building.shard import add_play_tables
from mj_etl.building.workers import Workers

MAX_LISTED_FAILURES = 100


@dataclass(frozen=True)
class Outcome:
    manifest: Manifest
    added: int
    """Games more than before."""
    written: int
    """Shards made by this run."""
    failures: list[dict[str, Any]]
    """The first lines of the report."""
    pruned: int
    """Bytes."""


def build(
    store: LogStore,
    storage: Storage,
    filters: Filters,
    workers: AbstractContextManager[Workers],
    *,
    games_per_shard: int | None = None,
    lean: bool = False,
    rebuild: bool = False,
    prune: bool = False,
) -> Outcome:
    """`games_per_shard` and `lean` default to the dataset's. `rebuild` trusts no earlier build."""
    ledger_path = _ledger_path(store.path, storage)
    with _locked(storage, ledger_path):
        old = None if rebuild else _existing(storage)
        through = store.count()
        new = Manifest(
            features=BUILT_IN.names,
            hidden=HIDDEN.names,
            filters=filters.as_json(),
            games_per_shard=games_per_shard or (old or Manifest).games_per_shard,
            lean=lean or (old or Manifest).lean,
            logs=through,
            last_log=_log_hash(store, through),
        )
        if old and old.shards:
            _refuse_to_mix(old, new, store, storage.location)
        key = f"{version('mjforge')} {store.identity} {store.mendings} {settings_of(new)}"
        with Ledger(ledger_path, key) as ledger:
            made = staging.usable_shards(storage, old)
            if rebuild or not (old or made) or not _ledger_fits_store(ledger, store):
                ledger.clear()
            with workers as pool:
                planner = Planner(store, ledger, storage, pool, filters, new, made)
                planner.check_new_logs(through)
                shards = tuple(planner.finish())
            new = replace(
                new, shards=shards, skipped=ledger.reasons(False), failed=ledger.reasons(True)
            )
            if rebuild and _holds_games(storage):
                _refuse_damaged_logs(ledger, storage.location)
            if not shards and _holds_games(storage):
                raise _nothing_to_hold(new, storage.location)
            failures = _write_report(ledger, store, storage)
        staging.publish(storage, new)
        pruned = staging.prune(storage, DataFolder(store.path.parent).runs) if prune else 0
    return Outcome(
        new, new.games() - (old.games() if old else 0), planner.written, failures, pruned
    )


def complete_index(store_path: Path, storage: Storage) -> Outcome:
    """Add the tables and columns that an earlier release lacks. The log store need not exist."""
    with _locked(storage, _ledger_path(store_path, storage)):
        dataset = Dataset(storage.location)
        made = staging.usable_shards(storage, None)
        shards, written = [], 0
        with cli.Progress("Indexing", dataset.manifest.games()) as progress:
            for shard in dataset.manifest.shards:
                if dataset.manifest.version < VERSION:
                    shard = made.get(shard.recipe) or add_play_tables(dataset, shard)
                    written += 1
                shards.append(shard)
                progress.advance(shard.games)
        manifest = replace(dataset.manifest, shards=tuple(shards), version=VERSION)
        staging.publish(storage, manifest)
    return Outcome(manifest, 0, written, [], 0)


def _ledger_path(store_path: Path, storage: Storage) -> Path:
    return store_path.parent / LEDGERS / f"{digest_of(storage.location)}.sqlite"


@contextmanager
def _locked(storage: Storage, ledger_path: Path) -> Iterator[None]:
    """An object store has no locks, so there only builds from one data folder are kept apart."""
    if storage.is_http:
        raise UsageError(
            "A build writes to a folder or to s3://, which a web server may then serve."
        )
    ledger_path.parent.mkdir(parents=True, exist_ok=True)
    path = (
        storage.root / ".lock" if isinstance(storage, Folder) else ledger_path.with_suffix(".lock")
    )
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        held = FileLock(path).acquire(blocking=False)
    except Timeout:
        raise MjError(
            f"Another mj-build-shards is writing {storage.location}. Wait for it to finish."
        ) from None
    with held:
        for folder in ("", STAGING):
            staging.remove_partial_files(storage, folder)
        yield


def _existing(storage: Storage) -> Manifest | None:
    try:
        return Manifest.from_bytes(storage.read(MANIFEST), f"{storage.location}/{MANIFEST}")
    except FileNotFoundError:
        is_on_its_way = staging.staged_beside(MANIFEST) in storage.list(STAGING)
        if _holds_games(storage) and not is_on_its_way:
            raise MjError(
                f"{storage.location} has shards, but has lost its {MANIFEST}. Restore it, or make "
                f"the dataset again with {REBUILD}."
            ) from None
        return None


def _holds_games(storage: Storage) -> bool:
    return any(storage.list(split) for split in SPLITS)


def _refuse_damaged_logs(ledger: Ledger, location: str) -> None:
    """The old shards may be the last copy of those games."""
    if damaged := sum(MEND in each.detail for each in ledger.failures()):
        raise MjError(
            f"The rebuild would lose the game of each damaged stored log ({damaged:,} in all), so "
            f"{location} is left as it was. {MEND}."
        )


def _nothing_to_hold(manifest: Manifest, location: str) -> MjError:
    reasons = ", ".join(f"{n:,} {why}" for why, n in (manifest.skipped | manifest.failed).items())
    return MjError(
        f"With {as_flags(manifest.filters)}, the dataset would hold no game ({reasons}), so "
        f"{location} is left as it was. Check the filters and the logs."
    )


def _refuse_to_mix(old: Manifest, new: Manifest, store: LogStore, location: str) -> None:
    if old.filters != new.filters:
        cause = f"with {as_flags(old.filters)}, and this command has {as_flags(new.filters)}"
        cause += ". To add to it, give the same filters"
    elif not new.lean and (old.features, old.hidden) != (new.features, new.hidden):
        cause = "with other features than this mjforge computes"
    elif old.last_log != _log_hash(store, old.logs):
        cause = f"from another log store than {store.path}, which may lack some of its games"
    else:
        return
    raise MjError(
        f"{location} was built {cause}. Name a new dataset with --shards, or replace this one "
        "with --rebuild."
    )


def _log_hash(store: LogStore, sequence: int) -> str:
    return (store.value("SELECT digest FROM logs WHERE sequence = ?", [sequence]) or b"").hex()


def _ledger_fits_store(ledger: Ledger, store: LogStore) -> bool:
    """False if the store was put back to an earlier state, or a log has got or lost its id."""
    sql = "SELECT coalesce(sum(sequence), 0) FROM logs WHERE game_id IS NULL AND sequence <= ?"
    nameless = store.value(sql, [ledger.through])
    return ledger.through <= store.count() and nameless == ledger.nameless


def _write_report(ledger: Ledger, store: LogStore, storage: Storage) -> list[dict[str, Any]]:
    """Write a line for each log that gave no game, and return the first failures."""

    def entry(reject: Reject) -> dict[str, Any]:
        sql = "SELECT game_id, source FROM logs WHERE sequence = ?"
        game_id, source = store.query(sql, [reject.sequence])[0]
        return {
            "status": "failed" if reject.failed else "skipped",
            "game_id": game_id,
            "source": source,
            **{name: getattr(reject, name) for name in ("reason", "round", "event", "detail")},
        }

    storage.write_lines(
        staging.staged_beside(REPORT), (json.dumps(entry(each)) for each in ledger.rejects())
    )
    return [entry(each) for each in islice(ledger.failures(), MAX_LISTED_FAILURES)]

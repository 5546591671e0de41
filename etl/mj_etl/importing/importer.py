"""Putting what a walk finds into the log store."""

import time
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from mj_common import cli
from mj_datasets.store.logs import Log, LogStore, Outcome
from mj_etl.importing.copies import compare_copies
from mj_etl.importing.rejection import Reason, Rejection
from mj_etl.importing.walk import Walk

MAX_LISTED = 1000
"""Faults kept for a report. All are counted, and all are named on stderr."""

_BYTES_PER_TRANSACTION = 16 * 2**20
_SECONDS_PER_TRANSACTION = 1


@dataclass
class ImportReport:
    added: int = 0
    duplicates: int = 0
    conflicts: int = 0
    """Those of the added whose id belongs to a different game in the store."""
    not_downloaded: int = 0
    reasons: Counter[str] = field(default_factory=Counter)
    rejections: list[Rejection] = field(default_factory=list)
    mended: int = 0
    """Those of the added that took the place of their own damaged rows."""

    @property
    def rejected(self) -> int:
        return self.reasons.total()

    def as_json(self) -> dict[str, Any]:
        listed = [
            {"source": each.source, "reason": each.reason, "detail": each.detail}
            for each in self.rejections
        ]
        return {**vars(self), "rejected": self.rejected, "rejections": listed}

    def __str__(self) -> str:
        rejected = with_reasons(self.reasons, "rejected")
        mended = f"; {self.mended:,} of the added mended damaged rows" if self.mended else ""
        return f"{self.added:,} added, {self.duplicates:,} duplicates, {rejected}{mended}"


def with_reasons(reasons: Counter[str], fate: str) -> str:
    """As in "3 rejected (2 damaged, 1 empty)"."""
    each = ", ".join(f"{count:,} {reason}" for reason, count in reasons.most_common())
    return f"{reasons.total():,} {fate}" + (f" ({each})" if each else "")


def import_paths(paths: Iterable[Path], store: LogStore) -> ImportReport:
    """Add every log under `paths` to `store`, showing progress and rejections on stderr."""
    own_files = [Path(f"{store.path}{suffix}") for suffix in ("", "-wal", "-shm", ".lock")]
    walk, report = Walk(paths, leave_out=own_files), ImportReport()
    with cli.Progress("Importing", unit="logs") as progress:
        for batch in _batches(walk, report):
            with store.transaction():
                for log in batch:
                    _count(log, store.add(log, compare_copies), report)
            progress.advance(len(batch), fraction=walk.fraction)
    return report


def _batches(walk: Walk, report: ImportReport) -> Iterator[list[Log]]:
    """Logs are gathered outside a transaction, so that a crawler can write in between."""
    batch, size, began = list[Log](), 0, time.monotonic()
    for found in walk:
        if isinstance(found, Rejection):
            _reject(found, report)
        else:
            batch.append(found)
            size += len(found.data)
        if size > _BYTES_PER_TRANSACTION or time.monotonic() - began > _SECONDS_PER_TRANSACTION:
            yield batch
            batch, size, began = [], 0, time.monotonic()
    yield batch


def _reject(rejection: Rejection, report: ImportReport) -> None:
    if rejection.reason is Reason.NOT_DOWNLOADED:
        report.not_downloaded += rejection.count
        cli.warn(f"{cli.safe(rejection.source)}: {rejection.detail}")
        return
    report.reasons[rejection.reason] += rejection.count
    if len(report.rejections) < MAX_LISTED:
        report.rejections.append(rejection)
    cli.warn(f"Rejected {cli.safe(rejection)}")


def _count(log: Log, outcome: Outcome, report: ImportReport) -> None:
    report.duplicates += outcome is Outcome.DUPLICATE
    report.added += outcome is not Outcome.DUPLICATE
    report.mended += outcome is Outcome.MENDED
    if outcome is Outcome.CONFLICT:
        report.conflicts += 1
        cli.warn(
            f"{cli.safe(log.source)}: a different game is stored as {log.game_id}, "
            "so this one is stored without an id"
        )

"""Putting what a walk finds into the log store."""

import time
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from mj_common import cli
from mj_datasets.store.logs import Log, LogStore, Outcome
from mj_etl.importing.copies import compare_copies
from mj_etl.importing.rejection import Reason, Rejection
from mj_etl.importing.walk import Walk

MAX_LISTED = 1000
"""Rejections kept for the report. All are counted, and all are named on stderr."""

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
        return {
            "added": self.added,
            "duplicates": self.duplicates,
            "rejected": self.rejected,
            "conflicts": self.conflicts,
            "mended": self.mended,
            "not_downloaded": self.not_downloaded,
            "reasons": dict(self.reasons),
            "rejections": [
                {"source": each.source, "reason": each.reason, "detail": each.detail}
                for each in self.rejections
            ],
        }

    def __str__(self) -> str:
        reasons = ", ".join(f"{count:,} {reason}" for reason, count in self.reasons.most_common())
        return (
            f"{self.added:,} added, {self.duplicates:,} duplicates, {self.rejected:,} rejected"
            + (f" ({reasons})" if reasons else "")
            + (f"; {self.mended:,} of the added mended damaged rows" if self.mended else "")
        )


def import_paths(paths: Iterable[Path], store: LogStore) -> ImportReport:
    """Add every log under `paths` to `store`, showing progress and rejections on stderr."""
    own_files = [Path(f"{store.path}{suffix}") for suffix in ("", "-wal", "-shm", ".lock")]
    walk = Walk(paths, leave_out=own_files)
    report = ImportReport()
    batch = _Batch(store, report)
    with cli.Progress("Importing", unit="logs") as progress:
        for found in walk:
            if isinstance(found, Rejection):
                _reject(found, report)
            else:
                batch.add(found)
            progress.advance(1 if isinstance(found, Log) else 0, fraction=walk.fraction)
        batch.write()
        progress.advance(0, fraction=1)
    return report


def _reject(rejection: Rejection, report: ImportReport) -> None:
    if rejection.reason is Reason.NOT_DOWNLOADED:
        report.not_downloaded += rejection.count
        cli.warn(f"{cli.safe(rejection.source)}: {rejection.detail}")
        return
    report.reasons[rejection.reason] += rejection.count
    if len(report.rejections) < MAX_LISTED:
        report.rejections.append(rejection)
    cli.warn(f"Rejected {cli.safe(rejection)}")


class _Batch:
    """Gathers logs outside a transaction, so that a crawler can write in between."""

    def __init__(self, store: LogStore, report: ImportReport) -> None:
        self._store, self._report = store, report
        self._logs: list[Log] = []
        self._bytes = 0
        self._written = time.monotonic()

    def add(self, log: Log) -> None:
        self._logs.append(log)
        self._bytes += len(log.data)
        overdue = time.monotonic() - self._written > _SECONDS_PER_TRANSACTION
        if overdue or self._bytes > _BYTES_PER_TRANSACTION:
            self.write()

    def write(self) -> None:
        with self._store.transaction():
            for log in self._logs:
                self._count(log, self._store.add(log, compare_copies))
        self._logs, self._bytes, self._written = [], 0, time.monotonic()

    def _count(self, log: Log, outcome: Outcome) -> None:
        if outcome is Outcome.DUPLICATE:
            self._report.duplicates += 1
        else:
            self._report.added += 1
            self._report.mended += outcome is Outcome.MENDED
        if outcome is Outcome.CONFLICT:
            self._report.conflicts += 1
            cli.warn(
                f"{cli.safe(log.source)}: a different game is stored as {log.game_id}, "
                "so this one is stored without an id"
            )

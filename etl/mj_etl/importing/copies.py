"""What to do with a log whose id is in the store already, with other bytes."""

from collections.abc import Sequence

from mj_datasets.store import Log, Outcome, StoredLog


def judge(log: Log, copies: Sequence[StoredLog]) -> Outcome:
    if any(copy.data.startswith(log.data.rstrip()) for copy in copies):
        return Outcome.DUPLICATE
    return Outcome.ADDED

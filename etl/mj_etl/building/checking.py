"""The first of a build's two tasks: read logs, prove them against the rules, and classify them."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace

from mj_common.errors import MjError
from mj_datasets.store.logs import StoredLog
from mj_engine.drivers.replay import ReplayError
from mj_engine.rules.game import Game
from mj_engine.rules.results import unstated_results
from mj_etl.building.filters import Filters
from mj_etl.formats import Skipped, Unreadable, deal_hash, moves_hash, replay_log
from mj_etl.formats.hashes import copy_rank

FILTERED = "filtered out"
DUPLICATE = "duplicate"
UNREADABLE = "unreadable"
AGAINST_RULES = "against the rules"
UNEXPECTED = "unexpected error"

_NO_CLAIMS = unstated_results(0)  # once checked, they need not travel between processes


@dataclass(frozen=True)
class Candidate:
    """A sound game. It enters the dataset unless a richer copy does."""

    sequence: int
    log_hash: str
    moves: bytes
    copy_rank: int
    """Of copies with the same moves, the lowest is kept."""
    split: str
    game: Game


@dataclass(frozen=True)
class Reject:
    sequence: int
    reason: str
    detail: str = ""
    failed: bool = False
    round: int | None = None
    event: int | None = None


Verdicts = list[Candidate | Reject]


def check_logs(logs: Sequence[StoredLog], filters: Filters) -> Verdicts:
    return [_classify(log, filters) for log in logs]


def log_hash(log: StoredLog) -> str:
    """A hash of all in a log that can reach a shard."""
    return hashlib.sha256(f"{log.game_id} ".encode() + log.packed).hexdigest()[:16]


def _classify(log: StoredLog, filters: Filters) -> Candidate | Reject:
    try:
        game, _ = replay_log(
            log.data,
            log.format,
            log.game_id,
            decisions=False,
            rules=filters.held_to,
            players=filters.players or 4,
        )
    except Skipped as skip:
        return Reject(log.sequence, skip.reason, skip.detail)
    except (Unreadable, MjError) as error:
        return Reject(log.sequence, UNREADABLE, str(error), True, getattr(error, "round", None))
    except ReplayError as error:
        return Reject(log.sequence, AGAINST_RULES, str(error), True, error.round, error.event)
    except (MemoryError, OSError):
        raise  # the machine's fault, which must not be held against the log for good
    except Exception as error:
        return Reject(log.sequence, UNEXPECTED, f"{error!r:.200}", True)
    if not filters.seats(game):
        return Reject(log.sequence, FILTERED)
    return Candidate(
        sequence=log.sequence,
        log_hash=log_hash(log),
        moves=bytes.fromhex(moves_hash(game)),
        copy_rank=copy_rank(game, log.format),
        split=filters.split(game, deal_hash(game)),
        game=replace(game, claims=_NO_CLAIMS),
    )

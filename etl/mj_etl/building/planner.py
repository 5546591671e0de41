"""Hands out a build's tasks: checks of new logs, and every shard that is not there yet."""

from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future
from dataclasses import dataclass, field
from itertools import islice

from mj_common import cli
from mj_datasets.shards.manifest import SPLITS, VERSION, Manifest, Shard, digest_of
from mj_datasets.shards.storage import Storage
from mj_datasets.store.logs import LogStore, StoredLog
from mj_engine.rules.game import Game
from mj_etl.building.checking import Verdicts, check_logs
from mj_etl.building.filters import Filters
from mj_etl.building.ledger import Ledger
from mj_etl.building.shard import make_shard
from mj_etl.building.workers import Workers

LOGS_PER_TASK = 64


def settings_of(manifest: Manifest) -> str:
    """A hash of all but the logs that decides what a shard holds."""
    return digest_of([VERSION, manifest.features, manifest.hidden, manifest.filters, manifest.lean])


@dataclass
class Planner:
    """Shard n of a split holds the games in the ledger's n-th run of `games_per_shard` places."""

    store: LogStore
    ledger: Ledger
    storage: Storage
    workers: Workers
    filters: Filters
    manifest: Manifest
    """The new one, but for its shards."""
    made: dict[str, Shard]
    """By recipe."""
    written: int = 0
    _writing: deque[Future[Shard]] = field(default_factory=deque)
    _waiting: dict[tuple[str, int], dict[int, Game]] = field(default_factory=dict)

    def check_new_logs(self, through: int) -> None:
        """Enter the new logs in the ledger, and start on each shard as soon as it is full."""
        size = self.manifest.games_per_shard
        with cli.Progress("Building", through, "logs", done=self.ledger.through) as progress:
            for verdicts, nameless in self._checks(through):
                unfilled = {split: self.ledger.length(split) // size for split in SPLITS}
                places = self.ledger.record(verdicts, nameless)
                for each, place in places:
                    if place // size >= unfilled[each.split]:
                        games = self._waiting.setdefault((each.split, place // size), {})
                        games[each.sequence] = each.game
                for split in SPLITS:
                    for number in range(unfilled[split], self.ledger.length(split) // size):
                        self._request_shard(split, number)
                progress.advance(len(verdicts))
        self._collect(keep_running=0)

    def finish(self) -> list[Shard]:
        """All shards. Makes the last of each split, the damaged, and those with a richer copy."""
        every = [
            (split, number)
            for split in SPLITS
            for number in range(-(-self.ledger.length(split) // self.manifest.games_per_shard))
        ]
        recipes = []
        with cli.Progress("Finishing", len(every), "shards") as progress:
            for split, number in every:
                recipes.append(self._request_shard(split, number))
                progress.advance()
            self._collect(keep_running=0)
        return [self.made[recipe] for recipe in recipes if recipe]

    def _checks(self, through: int) -> Iterator[tuple[Verdicts, int]]:
        logs = self.store.read(self.ledger.through, through)
        running: deque[tuple[Future[Verdicts], int]] = deque()
        while True:
            if block := list(islice(logs, LOGS_PER_TASK)):
                nameless = sum(log.sequence for log in block if log.game_id is None)
                running.append((self.workers.submit(check_logs, block, self.filters), nameless))
            if not running:
                return
            if not block or len(running) > self.workers.backlog:
                future, nameless = running.popleft()
                yield future.result(), nameless

    def _request_shard(self, split: str, number: int) -> str | None:
        """Have a shard made unless it exists. Returns its recipe; None if all its games moved."""
        size = self.manifest.games_per_shard
        members = self.ledger.members(split, range(number * size, (number + 1) * size))
        parsed = self._waiting.pop((split, number), {})
        if not members:
            return None
        logs = [(member.log_hash, member.game_id) for member in members]
        recipe = digest_of([settings_of(self.manifest), split, number, logs])
        if recipe not in self.made:
            games = {m.game_id: parsed.get(m.sequence) or self._log(m.sequence) for m in members}
            task = f"{split}-{number:06d}", recipe, games, self.filters, self.storage
            self._writing.append(self.workers.submit(make_shard, *task, self.manifest.lean))
            self._collect(keep_running=self.workers.backlog)
        return recipe

    def _log(self, sequence: int) -> StoredLog:
        return next(self.store.read(sequence - 1, sequence))

    def _collect(self, keep_running: int) -> None:
        while len(self._writing) > keep_running:
            shard = self._writing.popleft().result()
            self.made[shard.recipe] = shard
            self.written += 1

"""Writing many logs out in one format, a file for each game."""

import gzip
import re
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from typing import Literal

from mj_common import cli, files
from mj_common.errors import MjError
from mj_datasets.store.logs import MAX_LOG_BYTES, Log, StoredLog
from mj_engine.drivers.replay import ReplayError
from mj_engine.rules.game import Game
from mj_etl import formats
from mj_etl.formats.hashes import copy_rank
from mj_etl.formats.mjlog.document import tidied
from mj_etl.importing import Reason, Rejection
from mj_etl.importing.importer import MAX_LISTED, with_reasons

_EXTENSIONS = {"mjai": ".json", "mjlog": ".mjlog"}
_LONGEST_STEM = 50  # characters, of up to four bytes each


@dataclass
class ConvertReport:
    games: int = 0
    duplicates: int = 0
    skipped: Counter[str] = field(default_factory=Counter)
    failed: int = 0
    failures: list[dict[str, str]] = field(default_factory=list)

    def fail(self, source: str, fault: str) -> None:
        self.failed += 1
        if len(self.failures) < MAX_LISTED:
            self.failures.append({"source": source, "error": fault})
        cli.warn(cli.safe(f"Failed {source}: {fault}"))

    def __str__(self) -> str:
        counts = f"{self.games:,} converted, {self.duplicates:,} duplicates, {self.failed:,} failed"
        return f"{counts}, {with_reasons(self.skipped, 'skipped')}"


class Converter:
    def __init__(self, out: Path, format: Literal["mjai", "mjlog"], compress: bool) -> None:
        self._out, self._format, self._compress = out, format, compress
        self._extension = _EXTENSIONS[format] + (".gz" if compress else "")
        self._report = ConvertReport()
        self._seen: dict[str, tuple[str, int] | None] = {}
        """By hash of the moves: the file's name and its `copy_rank`, or None if it was there."""

    def convert(
        self, logs: Iterable[Log | StoredLog | Rejection], total: int | None = None
    ) -> ConvertReport:
        with cli.Progress("Converting", total, unit="logs") as progress:
            for log in progress.track(logs):
                if not isinstance(log, Rejection):
                    self._convert_one(log)
                elif log.reason in (Reason.NOT_DOWNLOADED, Reason.NOT_A_LOG):
                    self._report.skipped[str(log.reason)] += log.count
                else:
                    self._report.fail(log.source, f"{log.reason}: {log.detail}")
        return self._report

    def _convert_one(self, log: Log | StoredLog) -> None:
        try:
            data = log.data
            game, played = formats.replay_log(data, log.format, log.game_id, decisions=False)
        except formats.Skipped as skipped:
            self._report.skipped[skipped.reason] += 1
        except (formats.Unreadable, ReplayError, MjError) as error:
            self._report.fail(log.source, str(error))
        else:
            if log.format == self._format == "mjlog":  # which keeps the wall's seed and tile ids
                self._save(tidied(data), game, log)
            else:
                self._save(formats.write_game(game, self._format, played), game, log)

    def _save(self, data: bytes, game: Game, log: Log | StoredLog) -> None:
        moves, rank = formats.moves_hash(game), copy_rank(game, log.format)
        earlier = self._seen.get(moves)
        if moves in self._seen:
            self._report.duplicates += 1
            if earlier is None or earlier[1] <= rank:
                return
            (self._out / earlier[0]).unlink()  # this run's own, from a poorer copy
        else:
            self._report.games += 1
        for name in self._names(game, log.source, moves):
            if not (self._out / name).exists():
                packed = gzip.compress(data, compresslevel=6, mtime=0) if self._compress else data
                files.write_bytes(self._out / name, packed, durable=False)
                self._seen[moves] = name, rank
                break
            if self._holds(name, data, moves):
                self._seen[moves] = None
                break

    def _names(self, game: Game, source: str, moves: str) -> Iterator[str]:
        """File names in order of preference. Nothing in them can lead out of the folder."""
        stem = game.game_id or re.split(r"[/\\]", source)[-1].partition(".")[0]
        stem = re.sub(r"[^\w-]+", "_", stem)[:_LONGEST_STEM].strip("-_") or "game"
        if game.game_id:
            yield stem + self._extension
        yield f"{stem}-{moves[:8]}{self._extension}"
        yield from (f"{stem}-{moves[:8]}-{copy}{self._extension}" for copy in count(2))

    def _holds(self, name: str, data: bytes, moves: str) -> bool:
        """Whether a file has this game in the wanted format already, as after an earlier run."""
        try:
            with (gzip.open if self._compress else open)(self._out / name, "rb") as file:
                there = file.read(MAX_LOG_BYTES)
            return there == data or moves == formats.moves_hash(
                formats.read_game(there, self._format)
            )
        except (OSError, EOFError, zlib.error, formats.Skipped, formats.Unreadable):
            return False

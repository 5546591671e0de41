"""Finding the games to review, in files, in the store or on Tenhou, and the seat in each."""

import hashlib
import re
import tempfile
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from functools import reduce
from itertools import islice
from pathlib import Path

import numpy as np

from mj_common.errors import MjError, UsageError
from mj_common.files import is_path
from mj_common.folder import DataFolder
from mj_common.language import msg, sentences
from mj_common.tenhou_id import find_id
from mj_crawler.crawl import crawl
from mj_crawler.options import CrawlOptions
from mj_datasets.store.logs import FORMATS, Log, LogStore, StoredLog
from mj_engine import EventType, Game, ReplayError, Rules
from mj_engine.drivers.spectator import as_seen_by
from mj_etl.building.ledger import log_named
from mj_etl.formats import Skipped, Unreadable
from mj_etl.formats.hashes import moves_hash
from mj_etl.formats.reading import game_of, parse_log
from mj_etl.formats.record import Wanted
from mj_etl.importing import Rejection, find_logs
from mj_etl.importing.rejection import Reason

MAX_GAMES = 2000
"""More is likelier a whole collection, named by mistake, than a wish for so many pages."""

MAX_DOWNLOADS = 100

_MAX_FILES = 10_000
_OTHER_FILES = (".html", ".htm", ".txt", ".md", ".pdf", ".png", ".jpg", ".csv", ".ini", "")


class HiddenSeat(UsageError):
    """The fault of `--seat`, though only the log could show it."""

    exit_code = 1


class Subject:
    """One seat of one game."""

    def __init__(self, log: Log, seat: str | None, rules: Rules | None = None) -> None:
        game, viewer, hidden = read_game(log, rules)
        own = viewer if seat is None and viewer is not None else find_seat(game, seat, log.source)
        if own in hidden:
            seats = map(str, set(range(game.rules.players)) - hidden)
            known = reduce(lambda a, b: msg("{one} or {other}", one=a, other=b), seats)
            slots = {"source": log.source, "seat": known}
            raise HiddenSeat(
                msg("{source} shows only the tiles of seat {seat}. Give --seat {seat}.", **slots)
            )
        self.source, self.game, self.seat = log.source, game, own
        self.shows_other_hands = not hidden
        self.title = game.game_id or Path(log.source).name.partition(".")[0]
        self.key = digest([log.data, self.title, own])
        self.identity = self._hash_of(0, len(game.events))
        """The same for every log of this game, even one that shows only this seat's tiles."""

    def moment(self, event: int) -> str:
        """Stands for a round up to an event. An excerpt has the moments of its whole game."""
        start = np.flatnonzero(self.game.events["type"][:event] == EventType.ROUND)[-1]
        return self._hash_of(start, event)[:12]

    def _hash_of(self, start: int, end: int) -> str:
        seen = as_seen_by(self.game.events[start:end], self.seat)
        return digest([moves_hash(replace(self.game, events=seen)), self.seat])


def digest(parts: Iterable[object]) -> str:
    each = (part if isinstance(part, bytes) else ascii(part).encode() for part in parts)
    return hashlib.sha256(b"\0".join(each)).hexdigest()[:24]


def find_games(
    names: Sequence[str], folder: DataFolder, base_url: str
) -> tuple[list[Log], list[str]]:
    """The logs that `names` stand for, and a sentence for each name or file that gives none."""
    ids = {name: _as_id(name) for name in names}
    if missing := {each for each in ids.values() if each and not _stored(each, folder)}:
        _download(missing, folder, base_url)
    logs: list[Log] = []
    failures: list[str] = []
    for name, game_id in ids.items():
        if not game_id and is_path(name):
            failures += _add_files(name, logs)
        elif log := _stored(game_id or name, folder):
            logs.append(Log(log.game_id, name, log.format, log.data))
            _check_count(len(logs))
        elif game_id:
            cause = msg("{site} did not give the log {id}.", site=base_url, id=game_id)
            failures.append(sentences(cause, msg("If you have it saved, name that file.")))
        else:
            text = msg("{name} is neither a file nor a Tenhou log's id or viewer URL.", name=name)
            failures.append(text)
    return logs, failures


def read_game(log: Log, rules: Rules | None) -> tuple[Game, int | None, set[int]]:
    """With the seat whose view the log is, and the seats whose tiles it hides."""
    wanted = Wanted(partial=True, players=rules.players if rules else None, one_seat=True)
    try:
        parsed = parse_log(log.data, log.format, log.game_id, wanted)
    except (Skipped, Unreadable) as error:
        raise refusal(log.source, error) from error
    return game_of(parsed, rules), parsed.viewer, set(parsed.hidden)


def refusal(source: str, error: Exception) -> MjError:
    """A cause that has no translation is told in English, so its sort is named too."""
    if isinstance(error, UsageError):
        return MjError(sentences(msg("{source} cannot be reviewed.", source=source), *error.args))
    slots = {"source": source, "cause": str(error).rstrip(".")}
    if isinstance(error, ReplayError):
        return MjError(
            msg("{source} cannot be reviewed, since it breaks the rules: {cause}.", **slots)
        )
    if isinstance(error, Unreadable):
        return MjError(msg("{source} cannot be reviewed, since it is malformed: {cause}.", **slots))
    return MjError(msg("{source} cannot be reviewed: {cause}.", **slots))


def find_seat(game: Game, seat: str | None, source: str) -> int:
    """`seat` is a number or a player's name. Without it, a `tw=` in the log's name decides."""
    names = [player.name for player in game.players]
    if seat is None and (viewer := re.search(r"[?&]tw=([0-3])", source)):
        seat = viewer[1]
    if seat and seat in map(str, range(len(names))):
        return int(seat)
    if seat and names.count(seat) == 1:
        return names.index(seat)
    choices = ", ".join(
        f"{number} ({name})" if name else str(number) for number, name in enumerate(names)
    )
    raise UsageError(
        msg(
            "For {source}, give --seat a name or a number: one of {seats}. Seat 0 deals first.",
            source=source,
            seats=choices,
        )
    )


def _check_count(games: int) -> None:
    if games > MAX_GAMES:
        raise MjError(
            msg(
                "That is more than {most} games. Name fewer, or mj-import them and name ids.",
                most=f"{MAX_GAMES:,}",
            )
        )


def _as_id(name: str) -> str | None:
    # A file's name often holds an id, and a mistyped path is no reason to go online.
    is_address = re.fullmatch(r"(https?://|(www\.)?tenhou\.net/).*|[\w-]+(&tw=\d)?", name.strip())
    found = find_id(name) if is_address and not is_path(name) else None
    return found.text if found else None


def _download(ids: Collection[str], folder: DataFolder, base_url: str) -> None:
    """In one crawl, which keeps the pause between requests."""
    if len(ids) > MAX_DOWNLOADS:
        raise MjError(
            msg(
                "That is more than {most} games to download. mj-crawl --ids does that.",
                most=MAX_DOWNLOADS,
            )
        )
    with tempfile.TemporaryDirectory() as temporary:
        (file := Path(temporary, "ids.txt")).write_text("\n".join(sorted(ids)))
        crawl(CrawlOptions(ids=(file,), players="all", base_url=base_url, data=folder.root))


def _add_files(name: str, logs: list[Log]) -> list[str]:
    """Returns the failures. A player's folder holds other files too, which are passed over."""
    before, rejections = len(logs), []
    for found in islice(find_logs([Path(name)]), _MAX_FILES):
        if isinstance(found, Log):
            logs.append(found)
            _check_count(len(logs))
        else:
            rejections.append(found)
    if len(logs) == before:
        slots = {"name": name, "why": _cause(rejections[0]) if rejections else ""}
        return [msg("{name} holds no mjlog, mjai, tenhou.net/6 or Mahjong Soul log{why}.", **slots)]
    unread = filter(_may_be_a_log, rejections)
    return [msg("{source} cannot be read{why}.", source=e.source, why=_cause(e)) for e in unread]


def _may_be_a_log(rejection: Rejection) -> bool:
    if rejection.reason in (Reason.NOT_A_LOG, Reason.EMPTY):
        return Path(rejection.source).suffix.lower() not in _OTHER_FILES
    return rejection.reason != Reason.NOT_DOWNLOADED


def _cause(rejection: Rejection) -> str:
    return msg(" ({cause})", cause=": ".join(filter(None, [rejection.reason, rejection.detail])))


def _stored(game_id: str, folder: DataFolder) -> StoredLog | None:
    """By Tenhou's id, or by one that a dataset made up."""
    if not (re.fullmatch(r"[\w-]+", game_id, re.ASCII) and folder.logs.exists()):
        return None
    with LogStore(folder.logs) as store:
        newest_first = reversed(store.copies(game_id))
        best = min(newest_first, key=lambda log: FORMATS.index(log.format), default=None)
        return best or log_named(game_id, store)

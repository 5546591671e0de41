"""Finding the games to review: in files, in the store, or on Tenhou."""

import re
import tempfile
from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path

from mj_common.errors import MjError, UsageError
from mj_common.files import is_path
from mj_common.folder import DataFolder
from mj_common.language import msg, sentences
from mj_common.tenhou_id import find_id
from mj_crawler.crawl import crawl
from mj_crawler.options import CrawlOptions
from mj_datasets.store.logs import FORMATS, Log, LogStore
from mj_engine import Game, ReplayError, Rules
from mj_etl.building.ledger import log_named
from mj_etl.formats import Skipped, Unreadable
from mj_etl.formats.reading import game_of, parse_log
from mj_etl.formats.record import Wanted
from mj_etl.importing import Rejection, find_logs
from mj_etl.importing.rejection import Reason

MAX_GAMES = 2000
"""More is likelier a whole collection, named by mistake, than a wish for so many pages."""

MAX_DOWNLOADS = 100

_MAX_FILES = 10_000
_OTHER_FILES = (".html", ".htm", ".txt", ".md", ".pdf", ".png", ".jpg", ".csv", ".ini", "")


def find_games(names: Sequence[str], folder: DataFolder, base_url: str) -> list[Log | MjError]:
    """The logs that `names` stand for, and an error for each name that gives none."""
    ids = {name: _as_id(name) for name in names}
    missing = {each for each in ids.values() if each and not _in_store(each, folder)}
    if len(missing) > MAX_DOWNLOADS:
        raise MjError(
            msg(
                "That is more than {most} games to download. mj-crawl --ids does that.",
                most=MAX_DOWNLOADS,
            )
        )
    if missing:
        _download(missing, folder, base_url)
    found: list[Log | MjError] = []
    for name, game_id in ids.items():
        if not game_id and not is_path(name) and (log := _in_dataset(name, folder)):
            found.append(log)
        elif not game_id:
            found += _in_files(name)
        elif log := _in_store(game_id, folder):
            found.append(replace(log, source=name))
        else:
            cause = msg("{site} did not give the log {id}.", site=base_url, id=game_id)
            found.append(MjError(sentences(cause, msg("If you have it saved, name that file."))))
        _check_count(len(found))
    return found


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
    with tempfile.TemporaryDirectory() as temporary:
        (file := Path(temporary, "ids.txt")).write_text("\n".join(sorted(ids)))
        crawl(CrawlOptions(ids=(file,), players="all", base_url=base_url, data=folder.root))


def _in_files(name: str) -> Sequence[Log | MjError]:
    """A player's folder holds other files too, such as pages, and those are passed over."""
    if not is_path(name):
        return [
            MjError(msg("{name} is neither a file nor a Tenhou log's id or viewer URL.", name=name))
        ]
    logs: list[Log] = []
    rejections: list[Rejection] = []
    for found in islice(find_logs([Path(name)]), _MAX_FILES):
        if isinstance(found, Log):
            logs.append(found)
            _check_count(len(logs))
        else:
            rejections.append(found)
    if logs:
        unread = (
            msg("{source} cannot be read{why}.", source=each.source, why=_cause(each))
            for each in filter(_may_be_a_log, rejections)
        )
        return [*logs, *map(MjError, unread)]
    slots = {"name": name, "why": _cause(rejections[0]) if rejections else ""}
    return [
        MjError(msg("{name} holds no mjlog, mjai, tenhou.net/6 or Mahjong Soul log{why}.", **slots))
    ]


def _may_be_a_log(rejection: Rejection) -> bool:
    if rejection.reason in (Reason.NOT_A_LOG, Reason.EMPTY):
        return Path(rejection.source).suffix.lower() not in _OTHER_FILES
    return rejection.reason != Reason.NOT_DOWNLOADED


def _cause(rejection: Rejection) -> str:
    return msg(" ({cause})", cause=": ".join(filter(None, [rejection.reason, rejection.detail])))


def _in_dataset(name: str, folder: DataFolder) -> Log | None:
    if not (re.fullmatch(r"[\w-]+", name, re.ASCII) and folder.logs.exists()):
        return None
    with LogStore(folder.logs) as store:
        log = log_named(name, store)
    return Log(log.game_id, name, log.format, log.data) if log else None


def _in_store(game_id: str, folder: DataFolder) -> Log | None:
    if not folder.logs.exists():
        return None
    with LogStore(folder.logs) as store:
        newest_first = reversed(store.copies(game_id))
        best = min(newest_first, key=lambda log: FORMATS.index(log.format), default=None)
    return Log(best.game_id, best.source, best.format, best.data) if best else None

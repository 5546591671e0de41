"""Finding the game to review: in a file, in the store, or on Tenhou."""

import os
import re
import tempfile
from itertools import islice
from pathlib import Path

from mj_crawler.crawl import crawl
from mj_crawler.options import CrawlOptions
from mj_datasets.errors import MjError, UsageError
from mj_datasets.folder import DataFolder
from mj_datasets.store import FORMATS, Log, LogStore, StoredLog
from mj_datasets.tenhou_id import find_id
from mj_engine import Game
from mj_etl.importing import find_logs


def find_log(name: str, folder: DataFolder, base_url: str) -> Log | StoredLog:
    if os.path.exists(os.path.expanduser(name)):  # noqa: PTH110, PTH111 (these never raise)
        return _in_file(Path(name))
    tenhou_id = find_id(name)
    # A file's name often holds an id, and a mistyped path is no reason to go online.
    is_address = re.fullmatch(r"(https?://|(www\.)?tenhou\.net/).*|[\w-]+(&tw=\d)?", name.strip())
    if not (tenhou_id and is_address):
        raise MjError(f"{name} is neither a file nor a Tenhou log's id or viewer URL.")
    if log := _in_store(tenhou_id.text, folder):
        return log
    with tempfile.TemporaryDirectory() as temporary:
        (ids := Path(temporary, "ids.txt")).write_text(tenhou_id.text)
        crawl(CrawlOptions(ids=(ids,), players="all", base_url=base_url, data=folder.root))
    if log := _in_store(tenhou_id.text, folder):
        return log
    raise MjError(
        f"{base_url} did not give the log {tenhou_id.text}. If you have it saved, name that file."
    )


def find_seat(game: Game, seat: str | None, log_name: str) -> int:
    """`seat` is a number or a player's name. Without it, a `tw=` in the log's name decides."""
    names = [player.name for player in game.players]
    if seat is None and (viewer := re.search(r"[?&]tw=([0-3])", log_name)):
        seat = viewer[1]
    if seat in ("0", "1", "2", "3"):
        return int(seat)
    if seat and names.count(seat) == 1:
        return names.index(seat)
    choices = ", ".join(
        f"{number} ({name})" if name else str(number) for number, name in enumerate(names)
    )
    raise UsageError(f"Give --seat as one of {choices}. Seat 0 deals first.")


def _in_file(path: Path) -> Log:
    logs, reasons = [], []
    for found in islice(find_logs([path]), 1000):
        if isinstance(found, Log):
            logs.append(found)
        else:
            reasons.append(
                f" ({found.reason}: {found.detail})" if found.detail else f" ({found.reason})"
            )
        if len(logs) > 1:
            raise MjError(
                f"{path} holds several games. Name one file, or mj-import them and name an id."
            )
    if not logs:
        raise MjError(f"{path} holds no mjlog, mjai or tenhou.net/6 log{''.join(reasons[:1])}.")
    return logs[0]


def _in_store(game_id: str, folder: DataFolder) -> StoredLog | None:
    if not folder.logs.exists():
        return None
    with LogStore(folder.logs) as store:
        newest_first = reversed(store.copies(game_id))
        return min(newest_first, key=lambda log: FORMATS.index(log.format), default=None)

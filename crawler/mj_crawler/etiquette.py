"""Tenhou's rules for crawlers, and what must be remembered between runs to keep them."""

import hashlib
import json
import time
from contextlib import AbstractContextManager
from datetime import datetime
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from mj_common import files
from mj_common.errors import MjError, UsageError
from mj_common.tenhou_id import JAPAN

TENHOU = "https://tenhou.net"
DEFAULT_DELAY = 2.0
MIN_DELAY_FOR_TENHOU = 1.0
"""Tenhou publishes no delay. A crawler that paused 0.5 s was cut off for hours."""
SECONDS_BETWEEN_POLLS = 20 * 60

TERMS = """\
Tenhou's terms for its logs, in short (its own words are at https://tenhou.net/sc/raw/):
  - Do not redistribute logs, or offer them for download.
  - Do not use them for a product that competes with Tenhou, or for a service, even a free
    one, that involves no play on Tenhou. For general mahjong applications, ask
    support@c-egg.com first.
  - Download over one connection at a time, or you may be blocked. mj-crawl keeps to that
    on this account; run no second crawler elsewhere.
  - Tenhou explains how to download automatically, yet its robots.txt disallows these paths.
"""

_STATE_VERSION = 1


def is_tenhou(base_url: str) -> bool:
    host = (urlsplit(base_url).hostname or "").encode("idna").decode().rstrip(".")
    return host == "tenhou.net" or host.endswith(".tenhou.net")


def check_address_and_delay(base_url: str, delay: float) -> None:
    try:
        parts = urlsplit(base_url)
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        tenhou = is_tenhou(base_url)
    except ValueError:
        valid = False
    if not valid:
        raise UsageError(f"--base-url must look like {TENHOU}, not {base_url!r}.")
    if not 0 <= delay <= 3600:
        raise UsageError("--delay must be from 0 to 3600 seconds.")
    if tenhou and delay < MIN_DELAY_FOR_TENHOU:
        raise UsageError(
            f"--delay must be at least {MIN_DELAY_FOR_TENHOU:g} s for Tenhou, which blocks "
            "faster crawlers."
        )


def site_name(base_url: str) -> str:
    """The same for every address of one site, and fit to name a folder."""
    if is_tenhou(base_url):
        return "tenhou"
    parts = urlsplit(base_url)
    return hashlib.sha256(f"{parts.hostname}:{parts.port}".encode()).hexdigest()[:16]


class Clock:
    def now(self) -> float:
        return time.time()

    def sleep(self, seconds: float) -> None:
        time.sleep(seconds)

    def year_in_japan(self) -> int:
        return datetime.fromtimestamp(self.now(), JAPAN).year


class Site:
    """The lock that allows one crawler for a site, and the state that earlier runs left.

    Both belong to the user and not to a data folder, since the site sees only one visitor.
    """

    def __init__(self, base_url: str) -> None:
        import platformdirs

        self.base_url = base_url.rstrip("/")
        self._folder = platformdirs.user_state_path("mjforge") / "crawl" / site_name(base_url)
        self._folder.mkdir(parents=True, exist_ok=True)

    def locked(self) -> AbstractContextManager[object]:
        import filelock

        try:
            return filelock.FileLock(self._folder / "lock").acquire(blocking=False)
        except TimeoutError:
            raise MjError(
                f"Another mj-crawl is already running against {self.base_url}, and Tenhou allows "
                "one connection at a time. Let it finish, or stop it."
            ) from None

    def recall(self, key: str) -> dict[str, Any]:
        try:
            state = json.loads(self._file(key).read_bytes())
        except (FileNotFoundError, ValueError):
            return {}
        return state if state.get("version") == _STATE_VERSION else {}

    def remember(self, key: str, **values: Any) -> None:
        files.write_json(self._file(key), {"version": _STATE_VERSION, **values})

    def _file(self, key: str) -> Path:
        return self._folder / f"{hashlib.sha256(key.encode()).hexdigest()[:16]}.json"

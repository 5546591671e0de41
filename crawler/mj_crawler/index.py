"""Reading Tenhou's indexes: `list.cgi` lists `scc` files, and those list Phoenix games."""

import html
import re
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from mj_common.tenhou_id import TenhouId, find_id
from mj_crawler.responses import TryAgain, gunzip, is_gzip

MAX_INDEX_BYTES = 64 * 2**20
"""For an index or a file of ids, unpacked. A day's `scc` file has about 200 kB."""

_LIST = re.compile(r"\s*list\s*\((.*)\)\s*+;?\s*+", re.DOTALL)
_ENTRY = re.compile(r"""file\s*:\s*['"]([^'"]*)['"]\s*,\s*size\s*:\s*(\d{1,12})""")
# Not by an HTML parser, whose tree can take thirty times the memory of the page.
_LINK_AND_PLAYERS = re.compile(rb"(?is)<a\s([^<>]*+)>[^<]*+(?:</a>((?:(?!</?[a-z]).){0,999}))?")
_BOUNDED_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)  # others unpack without a limit
_SCC = re.compile(r"(?:\d{4}/)?scc(\d{8})(?:\d\d)?\.html(\.gz)?", re.ASCII)


@dataclass(frozen=True)
class IndexFile:
    name: str
    size: int
    day: str
    """YYYYMMDD, in Japan."""


@dataclass(frozen=True)
class Listing:
    game: TenhouId
    players: str | None = None
    """As the index has them: `Aki(+48.2) Bo(+7.1) ...`."""


def parse_list(text: str) -> list[IndexFile]:
    """The compressed `scc` files in an answer of `list.cgi`, which is JavaScript."""
    call = _LIST.fullmatch(text)
    if not call:
        raise TryAgain("a page that is not an index")
    return [
        IndexFile(name, int(size), scc[1])
        for name, size in _ENTRY.findall(call[1])
        if (scc := _SCC.fullmatch(name)) and scc[2]
    ]


def parse_scc(content: bytes) -> list[Listing]:
    """The games in an `scc` file, gzipped or plain."""
    page = gunzip(content, MAX_INDEX_BYTES)
    listings = [
        Listing(game, _players(found[2] or b""))
        for found in _LINK_AND_PLAYERS.finditer(page)
        if (game := find_id(found[1].decode("latin-1")))
    ]
    an_hour_without_games = is_gzip(content) and not page.strip()
    if not listings and not an_hour_without_games:
        raise TryAgain("a page that lists no games")
    return listings


def _players(after_link: bytes) -> str | None:
    text = html.unescape(after_link.decode(errors="replace"))
    return text.strip().removeprefix("|").strip() or None


def scc_members(path: Path) -> Iterator[tuple[str, bytes]]:
    """The name and content of each `scc` file in a yearly archive."""
    try:
        with zipfile.ZipFile(path) as archive:
            for member in archive.infolist():
                if _SCC.fullmatch(member.filename.replace("\\", "/").rpartition("/")[2]):
                    if member.compress_type not in _BOUNDED_METHODS:
                        raise TryAgain("a zip that is not packed with deflate, as Tenhou's are")
                    with archive.open(member) as file:
                        yield member.filename, file.read(MAX_INDEX_BYTES + 1)
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError, OSError) as error:
        raise TryAgain("a zip that is cut short or damaged") from error

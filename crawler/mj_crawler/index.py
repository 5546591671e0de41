"""Reading Tenhou's indexes: `list.cgi` lists `scc` files, and those list Phoenix games."""

import re
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from lxml import etree

from mj_crawler.client import TryAgain, gunzip, is_gzip
from mj_datasets.tenhou_id import TenhouId, find_id

MAX_INDEX_BYTES = 64 * 2**20
"""For an index or a file of ids, unpacked. A day's `scc` file has about 200 kB."""

_LIST = re.compile(r"\s*list\s*\((.*)\)\s*;?\s*", re.DOTALL)
_ENTRY = re.compile(r"""file\s*:\s*['"]([^'"]*)['"]\s*,\s*size\s*:\s*(\d{1,12})""")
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
    html = gunzip(content, MAX_INDEX_BYTES)
    page = etree.fromstring(b"<body>" + html, etree.HTMLParser(encoding="utf-8", huge_tree=True))
    listings = [
        Listing(game, (link.tail or "").strip().removeprefix("|").strip() or None)
        for link in page.iter("a")
        if (game := find_id(str(link.get("href", ""))))
    ]
    an_hour_without_games = is_gzip(content) and not html.strip()
    if not listings and not an_hour_without_games:
        raise TryAgain("a page that lists no games")
    return listings


def scc_members(path: Path) -> Iterator[tuple[str, bytes]]:
    """The name and content of each `scc` file in a yearly archive."""
    try:
        with zipfile.ZipFile(path) as archive:
            for member in archive.infolist():
                if _SCC.fullmatch(member.filename.replace("\\", "/").rpartition("/")[2]):
                    with archive.open(member) as file:
                        yield member.filename, file.read(MAX_INDEX_BYTES + 1)
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError, OSError) as error:
        raise TryAgain("a zip that is cut short or damaged") from error

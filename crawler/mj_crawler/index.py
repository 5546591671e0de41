"""Lists of games. Tenhou's `list.cgi` lists `scc` files, and those list Phoenix games."""

import html
import re
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from mj_common import cli
from mj_common.errors import MjError
from mj_common.tenhou_id import TenhouId, find_id, find_ids
from mj_common.text import text_of
from mj_crawler.responses import TryAgain, gunzip, is_gzip

MAX_INDEX_BYTES = 64 * 2**20
"""For an index or a file of ids, unpacked. A day's `scc` file has about 200 kB."""

_LIST = re.compile(r"\s*list\s*\((.*)\)\s*+;?\s*+", re.DOTALL)
_ENTRY = re.compile(r"""file\s*:\s*['"]([^'"]*)['"]\s*,\s*size\s*:\s*(\d{1,12})""")
# Not by an HTML parser, whose tree can take thirty times the memory of the page.
_LINK_AND_PLAYERS = re.compile(rb"(?is)<a\s([^<>]*+)>[^<]*+(?:</a>((?:(?!</?[a-z]).){0,999}))?")
_BOUNDED_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)  # others unpack without a limit
_SCC = re.compile(r"(?:\d{4}/)?scc(\d{8})(?:\d\d)?\.html(\.gz)?", re.ASCII)
_LINES_TO_NAME = 10
_LINE = re.compile(r"[^\r\n]*+(?:\r\n?|\n|$)")  # a list of all lines could fill the memory
_WORD = re.compile(r"\w", re.ASCII)


class IndexFile(NamedTuple):
    name: str
    size: int
    day: str
    """YYYYMMDD, in Japan."""


class Listing(NamedTuple):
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


def read_archive(path: Path) -> Iterator[Listing]:
    """The games in a zip of `scc` files, such as a yearly archive."""
    try:
        with zipfile.ZipFile(path) as archive:
            for member in archive.infolist():
                if not _SCC.fullmatch(member.filename.replace("\\", "/").rpartition("/")[2]):
                    continue
                if member.compress_type not in _BOUNDED_METHODS:
                    raise TryAgain("a zip that is not packed with deflate, as Tenhou's are")
                with archive.open(member) as file:
                    content = file.read(MAX_INDEX_BYTES + 1)
                try:
                    yield from parse_scc(content) if content else ()
                except TryAgain as error:
                    cli.warn(cli.safe(f"Left out {path}/{member.filename}: it holds {error}."))
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError, OSError) as error:
        raise TryAgain("a zip that is cut short or damaged") from error


def read_ids(path: Path) -> Iterator[Listing]:
    """The games that a user's file names: ids, viewer URLs, an `scc` file or a zip of them."""
    listing = None
    try:
        for listing in read_archive(path) if _is_zip(path) else _read_list(path):
            yield listing
    except TryAgain as error:
        raise MjError(f"Cannot read {cli.safe(path)}: it holds {error}.") from error
    if listing is None:
        raise MjError(
            f"Found no game id in {cli.safe(path)}. --ids takes ids such as "
            "2026010100gm-00a9-0000-0123abcd, viewer URLs, an scc file, or a zip of scc files."
        )


def _is_zip(path: Path) -> bool:
    if not path.is_file():  # a pipe can be read only once
        return False
    with path.open("rb") as file:
        return file.read(4) == b"PK\x03\x04" or zipfile.is_zipfile(file)


def _read_list(path: Path) -> Iterator[Listing]:
    with path.open("rb") as file:
        content = gunzip(file.read(MAX_INDEX_BYTES + 1), MAX_INDEX_BYTES)
    if re.match(rb"\W*\d\d:\d\d \| \d+ \|", content):
        yield from parse_scc(content)
        return
    has_ids, without_id, named = False, 0, []
    for number, line in enumerate(_LINE.finditer(text_of(content)), start=1):
        if line[0].lstrip().startswith("#") or not _WORD.search(line[0]):
            continue
        if games := find_ids(line[0]):
            has_ids = True
            yield from map(Listing, games)
        elif (without_id := without_id + 1) <= _LINES_TO_NAME:
            named.append(str(number))
    if has_ids and without_id:
        more = f" and {without_id - len(named):,} more" if without_id > len(named) else ""
        cli.warn(f"{cli.safe(path)}: no game id on line {', '.join(named)}{more}.")

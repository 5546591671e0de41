"""Games that the user names: ids, viewer URLs, or index files and archives that they have."""

import re
import zipfile
from collections.abc import Iterable, Iterator
from pathlib import Path

from mj_common import cli
from mj_common.errors import MjError
from mj_common.tenhou_id import find_ids
from mj_common.text import text_of
from mj_crawler import index
from mj_crawler.index import MAX_INDEX_BYTES, Listing
from mj_crawler.responses import TryAgain, gunzip

_LINES_TO_NAME = 10
_BATCH = 10_000
_LINE = re.compile(r"[^\r\n]*+(?:\r\n?|\n|$)")  # a list of all lines could fill the memory
_WORD = re.compile(r"\w", re.ASCII)


def read_ids(path: Path) -> Iterator[list[Listing]]:
    """The games in a file, a batch at a time."""
    found = 0
    try:
        for listings in read_archive(path) if _is_zip(path) else _read_file(path):
            found += len(listings)
            yield listings
    except TryAgain as error:
        raise MjError(f"Cannot read {cli.safe(path)}: it holds {error}.") from error
    if not found:
        raise MjError(
            f"Found no game id in {cli.safe(path)}. --ids takes ids such as "
            "2026010100gm-00a9-0000-0123abcd, viewer URLs, an scc file, or a zip of scc files."
        )


def read_archive(path: Path) -> Iterator[list[Listing]]:
    for name, content in index.scc_members(path):
        try:
            yield index.parse_scc(content) if content else []
        except TryAgain as error:
            cli.warn(f"Left out {cli.safe(f'{path}/{name}')}: it holds {error}.")


def _is_zip(path: Path) -> bool:
    if not path.is_file():  # a pipe can be read only once
        return False
    with path.open("rb") as file:
        return file.read(4) == b"PK\x03\x04" or zipfile.is_zipfile(file)


def _read_file(path: Path) -> Iterator[list[Listing]]:
    with path.open("rb") as file:
        content = gunzip(file.read(MAX_INDEX_BYTES + 1), MAX_INDEX_BYTES)
    if re.match(rb"\W*\d\d:\d\d \| \d+ \|", content):
        yield index.parse_scc(content)
    else:
        yield from _read_lines((line[0] for line in _LINE.finditer(text_of(content))), path)


def _read_lines(lines: Iterable[str], path: Path) -> Iterator[list[Listing]]:
    batch: list[Listing] = []
    with_id = without_id = 0
    named = []
    for number, line in enumerate(lines, start=1):
        if line.lstrip().startswith("#") or not _WORD.search(line):
            continue
        if games := find_ids(line):
            with_id += 1
            batch += map(Listing, games)
        elif (without_id := without_id + 1) <= _LINES_TO_NAME:
            named.append(str(number))
        if len(batch) >= _BATCH:
            yield batch
            batch = []
    yield batch
    if with_id and without_id:
        more = f" and {without_id - len(named):,} more" if without_id > len(named) else ""
        cli.warn(f"{cli.safe(path)}: no game id on line {', '.join(named)}{more}.")

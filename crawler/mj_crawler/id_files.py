"""Games that the user names: ids, viewer URLs, or index files and archives that they have."""

import re
import zipfile
from collections.abc import Iterator
from pathlib import Path

from mj_crawler import index
from mj_crawler.client import TryAgain, gunzip
from mj_crawler.index import MAX_INDEX_BYTES, Listing
from mj_datasets import cli
from mj_datasets.errors import MjError
from mj_datasets.tenhou_id import find_ids

_LINES_TO_NAME = 10


def read_ids(path: Path) -> Iterator[list[Listing]]:
    """The games in a file, a batch at a time."""
    found = 0
    try:
        for listings in read_archive(path) if _is_zip(path) else [_read_file(path)]:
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


def _read_file(path: Path) -> list[Listing]:
    with path.open("rb") as file:
        content = gunzip(file.read(MAX_INDEX_BYTES + 1), MAX_INDEX_BYTES)
    if re.match(rb"\W*\d\d:\d\d \| \d+ \|", content):
        return index.parse_scc(content)
    listings: list[Listing] = []
    without_id = []
    # Ids are ASCII, so without the zero bytes they read the same in any encoding.
    for number, line in enumerate(content.replace(b"\0", b"").splitlines(), start=1):
        text = line.decode("ascii", errors="ignore").strip()
        if not text.startswith("#") and re.search(r"\w", text):
            games = find_ids(text)
            listings += map(Listing, games)
            if not games:
                without_id.append(number)
    if listings and without_id:
        more = len(without_id) - _LINES_TO_NAME
        cli.warn(
            f"{cli.safe(path)}: no game id on line "
            + ", ".join(map(str, without_id[:_LINES_TO_NAME]))
            + (f" and {more:,} more." if more > 0 else ".")
        )
    return listings

"""Downloading a yearly archive, which has some 500 MB, so that a break costs nothing."""

import re
import zipfile
from http import HTTPStatus
from pathlib import Path

from mj_common import cli, files
from mj_crawler.client import Client, chunks
from mj_crawler.responses import TryAgain

MAX_ARCHIVE_BYTES = 4 * 2**30

_MB = 10**6


def download_archive(client: Client, path: Path) -> None:
    """The site's archive of that name."""
    part, etag = Path(f"{path}.part"), Path(f"{path}.etag")
    furthest = files.size_of(part)

    def attempt() -> None:
        nonlocal furthest
        try:
            _fetch_the_rest(client, path.name, part, etag)
        except TryAgain:
            if files.size_of(part) <= furthest:
                raise
            furthest = files.size_of(part)
            return  # it broke off further on than ever, which uses up no attempt
        etag.unlink(missing_ok=True)
        if not zipfile.is_zipfile(part):
            part.unlink(missing_ok=True)
            raise TryAgain("a zip that is cut short or damaged")
        part.replace(path)

    while not path.exists():
        client.retry(attempt)


def _fetch_the_rest(client: Client, name: str, part: Path, etag: Path) -> None:
    headers = {"Accept-Encoding": "identity"}
    if have := files.size_of(part):
        headers["Range"] = f"bytes={have}-"
        if files.size_of(etag):
            headers["If-Range"] = etag.read_text("latin-1")
    with client.request(f"/sc/raw/{name}", headers) as response:
        if response.status_code == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:
            return  # all had arrived
        start = 0  # a server is free to ignore the range and send everything
        if response.status_code == HTTPStatus.PARTIAL_CONTENT:
            sent = re.match(r"bytes (\d{1,15})-", response.headers.get("Content-Range", ""))
            if not sent or (start := int(sent[1])) > have:
                raise TryAgain("another part of the archive than was asked for")
        if start == 0:
            # Look before writing: an error page must not replace hundreds of megabytes.
            if (first := response.raw.read(2, decode_content=False)) != b"PK":
                raise TryAgain("a page that is not a zip")
            files.write_bytes(part, first)
            edition = response.headers.get("ETag", "")
            if not edition or edition.startswith("W/"):  # If-Range takes no weak one
                edition = response.headers.get("Last-Modified", "")
            files.write_bytes(etag, edition.encode("latin-1"))
            start = len(first)
        total = (start + (response.raw.length_remaining or 0)) // _MB
        with part.open("ab") as file, cli.Progress(name, total, "MB", done=start // _MB) as bar:
            file.truncate(start)
            for chunk in chunks(response):
                file.write(chunk)
                file.flush()
                bar.advance(file.tell() // _MB - bar.done)
                if file.tell() > MAX_ARCHIVE_BYTES:
                    return  # the check that follows throws it away

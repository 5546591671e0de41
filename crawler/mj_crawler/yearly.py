"""Downloading a yearly archive, which has some 500 MB, so that a break costs nothing."""

import re
from http import HTTPStatus
from pathlib import Path

import requests

from mj_common import cli, files
from mj_crawler import index
from mj_crawler.client import Advanced, Client, TryAgain, chunks

MAX_ARCHIVE_BYTES = 4 * 2**30

_MB = 10**6


class YearlyArchive:
    def __init__(self, client: Client, year: int, folder: Path) -> None:
        self.name = f"scraw{year}.zip"
        self.path = folder / self.name
        self._client = client
        self._partial = folder / f"{self.name}.part"
        self._edition = folder / f"{self.name}.etag"  # of which the partial file is a beginning
        self._furthest = self._have()

    def download(self) -> None:
        if not self.path.exists():
            self._client.persist(self._attempt)

    def _have(self) -> int:
        return self._partial.stat().st_size if self._partial.exists() else 0

    def _attempt(self) -> None:
        try:
            self._fetch_the_rest()
        except TryAgain as error:
            if self._have() <= self._furthest:
                raise
            self._furthest = self._have()
            raise Advanced(str(error)) from error
        try:
            for _ in index.scc_members(self._partial):  # which checks their checksums
                pass
        except TryAgain:
            self._partial.unlink(missing_ok=True)
            raise
        self._partial.replace(self.path)
        self._edition.unlink(missing_ok=True)

    def _fetch_the_rest(self) -> None:
        have = self._have()
        headers = {"Accept-Encoding": "identity"}
        if have:
            headers["Range"] = f"bytes={have}-"
            if self._edition.exists() and (edition := self._edition.read_bytes()):
                headers["If-Range"] = edition.decode("latin-1")
        with self._client.request(f"/sc/raw/{self.name}", headers) as response:
            if response.status_code == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:
                return  # all had arrived
            start = _first_byte(response)
            if start > have:
                raise TryAgain("another part of the archive than was asked for")
            self._save(response, start)

    def _save(self, response: requests.Response, start: int) -> None:
        if start == 0:
            # Look before writing: an error page must not replace hundreds of megabytes.
            first = response.raw.read(2, decode_content=False)
            if first != b"PK":
                raise TryAgain("a page that is not a zip")
            self._partial.parent.mkdir(parents=True, exist_ok=True)
            self._partial.write_bytes(first)
            files.write_bytes(self._edition, _edition(response).encode("latin-1"))
            start = len(first)
        total = (start + (response.raw.length_remaining or 0)) // _MB
        with (
            self._partial.open("rb+") as file,
            cli.Progress(self.name, total, "MB", done=start // _MB) as progress,
        ):
            file.seek(start)
            file.truncate()
            for chunk in chunks(response):
                file.write(chunk)
                file.flush()
                progress.advance(file.tell() // _MB - progress.done)
                if file.tell() > MAX_ARCHIVE_BYTES:
                    return  # the check that follows throws it away


def _first_byte(response: requests.Response) -> int:
    """A server is free to ignore the range and send everything."""
    if response.status_code != HTTPStatus.PARTIAL_CONTENT:
        return 0
    found = re.match(r"bytes (\d{1,15})-", response.headers.get("Content-Range", ""))
    if not found:
        raise TryAgain("a part of the archive that does not say which it is")
    return int(found[1])


def _edition(response: requests.Response) -> str:
    etag = response.headers.get("ETag", "")
    strong = etag and not etag.startswith("W/")  # If-Range takes no other
    return etag if strong else response.headers.get("Last-Modified", "")

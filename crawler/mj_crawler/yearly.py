"""Downloading a yearly archive, which has some 500 MB, so that a break costs nothing."""

import re
from http import HTTPStatus
from pathlib import Path

import requests

from mj_common import cli, files
from mj_crawler import index
from mj_crawler.client import Client, chunks
from mj_crawler.responses import TryAgain

MAX_ARCHIVE_BYTES = 4 * 2**30

_MB = 10**6


class YearlyArchive:
    def __init__(self, client: Client, year: int, folder: Path) -> None:
        self.name = f"scraw{year}.zip"
        self.path = folder / self.name
        self._client = client
        self._partial = folder / f"{self.name}.part"
        self._validator = folder / f"{self.name}.etag"  # for If-Range
        self._furthest = self._partial_size()

    def download(self) -> None:
        while not self.path.exists():
            self._client.retry(self._attempt)

    def _partial_size(self) -> int:
        return self._partial.stat().st_size if self._partial.exists() else 0

    def _attempt(self) -> None:
        try:
            self._fetch_the_rest()
        except TryAgain:
            if self._partial_size() <= self._furthest:
                raise
            self._furthest = self._partial_size()
            return  # it broke off further on than ever, which uses up no attempt
        try:
            for _ in index.scc_members(self._partial):  # which checks their checksums
                pass
        except TryAgain:
            self._partial.unlink(missing_ok=True)
            raise
        self._partial.replace(self.path)
        self._validator.unlink(missing_ok=True)

    def _fetch_the_rest(self) -> None:
        have = self._partial_size()
        headers = {"Accept-Encoding": "identity"}
        if have:
            headers["Range"] = f"bytes={have}-"
            if self._validator.exists() and (validator := self._validator.read_bytes()):
                headers["If-Range"] = validator.decode("latin-1")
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
            files.write_bytes(self._validator, _validator(response).encode("latin-1"))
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


def _validator(response: requests.Response) -> str:
    etag = response.headers.get("ETag", "")
    strong = etag and not etag.startswith("W/")  # If-Range takes no other
    return etag if strong else response.headers.get("Last-Modified", "")

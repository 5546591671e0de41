"""What a response can come to: the ways in which it fails, and its unpacked body."""

import gzip
import io
import zlib

from mj_common.errors import MjError


class Gone(Exception):
    """The site says that it has no such thing."""


class TryAgain(Exception):
    """This request failed, and a later one may not."""


class Refusal(TryAgain):
    """No connection, or a 429: this may be the site keeping us out."""


class Stopped(MjError):
    """More requests now would be useless or unwelcome."""


def is_gzip(data: bytes) -> bool:
    return data.startswith(b"\x1f\x8b")


def gunzip(data: bytes, max_bytes: int) -> bytes:
    """Judges by content: logs come gzipped unasked, and a .gz file may be gzipped once more."""
    for _ in range(2):
        if is_gzip(data):
            try:
                data = gzip.GzipFile(fileobj=io.BytesIO(data)).read(max_bytes + 1)
            except (EOFError, OSError, zlib.error) as error:
                raise TryAgain("gzip data that is cut short or damaged") from error
        if len(data) > max_bytes:
            raise TryAgain(f"more than {max_bytes // 2**20} MiB of content")
    return data

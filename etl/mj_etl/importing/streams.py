"""Forward-only byte streams that cannot unpack without end, and the compressions around them."""

import bz2
import gzip
import io
import lzma
import sqlite3
import sys
import tarfile
import zipfile
import zlib
from collections.abc import Callable
from typing import Any, Protocol

from mj_datasets.store.logs import MAX_LOG_BYTES
from mj_etl.importing.rejection import Reason, Refused

# Not zstandard, whose reader takes a file that was cut short for a whole one.
if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

MIB = 2**20
MAX_EXPANSION = 1000
"""A file may unpack to this many times its size, plus the allowance. Logs reach about 40."""
EXPANSION_ALLOWANCE = 256 * MIB
GARBLED = "its packing is broken, or fails its checksum"
_STEP = 2**16

DAMAGE = (
    EOFError,
    MemoryError,  # which a header alone can bring about, by the size of its dictionary
    OSError,
    UnicodeDecodeError,  # from SQLite's own message about a damaged database
    lzma.LZMAError,
    sqlite3.DatabaseError,
    tarfile.TarError,
    zipfile.BadZipFile,
    zlib.error,
    zstd.ZstdError,
)


class Readable(Protocol):
    def read(self, size: int, /) -> bytes: ...


def refusal(error: Exception, stream: object = None) -> Refused:
    if isinstance(error, MemoryError):
        detail = "unpacking it needs more memory than there is; unpack it first"
        return Refused(Reason.TOO_LARGE, detail, stream)
    if isinstance(error, zstd.ZstdError) and "too much memory" in str(error):
        detail = "zstd packed it with a window over 128 MiB; unpack it with zstd -d --long=31"
        return Refused(Reason.UNSUPPORTED, detail, stream)
    if isinstance(error, sqlite3.DatabaseError):
        return Refused(Reason.DAMAGED, "the database is malformed", stream)
    if isinstance(error, OSError) and error.strerror:
        return Refused(Reason.UNREADABLE, error.strerror, stream)
    return Refused(Reason.DAMAGED, "cut short" if type(error) is EOFError else GARBLED, stream)


class Stream:
    """Reads `source`, which lies inside `outer`, or else is a file or a row of `size` bytes."""

    def __init__(self, source: Readable, outer: "Stream | None" = None, size: int = 0) -> None:
        self.source, self._outer = source, outer
        self._root: Stream = outer._root if outer else self
        self.depth: int = outer.depth + 1 if outer else 0
        self.last_read = b""
        self._bytes_left = EXPANSION_ALLOWANCE + MAX_EXPANSION * size
        self._peeked = b""
        self._position = 0

    def peek(self, size: int) -> bytes:
        if len(self._peeked) < size:
            self._peeked += self._pull(size - len(self._peeked))
        return self._peeked[:size]

    def read(self, size: int) -> bytes:
        if not 0 <= size <= MAX_LOG_BYTES:  # only a tar's extended header can ask for this
            raise Refused(Reason.DAMAGED, f"a header claims to be {size:,} bytes long", self)
        self.last_read = self.peek(size)
        self._peeked = self._peeked[size:]
        self._position += len(self.last_read)
        return self.last_read

    def read_all(self, limit: int) -> io.BytesIO:
        """To the end, or just past `limit`. In steps, because readers allocate what is asked."""
        content = io.BytesIO()
        while content.write(self.read(_STEP)) == _STEP and content.tell() <= limit:
            pass
        return content

    def tell(self) -> int:
        return self._position

    def seek(self, position: int) -> int:
        if position < self._position:
            raise Refused(Reason.DAMAGED, "a header points backwards", self)
        while self._position < position and self.read(min(position - self._position, MIB)):
            pass
        return self._position

    def seekable(self) -> bool:
        return False

    def _pull(self, size: int) -> bytes:
        try:
            data = self.source.read(size)
        except tarfile.ReadError as error:  # a member that ends early is its archive's fault
            raise Refused(Reason.DAMAGED, "cut short", self._outer) from error
        except DAMAGE as error:
            raise refusal(error, self) from error
        self._root._bytes_left -= len(data)
        if self._root._bytes_left < 0:
            detail = f"unpacks to more than {MAX_EXPANSION:,} times its size"
            raise Refused(Reason.TOO_LARGE, detail, self._root)
        return data


_DECOMPRESSORS: dict[bytes, Callable[[Any], Readable]] = {
    b"\x1f\x8b": lambda stream: gzip.GzipFile(fileobj=stream, mode="rb"),
    b"BZh": bz2.BZ2File,
    b"\xfd7zXZ\x00": lzma.LZMAFile,
    b"\x28\xb5\x2f\xfd": zstd.ZstdFile,
    b"\x50\x2a\x4d\x18": zstd.ZstdFile,  # pzstd begins with a skippable frame
}


def decompressed(stream: Stream) -> Stream | None:
    """What is inside `stream`, if it is compressed."""
    head = stream.peek(8)
    for magic, decompressor in _DECOMPRESSORS.items():
        if head.startswith(magic):
            return Stream(decompressor(stream), stream)
    return None

"""Finding every log under some paths, by content alone, through any layers of packing."""

import io
import os
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import closing
from pathlib import Path
from typing import BinaryIO, cast

from mj_common.errors import MjError
from mj_common.files import expanded, size_of
from mj_common.tenhou_id import find_id
from mj_common.text import text_of
from mj_datasets.store.logs import MAX_LOG_BYTES, Log
from mj_datasets.store.salvage import Wreck
from mj_etl import formats
from mj_etl.importing import archives, databases
from mj_etl.importing.rejection import Reason, Refused, Rejection
from mj_etl.importing.streams import DAMAGE, MIB, Stream, decompressed, refusal

MAX_DEPTH = 8
"""Layers of packing. A gzipped log in a zip in a .tar.xz has four."""

Found = Iterator[Log | Rejection]

_HEAD_BYTES = 512
_MACOS_METADATA = (b"\x00\x05\x16\x07", b"\x00\x00\x00\x01Bud1")  # ._NAME and .DS_Store
_OTHER_PACKING = {
    b"7z\xbc\xaf\x27\x1c": "7-Zip",
    b"Rar!\x1a\x07": "RAR",
    b"\x04\x22\x4d\x18": "LZ4",
}


def find_logs(paths: Iterable[Path]) -> Found:
    """Each log under `paths`, unpacked, and a rejection for each file that holds none."""
    return iter(Walk(paths))


class Walk:
    """`find_logs`, which also knows how far it has come and can leave files out."""

    def __init__(self, paths: Iterable[Path], leave_out: Collection[Path] = ()) -> None:
        self._paths = list(map(expanded, paths))
        for path in self._paths:
            if not os.path.lexists(path):
                raise MjError(f"There is no file or folder {path}. Check the path.")
        self._left_out = {path.name: path.resolve() for path in leave_out}
        self._total_bytes = self._done_bytes = 0
        self._bytes_into_file: Callable[[], float] = int

    @property
    def fraction(self) -> float:
        return min((self._done_bytes + self._bytes_into_file()) / max(self._total_bytes, 1), 1)

    def __iter__(self) -> Found:
        self._total_bytes = sum(size_of(file) for file in self._files() if isinstance(file, Path))
        for file in self._files():
            if isinstance(file, Rejection):
                yield file
            else:
                yield from self._in_file(file)
                self._done_bytes += size_of(file)

    def _files(self) -> Iterator[Path | Rejection]:
        """In order of name. Links are followed, but into no folder twice."""
        waiting, visited = list(map(str, reversed(self._paths))), set()
        while waiting:
            path = Path(waiting.pop())
            try:
                if path.is_file():
                    left_out = self._left_out.get(path.name)
                    if not left_out or path.resolve() != left_out:
                        yield path
                elif not path.is_dir():
                    detail = "a broken link, a pipe or a device"
                    yield Rejection(str(path), Reason.UNREADABLE, detail)
                elif (real := path.resolve()) not in visited:
                    visited.add(real)
                    waiting += sorted(map(str, path.iterdir()), reverse=True)
            except OSError as error:
                yield Rejection(str(path), Reason.UNREADABLE, error.strerror or str(error))

    def _in_file(self, path: Path) -> Found:
        try:
            with path.open("rb") as file:
                self._bytes_into_file = file.tell
                yield from self._in_stream(Stream(file, size=size_of(path)), str(path), path)
        except OSError as error:
            yield Rejection(str(path), Reason.UNREADABLE, error.strerror or str(error))
        finally:
            self._bytes_into_file = int

    def _in_stream(self, stream: Stream, source: str, path: Path | None = None) -> Found:
        """`path` is given where the stream is a file on disk, as it lies there."""
        try:
            try:
                yield from self._unpack(stream, source, path)
            except DAMAGE as error:
                raise refusal(error) from error
        except Refused as refused:
            if refused.stream not in (None, stream):
                raise
            yield Rejection(source, refused.reason, refused.detail)

    def _unpack(self, stream: Stream, source: str, path: Path | None) -> Found:
        if stream.depth > MAX_DEPTH:
            raise Refused(Reason.TOO_DEEP, f"more than {MAX_DEPTH} layers of packing")
        head = stream.peek(_HEAD_BYTES)
        if archives.is_tar(head):  # first, because a tar begins with a name, which can be anything
            yield from self._in_archive(archives.tar_members(stream), source)
        elif inner := decompressed(stream):
            yield from self._in_stream(inner, source)
        elif archives.is_zip(head):
            file = cast(BinaryIO, stream.source) if path else archives.in_memory(stream)
            yield from self._in_archive(archives.zip_members(stream, file), source)
        elif path and databases.is_damaged_store(path, head):
            yield from _in_damaged_store(path)
        elif databases.is_database(head):
            yield from self._in_database(stream, source, path)
        elif not head.startswith(_MACOS_METADATA):
            yield _read_log(stream, source)

    def _in_archive(self, members: Iterable[archives.Member], source: str) -> Found:
        for name, member in members:
            if isinstance(member, Refused):
                yield Rejection(f"{source}/{name}", member.reason, member.detail)
            else:
                yield from self._in_stream(member, f"{source}/{name}")

    def _in_database(self, stream: Stream, source: str, path: Path | None) -> Found:
        fraction, only_listed = 0.0, 0
        if path:
            size = size_of(path)
            self._bytes_into_file = lambda: fraction * size
            database = databases.open_file(path, stream.peek(_HEAD_BYTES))
        else:
            database = databases.open_bytes(archives.in_memory(stream))
        with closing(database):
            for row in databases.rows(database):
                fraction, name = row.fraction, f"{source}/{row.key}"
                if not row.content:
                    only_listed += 1
                elif not row.usable:
                    yield Rejection(name, Reason.DAMAGED, "its database marks it as not usable")
                else:
                    yield from self._in_stream(Stream(io.BytesIO(row.content), stream), name)
        if only_listed:
            detail = f"{only_listed:,} rows list a game without its log"
            yield Rejection(source, Reason.NOT_DOWNLOADED, detail, only_listed)


def _in_damaged_store(path: Path) -> Found:
    with Wreck(path) as wreck:
        yield from wreck.logs()
    if wreck.lost != 0:
        lost = wreck.lost or "perhaps some"
        detail = f"{len(wreck.saved):,} logs could still be read, and {lost} are lost"
        yield Rejection(str(path), Reason.DAMAGED, detail, wreck.lost or 1)


def _read_log(stream: Stream, source: str) -> Log:
    for magic, name in _OTHER_PACKING.items():
        if stream.peek(len(magic)) == magic:
            raise Refused(Reason.UNSUPPORTED, f"a {name} file; unpack it first")
    data = stream.read_all(MAX_LOG_BYTES).getvalue()
    if not data.strip():
        raise Refused(Reason.EMPTY, "there is nothing in it")
    if len(data) > MAX_LOG_BYTES:
        raise Refused(Reason.TOO_LARGE, f"a log may have {MAX_LOG_BYTES // MIB} MiB at most")
    log_format = formats.recognise(data)
    if log_format is None:
        detail = "expected mjlog XML, mjai, tenhou.net/6 or a Mahjong Soul record in JSON"
        if find_id(text_of(data[:4096])):
            detail = "it only names games; mj-crawl --ids downloads them"
        raise Refused(Reason.NOT_A_LOG, detail)
    found = find_id(source.replace("\\", "/").rpartition("/")[2])
    return Log(found.text if found else None, source, log_format, data)

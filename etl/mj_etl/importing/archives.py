"""The members of zip and tar archives, as streams. Nothing is written to disk."""

import bz2
import copy
import io
import stat
import tarfile
import zipfile
from collections.abc import Iterator
from typing import IO, Any, cast

from mj_etl.importing.rejection import Reason, Refused
from mj_etl.importing.streams import GARBLED, MIB, Readable, Stream

MAX_BYTES_IN_MEMORY = 512 * MIB
"""A zip or a database cannot be read as a stream, so one inside another file is held whole."""

Member = tuple[str, Stream | Refused]

_ZIP_ENCRYPTED = 0x1
_SAFE_TO_READ = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
_END_OF_TAR = bytes(tarfile.BLOCKSIZE)
_LINK = "a link or a device, which holds nothing itself"


def is_zip(head: bytes) -> bool:
    return head.startswith((b"PK\x03\x04", b"PK\x05\x06"))


def is_tar(head: bytes) -> bool:
    if b"\0" not in head:  # text, as most often
        return False
    try:
        tarfile.TarInfo.frombuf(head, "utf-8", "surrogateescape")
    except tarfile.HeaderError:
        return False
    return True


def in_memory(stream: Stream) -> io.BytesIO:
    content = stream.read_all(MAX_BYTES_IN_MEMORY)
    if content.tell() > MAX_BYTES_IN_MEMORY:
        limit = f"a zip or a database inside another file may have {MAX_BYTES_IN_MEMORY // MIB} MiB"
        raise Refused(Reason.TOO_LARGE, f"{limit}; unpack the outer file and import what it holds")
    return content


def zip_members(stream: Stream, file: IO[bytes]) -> Iterator[Member]:
    try:
        archive = zipfile.ZipFile(file)
    except (zipfile.BadZipFile, NotImplementedError, ValueError) as error:
        detail = "the zip's directory is missing or broken; was its download cut short?"
        raise Refused(Reason.DAMAGED, detail) from error
    with archive:
        for member in archive.infolist():
            if not member.filename.endswith("/"):
                yield member.filename, _open_zip_member(archive, member, stream)


def _open_zip_member(
    archive: zipfile.ZipFile, member: zipfile.ZipInfo, outer: Stream
) -> Stream | Refused:
    if member.flag_bits & _ZIP_ENCRYPTED:
        return Refused(Reason.UNSUPPORTED, "it is encrypted; unpack it first")
    if stat.S_ISLNK(member.external_attr >> 16):
        return Refused(Reason.NOT_A_LOG, _LINK)
    try:
        return Stream(_bounded_reader(archive, member), outer)
    except NotImplementedError:
        return Refused(Reason.UNSUPPORTED, "the zip packs it by a rare method; unpack it first")
    except (zipfile.BadZipFile, OSError, OverflowError, ValueError):
        return Refused(Reason.DAMAGED, GARBLED)


def _bounded_reader(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> Readable:
    """Except for deflate, zipfile unpacks all that it reads at once, however much that gives."""
    if member.compress_type != zipfile.ZIP_BZIP2:
        file = archive.open(member)
        return file if member.compress_type in _SAFE_TO_READ else _SmallReads(file)
    # Its smallest read of bzip2 can give gigabytes. That format has a checksum of its own.
    packed: Any = copy.copy(member)
    packed.compress_type, packed.file_size = zipfile.ZIP_STORED, member.compress_size
    packed.CRC = None
    return bz2.BZ2File(archive.open(packed))


class _SmallReads:
    _STEP = 4096  # of LZMA, which cannot unpack to more than 32 MiB

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file

    def read(self, size: int) -> bytes:
        steps = range(size, 0, -self._STEP)
        return b"".join(self._file.read(min(left, self._STEP)) for left in steps)


def tar_members(stream: Stream) -> Iterator[Member]:
    """Reads to the very end, which finds tars joined by `cat` and lets a checksum be checked."""
    while stream.peek(1):
        try:
            yield from _members_of_one_tar(stream)
        except (ValueError, RecursionError) as error:
            raise Refused(Reason.DAMAGED, "a tar header is broken") from error
        while (block := stream.peek(tarfile.BLOCKSIZE)) and not block.strip(b"\0"):
            stream.read(len(block))


def _members_of_one_tar(stream: Stream) -> Iterator[Member]:
    with tarfile.open(fileobj=cast(Any, stream), mode="r:") as archive:
        while member := archive.next():
            cast(Any, archive).members.clear()  # or memory would grow with the archive
            if member.isfile():
                yield member.name, Stream(cast(IO[bytes], archive.extractfile(member)), stream)
            elif not member.isdir():
                yield member.name, Refused(Reason.NOT_A_LOG, _LINK)
    # tarfile takes a missing or broken header for the end of the archive.
    if stream.last_read != _END_OF_TAR:
        raise Refused(Reason.DAMAGED, f"the tar breaks off at byte {stream.tell():,}")

"""The rows that lie in a SQLite file, found page by page (sqlite.org/fileformat.html).

SQLite reaches a row through the pages above it, so with one of those it loses hundreds of rows
that are whole. This asks each page what it holds, and trusts nothing that it reads.
"""

import struct
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, NamedTuple

PAGE = 4096  # SQLite's default, which every store has
_FILE_HEADER, _WAL_HEADER, _FRAME_HEADER = 100, 32, 24
_TABLE_LEAF, _INDEX_LEAF, _INDEX_INTERIOR = 13, 10, 2
_INTEGER_BYTES = {1: 1, 2: 2, 3: 3, 4: 4, 5: 6, 6: 8}
_CONSTANTS = {0: None, 8: 0, 9: 1}
_GARBLED = (LookupError, ValueError, struct.error)


class Cell(NamedTuple):
    rowid: int | None
    """None in an index, or in a table without rowids."""
    page: int
    start: int
    size: int
    """Of its record, which may go on in other pages."""


class Pages(ExitStack):
    """Those of a file, and the newer ones in its write-ahead log. Nothing is written to either."""

    def __init__(self, path: Path) -> None:
        super().__init__()
        file, starts = self.enter_context(path.open("rb")), range(0, path.stat().st_size, PAGE)
        self._places = {1 + start // PAGE: (file, start) for start in starts}
        with suppress(FileNotFoundError):
            journal = self.enter_context(Path(f"{path}-wal").open("rb"))  # noqa: SIM115
            salt = journal.read(_WAL_HEADER)[16:24]  # frames with another are stale
            while len(frame := journal.read(_FRAME_HEADER + PAGE)) > PAGE and frame[8:16] == salt:
                self._places[int.from_bytes(frame[:4])] = journal, journal.tell() - PAGE

    def cells(self) -> Iterator[Cell]:
        for number in self._places:
            page, header = self._page(number), _FILE_HEADER if number == 1 else 0
            if (kind := page[header]) not in (_TABLE_LEAF, _INDEX_LEAF, _INDEX_INTERIOR):
                continue
            child = 4 if kind == _INDEX_INTERIOR else 0  # bytes that name the page below
            for index in range(min(int.from_bytes(page[header + 3 : header + 5]), PAGE // 4)):
                with suppress(*_GARBLED):
                    (start,) = struct.unpack_from(">H", page, header + 8 + child + 2 * index)
                    size, start = _varint(page, start + child)
                    rowid, start = _varint(page, start) if kind == _TABLE_LEAF else (None, start)
                    yield Cell(rowid, number, start, size)

    def record(self, cell: Cell, most_bytes: int) -> list[Any]:
        """A cell's values; none if they are too large, garbled, or partly lost."""
        with suppress(*_GARBLED):
            return _values(self._payload(cell)) if cell.size <= most_bytes else []
        return []

    def _payload(self, cell: Cell) -> bytes:
        most, least = PAGE - 35, (PAGE - 12) * 32 // 255 - 23
        local = cell.size if cell.size <= most else least + (cell.size - least) % (PAGE - 4)
        end = cell.start + (local if local <= most else least)
        page = self._page(cell.page)
        payload, following = bytearray(page[cell.start : end]), page[end : end + 4]
        while len(payload) < cell.size:
            page = self._page(int.from_bytes(following))
            payload += page[4:]
            following = page[:4]
        return bytes(payload[: cell.size])

    def _page(self, number: int) -> bytes:
        file, start = self._places[number]
        file.seek(start)
        return file.read(PAGE).ljust(PAGE, b"\0")


def _varint(data: bytes, start: int) -> tuple[int, int]:
    value = 0
    for at in range(start, start + 8):
        value = value << 7 | data[at] & 0x7F
        if data[at] < 0x80:
            return value, at + 1
    raise ValueError("no number of ours is so large")


def _values(record: bytes) -> list[Any]:
    (start, at), values = _varint(record, 0), list[Any]()
    header_end = start
    while at < header_end:
        type, at = _varint(record, at)
        if type in _CONSTANTS:
            values.append(_CONSTANTS[type])
            continue
        size = (type - 12) // 2 if type >= 12 else _INTEGER_BYTES[type]
        data, start = record[start : start + size], start + size
        if type < 12:
            values.append(int.from_bytes(data, signed=True))
        else:
            values.append(data.decode(errors="replace") if type % 2 else data)
    return values

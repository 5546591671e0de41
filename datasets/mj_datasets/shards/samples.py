"""The tar of a shard: a WebDataset in which one sample is one game."""

import io
import json
import tarfile
import threading
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache
from typing import Any

import numpy as np
import zstandard
from numpy.lib import format as npy
from numpy.typing import NDArray

from mj_engine.rules.decisions import ACTION, OUTCOME, Decisions
from mj_engine.rules.events import EVENT
from mj_engine.rules.game import Game, PlayerInfo
from mj_engine.rules.ruleset import Rules

ARRAYS: dict[str, np.dtype[Any]] = {
    "events": EVENT,
    "features": np.dtype(np.uint8),
    "actions": ACTION,
    "hidden": np.dtype(np.uint8),
    "outcomes": OUTCOME,
}
MAX_ARRAY_BYTES = 2**28
"""A long game's features have one megabyte."""

_SUFFIX = ".npy.zst"
# A row mostly repeats the one before, so a small table of long matches finds all there is to find.
_COMPRESSION = zstandard.ZstdCompressionParameters.from_level(1, min_match=7, hash_log=11)
_NPY_PREAMBLE = 10  # the magic string, the version, and two bytes for the header's length
_DESCRIPTIONS = {dtype: npy.dtype_to_descr(dtype) for dtype in ARRAYS.values()}
_of_thread = threading.local()


@dataclass(frozen=True, eq=False)
class Sample:
    """One game of a shard. Its arrays are unpacked anew at each use."""

    members: Mapping[str, Any]
    """As webdataset yields them."""

    @property
    def game_id(self) -> str:
        return self.members["__key__"]

    @property
    def header(self) -> dict[str, Any]:
        return json.loads(self.members["json"])

    def array(self, name: str, rows: int | None = None) -> NDArray[Any]:
        """One of ARRAYS, read-only. Packed rows come flat unless their number is given."""
        packed = self.members[name + _SUFFIX]
        if not 0 <= zstandard.frame_content_size(packed) <= MAX_ARRAY_BYTES:
            raise ValueError(f"the {name} of {self.game_id} are too large")
        try:
            raw = _decompressor().decompress(packed)
        except zstandard.ZstdError as error:
            raise ValueError(f"the {name} of {self.game_id} are cut short or damaged") from error
        # np.load takes longer to parse the header than zstd to unpack a small array.
        start = _NPY_PREAMBLE + int.from_bytes(raw[_NPY_PREAMBLE - 2 : _NPY_PREAMBLE], "little")
        values = np.frombuffer(raw, ARRAYS[name], offset=start)
        if rows is None or values.dtype.names:
            return values
        return values.reshape(rows, len(values) // max(rows, 1))

    def decisions(self) -> Decisions:
        actions = self.array("actions")
        features, hidden = (self.array(name, len(actions)) for name in ("features", "hidden"))
        return Decisions(features, actions, hidden, self.array("outcomes"))

    def game(self) -> Game:
        """The game, ready for replay. It claims no results but the final scores."""
        header = self.header
        return Game(
            events=self.array("events").copy(),
            rules=Rules(**header["rules"]),
            final_scores=tuple(header["scores"]),
            players=tuple(PlayerInfo(**player) for player in header["players"]),
            game_id=self.game_id,
            date=header["date"] and datetime.fromisoformat(header["date"]),
            room=header["room"],
            lobby=header["lobby"],
        )


def read_samples(tar: bytes, arrays: Collection[str] | None = None) -> Iterator[Sample]:
    """The games in a tar, with only the named arrays, or else with every member."""
    from webdataset import tariterators  # loads torch, which a build does without

    endings = "" if arrays is None else tuple(f".{name}{_SUFFIX}" for name in arrays)
    with tarfile.open(fileobj=io.BytesIO(tar), mode="r:") as archive:
        files = [
            {"fname": each.name, "data": tar[each.offset_data : each.offset_data + each.size]}
            for each in archive
            if each.name.endswith(endings)
        ]
    return map(Sample, tariterators.group_by_keys(file | {"__url__": ""} for file in files))


class TarWriter:
    """Collects games into a tar whose bytes depend on nothing but them."""

    def __init__(self) -> None:
        self._tar = io.BytesIO()
        self._compressor = zstandard.ZstdCompressor(compression_params=_COMPRESSION)

    def add(self, game: Game, decisions: Decisions, **facts: Any) -> None:
        """`facts` join the game's own in the JSON member."""
        header = {
            "game_id": game.game_id,
            "date": game.date and game.date.isoformat(),
            "room": game.room,
            "lobby": game.lobby,
            "rules": vars(game.rules),
            "players": [vars(player) for player in game.players],
            "decisions": len(decisions),
            **facts,
        }
        self._add_member(f"{game.game_id}.json", json.dumps(header).encode())
        for name, values in {"events": game.events, **vars(decisions)}.items():
            self._add_member(f"{game.game_id}.{name}{_SUFFIX}", self._pack(values))

    def finish(self) -> bytes:
        self._tar.write(bytes(2 * tarfile.BLOCKSIZE))
        return self._tar.getvalue()

    def _pack(self, values: NDArray[Any]) -> bytes:
        header = _npy_header(values.dtype, values.shape)
        return self._compressor.compress(header + values.reshape(-1).view(np.uint8).data)

    def _add_member(self, name: str, data: bytes) -> None:
        member = tarfile.TarInfo(name)
        member.size = len(data)
        # TarFile.close would pad the archive to 10 KiB, and so rename every shard.
        padding = bytes(-len(data) % tarfile.BLOCKSIZE)
        self._tar.writelines([member.tobuf(tarfile.USTAR_FORMAT), data, padding])


def _decompressor() -> zstandard.ZstdDecompressor:
    """Making one takes as long as unpacking a small array, and threads may not share it."""
    if not hasattr(_of_thread, "decompressor"):
        _of_thread.decompressor = zstandard.ZstdDecompressor()
    return _of_thread.decompressor


@lru_cache(maxsize=8192)
def _npy_header(dtype: np.dtype[Any], shape: tuple[int, ...]) -> bytes:
    header = io.BytesIO()
    fields = {"descr": _DESCRIPTIONS[dtype], "fortran_order": False, "shape": shape}
    npy.write_array_header_1_0(header, fields)
    return header.getvalue()

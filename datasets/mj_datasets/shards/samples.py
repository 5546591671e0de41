"""The tar of a shard: a WebDataset in which one sample is one game."""

import io
import json
import tarfile
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np
import zstandard
from numpy.lib import format as npy
from numpy.typing import NDArray

from mj_common.errors import MjError
from mj_datasets.shards.manifest import REBUILD
from mj_engine.features.declarations import BUILT_IN
from mj_engine.features.layout import Layout
from mj_engine.rules.decisions import ACTION, OUTCOME, Decisions
from mj_engine.rules.events import EVENT
from mj_engine.rules.game import Game, PlayerInfo
from mj_engine.rules.ruleset import Rules, rules_as_text, rules_from_text

if TYPE_CHECKING:
    from mj_engine.drivers.replay import Replay

ARRAYS: dict[str, np.dtype[Any]] = {
    "events": EVENT,
    "event_bytes": np.dtype(np.uint8),
    "features": np.dtype(np.uint8),
    "actions": ACTION,
    "hidden": np.dtype(np.uint8),
    "outcomes": OUTCOME,
}
MAX_ARRAY_BYTES = 2**28
"""A long game's features have one megabyte."""

_SUFFIX = ".npy.zst"
_LARGE = ("features", "hidden", "outcomes")
# A row mostly repeats the one before, so a small table of long matches finds all there is to find.
_COMPRESSION = zstandard.ZstdCompressionParameters.from_level(1, min_match=7, hash_log=9)
_NPY_PREAMBLE = 10  # the magic string, the version, and two bytes for the header's length
_DESCRIPTIONS = {dtype: npy.dtype_to_descr(dtype) for dtype in ARRAYS.values()}
_rules_from_text, _rules_as_text = lru_cache(rules_from_text), lru_cache(rules_as_text)


@dataclass(frozen=True, eq=False)
class Sample:
    """One game of a shard. Its arrays are unpacked anew at each use, or else replayed."""

    members: Mapping[str, Any]
    """As webdataset yields them."""
    layout: Layout = BUILT_IN
    """Of the features that it gives."""

    @property
    def game_id(self) -> str:
        return self.members["__key__"]

    @cached_property
    def header(self) -> dict[str, Any]:
        return json.loads(self.members["json"])

    @cached_property
    def moves(self) -> "Replay":
        """A replay without features."""
        return self._replayed(None)

    def actions(self) -> NDArray[np.void]:
        return self.moves.decisions.actions if self._is_lean else self.array("actions")

    def arrays(self, names: Iterable[str], rows: int) -> dict[str, NDArray[Any]]:
        """Some fields of `Decisions`, which has that many rows."""
        if self._is_lean:
            replayed = vars(self._replayed(self.layout).decisions)
            return {name: replayed[name] for name in names}
        arrays = {name: self.array(name, rows) for name in names}
        if not self.layout.is_built_in and "features" in arrays:
            from mj_engine.features.rows import Rows, finish_rows

            features = np.empty((rows, self.layout.width), np.uint8)
            features[:, : self.layout.built_in_width] = arrays["features"]
            players = len(self.header["scores"])
            finish_rows(Rows(features, self.actions(), None), self.layout, players, self.past)
            arrays["features"] = features
        return arrays

    def past(self) -> tuple[NDArray[np.void], NDArray[np.int32]]:
        """The events, and how many of them came before each decision."""
        return self.array("events"), self.moves.event_index

    def array(self, name: str, rows: int | None = None) -> NDArray[Any]:
        """A stored one of ARRAYS, read-only. Packed rows come flat unless their number is given."""
        if name == "events" and self._is_lean:
            return self.array("event_bytes", EVENT.itemsize).T.copy().view(EVENT)[:, 0]
        packed = self.members[name + _SUFFIX]
        if not 0 <= zstandard.frame_content_size(packed) <= MAX_ARRAY_BYTES:
            raise ValueError(f"the {name} of {self.game_id} are too large")
        try:
            raw = zstandard.decompress(packed)
        except zstandard.ZstdError as error:
            raise ValueError(f"the {name} of {self.game_id} are cut short or damaged") from error
        # np.load takes longer to parse the header than zstd to unpack a small array.
        start = _NPY_PREAMBLE + int.from_bytes(raw[_NPY_PREAMBLE - 2 : _NPY_PREAMBLE], "little")
        values = np.frombuffer(raw, ARRAYS[name], offset=start)
        if rows is None or values.dtype.names:
            return values
        return values.reshape(rows, len(values) // max(rows, 1))

    def decisions(self) -> Decisions:
        return Decisions(**self.arrays(Decisions.__annotations__, len(self.actions())))

    def game(self) -> Game:
        """The game, ready for replay. It claims no results but the final scores."""
        header, rules = self.header, self.header["rules"]
        return Game(
            events=self.array("events").copy(),
            rules=_rules_from_text(rules) if isinstance(rules, str) else Rules(**rules),
            final_scores=tuple(header["scores"]),
            players=tuple(PlayerInfo(**player) for player in header["players"]),
            game_id=self.game_id,
            date=header["date"] and datetime.fromisoformat(header["date"]),
            room=header["room"],
            lobby=header["lobby"],
            final_points=(),
        )

    @property
    def _is_lean(self) -> bool:
        return "actions" + _SUFFIX not in self.members

    def _replayed(self, layout: Layout | None) -> "Replay":
        from mj_engine.drivers.replay import ReplayError, of_seats, replay

        try:
            return of_seats(replay(self.game(), layout), self.header["seats"])
        except ReplayError as error:
            raise MjError(
                f"The stored game {self.game_id} is against the rules of this mjforge: {error}. "
                f"Make the dataset again with {REBUILD}."
            ) from error


def read_samples(
    tar: bytes, arrays: Collection[str] | None = None, layout: Layout = BUILT_IN
) -> Iterator[Sample]:
    """The games in a tar. Of the large arrays, they keep only those named, or else all."""
    from webdataset import tariterators  # loads torch, which a build does without

    unwanted = tuple(f".{n}{_SUFFIX}" for n in _LARGE if arrays is not None and n not in arrays)
    with tarfile.open(fileobj=io.BytesIO(tar), mode="r:") as archive:
        files = [
            {"fname": each.name, "data": tar[each.offset_data : each.offset_data + each.size]}
            for each in archive
            if not each.name.endswith(unwanted)
        ]
    games = tariterators.group_by_keys(file | {"__url__": ""} for file in files)
    return (Sample(members, layout) for members in games)


class TarWriter:
    """Collects games into a tar whose bytes depend on nothing but them."""

    def __init__(self, lean: bool = False) -> None:
        self._lean, self._tar = lean, io.BytesIO()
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
        arrays: dict[str, NDArray[Any]]
        if self._lean:
            # With each byte of all events together, they compress to two thirds the size.
            arrays = {"event_bytes": game.events[:, None].view(np.uint8).T.copy()}
            text = _terse(header, game)
        else:
            arrays, text = {"events": game.events, **vars(decisions)}, json.dumps(header).encode()
        members = {"json": text} | {n + _SUFFIX: self._pack(each) for n, each in arrays.items()}
        for suffix, data in members.items():
            member = tarfile.TarInfo(f"{game.game_id}.{suffix}")
            member.size, padding = len(data), bytes(-len(data) % tarfile.BLOCKSIZE)
            self._tar.writelines([member.tobuf(tarfile.USTAR_FORMAT), data, padding])

    def finish(self) -> bytes:
        self._tar.write(bytes(2 * tarfile.BLOCKSIZE))  # TarFile.close would pad it to 10 KiB
        return self._tar.getvalue()

    def _pack(self, values: NDArray[Any]) -> bytes:
        header = _npy_header(values.dtype, values.shape)
        return self._compressor.compress(header + values.reshape(-1).view(np.uint8).data)


def _terse(header: dict[str, Any], game: Game) -> bytes:
    """To fit one block of the tar: a second would make a lean shard a sixth larger."""
    header = header | {"rules": _rules_as_text(game.rules)}
    del header["game_id"]  # which is the sample's key
    text = json.dumps(header, separators=(",", ":"), ensure_ascii=False)
    return text.encode(errors="backslashreplace")


@lru_cache(maxsize=8192)
def _npy_header(dtype: np.dtype[Any], shape: tuple[int, ...]) -> bytes:
    header = io.BytesIO()
    fields = {"descr": _DESCRIPTIONS[dtype], "fortran_order": False, "shape": shape}
    npy.write_array_header_1_0(header, fields)
    return header.getvalue()

"""`manifest.json`: it alone says what a dataset is."""

import hashlib
import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from mj_common.checksums import is_intact, sealed
from mj_common.errors import MjError, UsageError
from mj_common.files import write_bytes

VERSION = 5
REBUILD = "mj-build-shards --rebuild, and the filters and --lean if its README.md shows them"
MANIFEST = "manifest.json"
REPORT = "report.jsonl"
RETIRED = "retired"
STAGING = "staging"
"""Where a build has the files of each shard that it is about to add, and a note of them."""
DAMAGED = "damaged"
"""A file here, named after a shard, tells the next build to make that shard again."""

SPLITS = ("train", "val", "test")
PLAY_TABLES = ("wins", "discards")
"""Shards before version 3 lack these, until a build adds them."""
TABLES = ("games", "rounds", "decisions", *PLAY_TABLES)
PARTS = ("tar", *TABLES)
SHARD_NAME = re.compile(r"(train|val|test)-[0-9]{6,}-[0-9a-f]{16}")


def part_path(name: str, part: str) -> str:
    """Where a part of the named shard lies in its dataset."""
    split = name.partition("-")[0]
    return f"{split}/{name}.tar" if part == "tar" else f"index/{part}/{name}.parquet"


def paths_to_try(shard: "Shard", part: str) -> tuple[str, str, str]:
    """The first place comes again, because a transfer can be at fault rather than the file."""
    return shard.files[part].path, retired_path(shard.name, part), shard.files[part].path


def retired_path(name: str, part: str) -> str:
    # No table keeps its suffix here, so that no glob for Parquet files counts a game twice.
    return f"{RETIRED}/{name}.{part}"


def digest_of(value: Any) -> str:
    """A short hash of anything that JSON can hold."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


@dataclass(frozen=True)
class File:
    path: str
    size: int
    sha256: str

    @classmethod
    def of(cls, shard: str, part: str, data: bytes) -> Self:
        return cls(part_path(shard, part), len(data), hashlib.sha256(data).hexdigest())

    def matches(self, data: bytes) -> bool:
        return len(data) == self.size and hashlib.sha256(data).hexdigest() == self.sha256


@dataclass(frozen=True)
class Shard:
    """A tar of games, and its tables of the index."""

    name: str
    split: str
    games: int
    decisions: int
    rows: dict[str, int]
    """How many of the decisions are of each row kind."""
    recipe: str
    """A hash of the logs and settings that it was made from."""
    files: dict[str, File]
    """By part."""
    sites: dict[str, int] = field(default_factory=dict)
    """How many of the games are from each site."""

    @classmethod
    def from_json(cls, fields: Mapping[str, Any]) -> Self:
        parts = [part for part in PARTS if part in fields["files"] or part not in PLAY_TABLES]
        shard = cls(**{**fields, "files": {p: File(**fields["files"][p]) for p in parts}})
        # Names become paths, in a cache too, and a manifest may come from anywhere.
        named = SHARD_NAME.fullmatch(shard.name)
        if not named or named[1] != shard.split:
            raise ValueError(f"{shard.name!r} is not the name of a {shard.split} shard")
        for part, file in shard.files.items():
            if file.path != part_path(shard.name, part):
                raise ValueError(f"{file.path!r} is not where the shard {shard.name} belongs")
        counts = (shard.games, shard.decisions, *shard.rows.values(), *shard.sites.values())
        if not all(type(count) is int and count >= 0 for count in counts):
            raise ValueError(f"the counts of {shard.name} are not whole numbers")
        return shard


@dataclass(frozen=True)
class Manifest:
    features: tuple[str, ...]
    """The names of the stored features, from which their packing follows."""
    hidden: tuple[str, ...]
    filters: dict[str, Any] = field(default_factory=dict)
    """The build's flags that chose games, seats and the test split."""
    games_per_shard: int = 256
    logs: int = 0
    """How many logs of the store it was built from: games, skipped and failed together."""
    last_log: str = ""
    """A hash of the last of them, by which a build recognises the store."""
    skipped: dict[str, int] = field(default_factory=dict)
    failed: dict[str, int] = field(default_factory=dict)
    lean: bool = False
    """Whether the tars hold only events, which readers replay."""
    shards: tuple[Shard, ...] = ()
    version: int = VERSION
    """Of the build that made it, which says what its index has."""

    @property
    def players(self) -> int:
        return 3 if self.filters.get("players") == 3 else 4

    def of_split(self, split: str = "all") -> list[Shard]:
        if split not in (*SPLITS, "all"):
            raise UsageError(f"There is no split {split!r}: choose {', '.join(SPLITS)} or all.")
        return [shard for shard in self.shards if split in ("all", shard.split)]

    def games(self, split: str = "all") -> int:
        return sum(shard.games for shard in self.of_split(split))

    def decisions(self, split: str = "all") -> int:
        return sum(shard.decisions for shard in self.of_split(split))

    def size(self, parts: Iterable[str] = PARTS) -> int:
        """Bytes in these parts of all shards."""
        return sum(s.files[part].size for part in parts for s in self.shards if part in s.files)

    @cached_property
    def digest(self) -> str:
        """Equal for manifests that list the same shards."""
        return digest_of([shard.name for shard in self.shards])

    def to_bytes(self) -> bytes:
        totals = {"version": self.version, "games": self.games(), "decisions": self.decisions()}
        return (json.dumps(sealed(totals | asdict(self)), indent=1) + "\n").encode()

    @classmethod
    def from_bytes(cls, data: bytes, place: object) -> Self:
        try:
            fields = json.loads(data)
            is_whole = is_intact(fields, sealed_since=3)
            if (version := fields["version"]) > VERSION:
                raise MjError(
                    f"{place} describes a dataset of version {version}, and this mjforge reads "
                    f"up to version {VERSION}. Upgrade mjforge."
                    + ("" if is_whole else f" Or it is damaged, and needs {REBUILD}.")
                )
            manifest = cls(
                features=tuple(fields["features"]),
                hidden=tuple(fields["hidden"]),
                games_per_shard=max(int(fields["games_per_shard"]), 1),
                logs=int(fields["logs"]),
                last_log=fields["last_log"],
                version=version,
                lean=bool(fields.get("lean")),
                shards=tuple(map(Shard.from_json, fields["shards"])),
                **{name: dict(fields[name]) for name in ("filters", "skipped", "failed")},
            )
            if not is_whole:
                raise ValueError("it does not have its checksum")
            return manifest
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
            fault = f"{error} is missing" if isinstance(error, KeyError) else error
            raise MjError(
                f"{place} is not a sound manifest ({fault}). Restore it, or make the dataset "
                f"again with {REBUILD}."
            ) from error

    def save(self, path: Path) -> None:
        write_bytes(path, self.to_bytes())

    @classmethod
    def load(cls, path: Path) -> Self:
        return cls.from_bytes(path.read_bytes(), path)

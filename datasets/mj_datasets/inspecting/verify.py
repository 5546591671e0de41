"""Whether a dataset's files are those of its manifest.

A build may run meanwhile. It retires old files, moves new ones into place, writes the manifest and
then removes its notes, and at none of those steps is the dataset damaged.
"""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import PurePosixPath

from mj_common import cli
from mj_datasets.inspecting.contents import content_problems
from mj_datasets.shards.dataset import Dataset
from mj_datasets.shards.manifest import (
    MANIFEST,
    RETIRED,
    STAGING,
    TABLES,
    File,
    Shard,
    paths_to_try,
    retired_path,
)
from mj_datasets.shards.storage import Storage

THREADS = 4
"""Fetching, hashing and unpacking all release the interpreter's lock."""


@dataclass(frozen=True)
class Fault:
    file: str
    """Relative to the dataset."""
    problem: str
    """Completes a sentence that begins with the file."""
    shard: str | None = None


def verify(dataset: Dataset) -> list[Fault]:
    """Reads every byte where it is stored, past any cache."""
    manifest, shards = dataset.manifest, dataset.manifest.shards
    progress = cli.Progress("Verifying", len(shards), "shards")
    with progress, ThreadPoolExecutor(THREADS) as pool:
        found = list(progress.track(pool.map(partial(_shard_faults, dataset), shards)))
    faults = _still_listed(dataset, [fault for each in found for fault in each])
    counted = manifest.games() + sum(manifest.skipped.values()) + sum(manifest.failed.values())
    if counted != manifest.logs:
        problem = f"accounts for {counted:,} logs, but was made of {manifest.logs:,}"
        faults.append(Fault(MANIFEST, problem))
    return [*faults, *_strays(dataset)]


def listing_faults(dataset: Dataset) -> list[Fault]:
    """The files that are missing or of the wrong size, found without reading any."""
    if dataset.storage.is_http:  # a web server lists no files
        return []
    shards = dataset.manifest.shards
    folders = {file.path.rpartition("/")[0] for shard in shards for file in shard.files.values()}
    sizes = {
        path: entry.size
        for folder in [*folders, RETIRED]
        for path, entry in dataset.storage.list(folder).items()
    }
    faults = [
        Fault(file.path, _mismatch(file, size), shard.name)
        for shard in shards
        for part, file in shard.files.items()
        if (size := sizes.get(file.path, sizes.get(retired_path(shard.name, part)))) != file.size
    ]
    return faults and _still_listed(dataset, faults)


def _still_listed(dataset: Dataset, faults: list[Fault]) -> list[Fault]:
    """What a build has since replaced, and perhaps pruned, is not lost."""
    names = {shard.name for shard in Dataset(dataset.location).manifest.shards}
    return [fault for fault in faults if fault.shard in names]


def _mismatch(file: File, size: int | None) -> str:
    if size is None:
        return "is missing"
    if size != file.size:
        return f"has {size:,} bytes, not {file.size:,}"
    return "does not have the checksum that the manifest gives"


def _strays(dataset: Dataset) -> Iterator[Fault]:
    storage = dataset.storage
    if storage.is_http:
        return
    # In this order, so that a new shard cannot slip between the notes and the manifest.
    paths = sorted(path for table in TABLES for path in storage.list(f"index/{table}"))
    known = {PurePosixPath(note).name.partition(".")[0] for note in storage.list(STAGING)}
    known |= {s.name for each in (dataset, Dataset(dataset.location)) for s in each.manifest.shards}
    for path in paths:
        if path.endswith(".parquet") and PurePosixPath(path).stem not in known:
            yield Fault(path, "is not in the manifest, yet a glob would count it: delete it")


def _shard_faults(dataset: Dataset, shard: Shard) -> list[Fault]:
    data = {part: _fetch(dataset.storage, shard, part) for part in shard.files}
    problems = [(part, found) for part, found in data.items() if isinstance(found, str)]
    sound = {part: found for part, found in data.items() if isinstance(found, bytes)}
    return [
        Fault(shard.files[part].path, problem, shard.name)
        for part, problem in problems or content_problems(dataset, shard, sound)
    ]


def _fetch(storage: Storage, shard: Shard, part: str) -> bytes | str:
    """The file, or what is wrong with it."""
    file, size = shard.files[part], None
    for path in paths_to_try(shard, part):
        try:
            data = storage.read(path)
        except FileNotFoundError:
            continue
        except OSError as error:
            return f"cannot be read ({error.strerror})"
        if file.matches(data):
            return data
        size = len(data)
    return _mismatch(file, size)

"""How new shards enter a dataset without disturbing its readers, wherever a build is cut short.

Workers write to `staging/`: a shard's files first, then a note that says they are whole. Only when
all shards are there do the files move into place. A superseded file moves to `retired/`, where a
reader of the old manifest looks next.
"""

import json
from collections.abc import Container, Mapping
from dataclasses import asdict
from pathlib import Path, PurePosixPath

from safetensors import SafetensorError, safe_open

from mj_common import cli
from mj_common.checksums import is_intact, sealed
from mj_common.errors import MjError
from mj_common.files import PARTIAL_SUFFIX
from mj_datasets.shards.card import write_card
from mj_datasets.shards.manifest import (
    DAMAGED,
    MANIFEST,
    PARTS,
    REPORT,
    RETIRED,
    SHARD_NAME,
    SPLITS,
    STAGING,
    TABLES,
    Manifest,
    Shard,
    part_path,
    retired_path,
)
from mj_datasets.shards.storage import Listed, Storage

_FOLDERS = (*SPLITS, *(f"index/{table}" for table in TABLES))


def stage_file(storage: Storage, shard: str, part: str, data: bytes) -> None:
    storage.write(_staged_path(shard, part), data)


def stage(storage: Storage, shard: Shard, contents: Mapping[str, bytes]) -> None:
    """Its other files must be staged already."""
    for part, data in contents.items():
        stage_file(storage, shard.name, part, data)
    stage_file(storage, shard.name, "note", json.dumps(sealed({"shard": asdict(shard)})).encode())


def usable_shards(storage: Storage, manifest: Manifest | None) -> dict[str, Shard]:
    """By recipe: the manifest's shards that are sound, and those that a stopped build left."""
    placed, staged = _placed(storage), storage.list(STAGING)
    shards = []
    if manifest:
        marked, since = storage.list(DAMAGED), storage.list("")[MANIFEST].modified
        shards += [
            shard
            for shard in manifest.shards
            if f"{DAMAGED}/{shard.name}" not in marked and _is_sound(storage, shard, placed, since)
        ]
    for note in [path for path in staged if path.endswith(".note.staged")]:
        try:
            fields = json.loads(storage.read(note))
            shard = Shard.from_json(fields["shard"])
        except (ValueError, LookupError, TypeError, AttributeError):
            continue
        files = {_staged_path(shard.name, part): file for part, file in shard.files.items()}
        matches = (files[path].matches(storage.read(path)) for path in files.keys() & staged)
        if is_intact(fields, sealed_since=0) and _is_whole(shard, staged, placed) and all(matches):
            shards.append(shard)
    return {shard.recipe: shard for shard in shards}


def publish(storage: Storage, manifest: Manifest) -> None:
    """Make the dataset what `manifest` says. Each step may be cut short and taken again."""
    placed, staged = _placed(storage), storage.list(STAGING)
    for shard in manifest.shards:
        if not _is_whole(shard, staged, placed):
            raise MjError(
                f"The shard {shard.name} was written, but is not in {storage.location}. Every "
                "worker must see the same storage under that name."
            )
    # Written before anything moves, so that a full disk leaves the dataset as it was.
    storage.write(staged_beside(MANIFEST), data := manifest.to_bytes())
    names = {shard.name for shard in manifest.shards}
    for path in placed:
        name = path.rpartition("/")[2].partition(".")[0]
        if SHARD_NAME.fullmatch(name) and name not in names:
            for part in [part for part in PARTS if path == part_path(name, part)]:
                storage.move(path, retired_path(name, part))
    arrivals = {
        _staged_path(shard.name, part): file.path
        for shard in manifest.shards
        for part, file in shard.files.items()
        if _staged_path(shard.name, part) in staged
    }
    for shard in manifest.shards:
        for table in TABLES:  # one that gains columns keeps its name
            old, new = placed.get(shard.files[table].path), shard.files[table]
            if old and old.size != new.size:
                storage.move(new.path, retired_path(shard.name, table))
    for source, target in arrivals.items():
        storage.move(source, target)
    if staged_beside(REPORT) in staged:
        storage.move(staged_beside(REPORT), REPORT)
    if arrivals or MANIFEST not in storage.list("") or storage.read(MANIFEST) != data:
        storage.move(staged_beside(MANIFEST), MANIFEST)
    else:
        storage.remove(staged_beside(MANIFEST))
    write_card(storage, manifest)
    remove_partial_files(storage, STAGING)  # of a worker that died while the build went on
    _empty(storage, STAGING)
    # mj-inspect verify may have marked a shard since this build looked.
    _empty(storage, DAMAGED, but={n for n in names if _staged_path(n, "tar") not in staged})


def prune(storage: Storage, runs: Path) -> int:
    """Delete the retired files that no unfinished run reads, and return the bytes that freed."""
    needed: set[str] = set()
    retired = {name[0] for path in storage.list(RETIRED) if (name := SHARD_NAME.search(path))}
    for manifest in runs.glob(f"*/{MANIFEST}"):
        listed = manifest.read_bytes()
        if (own := {n for n in retired if n.encode() in listed}) and not _finished(manifest.parent):
            cli.warn(cli.safe(f"Keeping the shards of the unfinished run {manifest.parent}."))
            needed |= own
    return _empty(storage, RETIRED, but=needed)


def _finished(run: Path) -> bool:
    """A run whose state is missing or damaged may have just begun, or go back to an earlier one."""
    try:
        with safe_open(run / "state.safetensors", "numpy") as state:
            return bool(json.loads(state.metadata()["mjforge.training state"])["finished"])
    except (OSError, SafetensorError, LookupError, TypeError, ValueError):
        return False


def remove_partial_files(storage: Storage, folder: str) -> None:
    for path in storage.list(folder):
        if PurePosixPath(path).match(f".*{PARTIAL_SUFFIX}"):
            storage.remove(path)


def staged_beside(name: str) -> str:
    """Where a file of the dataset's own folder waits."""
    return f"{STAGING}/{name}.staged"


def _staged_path(name: str, part: str) -> str:
    return f"{STAGING}/{name}.{part}.staged"


def _placed(storage: Storage) -> dict[str, Listed]:
    return {path: file for folder in _FOLDERS for path, file in storage.list(folder).items()}


def _is_whole(shard: Shard, staged: Mapping[str, Listed], placed: Mapping[str, Listed]) -> bool:
    for part, file in shard.files.items():
        found = staged.get(_staged_path(shard.name, part)) or placed.get(file.path)
        if not found or found.size != file.size:
            return False
    return True


def _is_sound(storage: Storage, shard: Shard, placed: Mapping[str, Listed], since: float) -> bool:
    """Only files changed after the manifest are read: mj-inspect verify reads all."""
    return _is_whole(shard, {}, placed) and all(
        placed[file.path].modified <= since or file.matches(storage.read(file.path))
        for file in shard.files.values()
    )


def _empty(storage: Storage, folder: str, but: Container[str] = ()) -> int:
    ours = {
        path: file.size
        for path, file in storage.list(folder).items()
        if (name := SHARD_NAME.match(path.removeprefix(f"{folder}/"))) and name[0] not in but
    }
    for path in ours:
        storage.remove(path)
    storage.remove_if_empty(folder)
    return sum(ours.values())

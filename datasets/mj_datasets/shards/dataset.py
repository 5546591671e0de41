"""An open dataset: its manifest, and its files checked against it."""

import contextlib
import copy
import os
from collections.abc import Collection, Iterator
from pathlib import Path

from mj_common.errors import MjError
from mj_common.files import expanded
from mj_common.plugins import load_plugins
from mj_datasets.shards.cache import Cache
from mj_datasets.shards.manifest import DAMAGED, MANIFEST, Manifest, Shard, digest_of, paths_to_try
from mj_datasets.shards.samples import Sample, read_samples
from mj_datasets.shards.storage import Remote, open_storage
from mj_engine.features.declarations import BUILT_IN, FEATURES, HIDDEN

DEFAULT_CACHE_BYTES = 20 * 2**30


class DamagedShard(MjError):
    """A file of `shard` is missing, or is not what the manifest says."""

    def __init__(self, message: str, shard: str = "") -> None:
        super().__init__(message)
        self.shard = shard


class Dataset:
    """The dataset in a folder or at an http(s):// or s3:// URL.

    It stays as it was when opened, or as a saved `manifest` has it, whatever later builds add.
    Remote files are kept in the folder `cache` (or MJ_CACHE), up to `cache_bytes`.
    """

    def __init__(
        self,
        location: str | Path,
        manifest: Manifest | None = None,
        *,
        cache: str | Path | None = None,
        cache_bytes: int = DEFAULT_CACHE_BYTES,
    ) -> None:
        self.storage = open_storage(location)
        self.location = self.storage.location
        self.manifest = manifest or self._read_manifest()
        load_plugins()
        stored, is_lean = self.manifest.features, self.manifest.lean
        try:
            self.layout = FEATURES.of([*(BUILT_IN.names if is_lean else stored), *FEATURES.added])
            """Of the rows that it gives: the stored or replayed features, then the plug-ins'."""
            self.hidden_layout = HIDDEN if is_lean else HIDDEN.of(self.manifest.hidden)
        except ValueError as error:
            raise MjError(
                f"{self.location} was built by a later mjforge: here {error}. Upgrade mjforge."
            ) from error
        cache = cache or os.environ.get("MJ_CACHE")
        is_remote = isinstance(self.storage, Remote)
        self._cache = Cache(expanded(cache), cache_bytes) if cache and is_remote else None

    def with_history(self, history: bool) -> "Dataset":
        """The same, with or without the history in its rows, which slows the loader."""
        dataset = copy.copy(self)
        dataset.layout = self.layout.with_history(history)
        return dataset

    def read(self, shard: Shard, part: str = "tar") -> bytes:
        """A shard's tar or one of its tables, with the right checksum. Raises `DamagedShard`."""
        file = shard.files[part]
        key = digest_of(file.sha256)
        if self._cache and (cached := self._cache.get(key)) and file.matches(cached):
            return cached
        fault = "is missing"
        for path in paths_to_try(shard, part):
            with contextlib.suppress(FileNotFoundError):
                data = self.storage.read(path)
                if file.matches(data):
                    if self._cache:
                        self._cache.put(key, data)
                    return data
                fault = "is damaged: it does not have the checksum that the manifest gives"
        raise DamagedShard(
            f"{self.location}/{file.path} {fault}. Run mj-inspect verify and then mj-build-shards "
            "to repair it; a shard that was retired and pruned does not come back.",
            shard.name,
        )

    def samples(self, shard: Shard, arrays: Collection[str] | None = None) -> Iterator[Sample]:
        """A shard's games in order, as `read_samples` gives them."""
        return read_samples(self.read(shard), arrays, self.layout)

    def mark_damaged(self, shard: Shard) -> bool:
        """Ask the next build to make a shard again. False if the dataset cannot be written to."""
        if self.storage.is_http:
            return False
        try:
            self.storage.write(f"{DAMAGED}/{shard.name}", b"")
        except (OSError, MjError):
            return False
        return True

    def _read_manifest(self) -> Manifest:
        try:
            data = self.storage.read(MANIFEST)
        except (FileNotFoundError, NotADirectoryError) as error:
            raise MjError(
                f"There is no dataset at {self.location}: it has no {MANIFEST}. Make one with "
                "mj-build-shards, or name another with --shards or --data."
            ) from error
        return Manifest.from_bytes(data, f"{self.location}/{MANIFEST}")

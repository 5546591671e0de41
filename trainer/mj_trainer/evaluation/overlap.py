"""Whether a model is judged on games that it learned from.

A checkpoint keeps the smallest hashes of its games' ids, which are a fair sample of any number.
"""

import hashlib
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mj_agent import Model
from mj_datasets import Dataset

_RECORD_KEY = "game_hashes"
_KEPT = 2048
_HASH = np.dtype(">u8")
_ENOUGH = 3  # judged games in the sample's range, to take finding none as an answer


def record_of(dataset: Dataset, decisions: int | None = None) -> dict[str, Any]:
    """What a checkpoint's history says of a dataset whose train split it learned from."""
    manifest, ids = dataset.manifest, _ids(dataset, "train")
    data = {
        "digest": manifest.digest,
        "filters": manifest.filters,
        "games": manifest.games("train"),
        "decisions": manifest.decisions("train") if decisions is None else decisions,
        "namings": sorted(_namings(ids)),
    }
    return {"data": data, _RECORD_KEY: _hashes(ids)[:_KEPT].astype(_HASH).tobytes().hex()}


def overlap_warning(name: str, model: Model, dataset: Dataset, split: str) -> str | None:
    runs = [run for run in model.history if "digest" in run.get("data", ())]
    ids, doubtful = _ids(dataset, split) if runs else [], False
    judged, flattered = _hashes(ids), "so the figures flatter it"
    for run in runs:
        kept = np.frombuffer(bytes.fromhex(run.get(_RECORD_KEY, "")), _HASH)
        in_range = judged if 0 < len(kept) < _KEPT else judged[judged <= kept.max(initial=0)]
        if found := int(np.isin(in_range, kept).sum()):
            share = f"about {found / len(in_range):.0%}"
            return f"{name} was trained on {share} of the games in this split, {flattered}."
        if run["data"]["digest"] == dataset.manifest.digest:
            if split in ("val", "test"):
                continue
            return f"{name} was trained on this dataset's train split, {flattered}."
        ids_compare = len({*run["data"].get("namings", ["site"]), *_namings(ids)}) == 1
        is_answered = ids_compare and len(in_range) >= min(_ENOUGH, len(judged))
        doubtful |= not is_answered and (
            not ids_compare or _may_share(run["data"]["filters"], dataset, split)
        )
    return f"{name} may have been trained on some of these games." if doubtful else None


def _may_share(filters: Mapping[str, Any], dataset: Dataset, split: str) -> bool:
    """Two datasets hold out the same games if they name them alike, unless one tests by date."""
    if split == "test":
        return filters.get("test_from") != dataset.manifest.filters.get("test_from")
    return split != "val"


def _ids(dataset: Dataset, split: str) -> list[str]:
    from mj_datasets.indexing.tables import game_ids

    return [each for shard in dataset.manifest.of_split(split) for each in game_ids(dataset, shard)]


def _namings(ids: Iterable[str]) -> set[str]:
    """A log that came without its site's id is named after its moves: one game can have both.

    Release 0.2 recorded "moves", and made those ids in another way.
    """
    return {"moves-2" if each.startswith("moves-") else "site" for each in ids}


def _hashes(ids: Iterable[str]) -> NDArray[np.uint64]:
    digests = b"".join(hashlib.blake2b(each.encode(), digest_size=8).digest() for each in ids)
    return np.unique(np.frombuffer(digests, _HASH).astype(np.uint64))

"""Whether a model is judged on games that it learned from.

A checkpoint keeps the smallest hashes of its games' ids, which are a fair sample of any number.
"""

import hashlib
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mj_agent.model.model import Model
from mj_datasets.shards.dataset import Dataset

RECORD_KEY = "game_hashes"

_KEPT = 2048
_HASH = np.dtype(">u8")
_ENOUGH = 3  # judged games in the sample's range, to take finding none as an answer


def hashes_to_keep(dataset: Dataset) -> str:
    return _hashes(dataset, "train")[:_KEPT].astype(_HASH).tobytes().hex()


def overlap_warning(name: str, model: Model, dataset: Dataset, split: str) -> str | None:
    runs = [run for run in model.history if "digest" in run.get("data", ())]
    if split == "val" or not runs:  # a game's deal puts it there, in every dataset
        return None
    judged, flattered = _hashes(dataset, split), "so the figures flatter it"
    doubtful = False
    for run in runs:
        kept = np.frombuffer(bytes.fromhex(run.get(RECORD_KEY, "")), _HASH)
        in_range = judged if 0 < len(kept) < _KEPT else judged[judged <= kept.max(initial=0)]
        if found := int(np.isin(in_range, kept).sum()):
            share = f"about {found / len(in_range):.0%}"
            return f"{name} was trained on {share} of the games in this split, {flattered}."
        if split != "test" and run["data"]["digest"] == dataset.manifest.digest:
            return f"{name} was trained on this dataset's train split, {flattered}."
        is_answered = len(in_range) >= min(_ENOUGH, len(judged))
        doubtful |= not is_answered and _may_share(run["data"]["filters"], dataset, split)
    if doubtful:
        return f"{name} may have been trained on some of these games. Only --split val is safe."
    return None


def _may_share(filters: Mapping[str, Any], dataset: Dataset, split: str) -> bool:
    """Two datasets hold out the same games for the test, unless one does that by date."""
    return split != "test" or filters.get("test_from") != dataset.manifest.filters.get("test_from")


def _hashes(dataset: Dataset, split: str) -> NDArray[np.uint64]:
    from mj_datasets.indexing.tables import game_ids

    ids = (each for shard in dataset.manifest.of_split(split) for each in game_ids(dataset, shard))
    digests = b"".join(hashlib.blake2b(each.encode(), digest_size=8).digest() for each in ids)
    return np.unique(np.frombuffer(digests, _HASH).astype(np.uint64))

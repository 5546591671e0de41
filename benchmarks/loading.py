"""One loader over a shuffled epoch, beside a WebDataset with a sample for each decision."""

from pathlib import Path

import numpy as np
import webdataset

from benchmarks.measuring import Section, medians, one_core, rate
from mj_datasets import Dataset, Stream

PEER, PEER_ROWS = "WebDataset with a sample for each decision", 30_000
BATCH = 1024


def measure(shards: Path, repeats: int) -> Section:
    dataset, path = Dataset(shards), str(shards.with_name("rows.tar"))
    with webdataset.TarWriter(path) as tar:
        for number, row in enumerate(next(iter(Stream(dataset, "train", PEER_ROWS))).features):
            tar.write({"__key__": str(number), "bin": row.tobytes()})

    def ours(hidden: bool) -> float:
        batches = Stream(dataset, "train", BATCH, hidden=hidden)
        return sum(float(batch.weights.sum()) for batch in batches)

    def peer() -> int:
        samples = webdataset.WebDataset(path, shardshuffle=False).shuffle(PEER_ROWS // 3)
        rows = samples.map(lambda sample: np.frombuffer(sample["bin"], np.uint8))
        return sum(map(len, rows.batched(BATCH, collation_fn=np.stack)))

    def unpack() -> int:
        return sum(
            len(sample.array("features")) // dataset.layout.width
            for shard in dataset.manifest.of_split("train")
            for sample in dataset.samples(shard, ["features"])
        )

    ways = {
        "Stream": lambda: rate(lambda: ours(hidden=False)),
        "with hidden labels": lambda: rate(lambda: ours(hidden=True)),
        PEER: lambda: rate(peer),
        "floor: reading, checking and unpacking the features": lambda: rate(unpack),
    }
    with one_core():
        return Section("Loading", "decisions/s", medians(ways, repeats), PEER)

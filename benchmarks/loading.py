"""One loader over a shuffled epoch, beside a WebDataset with a sample for each decision."""

from pathlib import Path
from typing import Any

import numpy as np
import webdataset

from benchmarks.measuring import Section, medians, one_core, rate, run
from mj_datasets import Dataset, Stream

PEER, PEER_ROWS = "WebDataset with a sample for each decision", 30_000
BATCH = 1024


def measure(shards: Path, repeats: int) -> Section:
    dataset, path = Dataset(shards), str(shards.with_name("rows.tar"))
    with webdataset.TarWriter(path) as tar:
        for number, row in enumerate(next(iter(Stream(dataset, "train", PEER_ROWS))).features):
            tar.write({"__key__": str(number), "bin": row.tobytes()})

    lean = shards.with_name("lean")
    run("mj-build-shards", "--data", shards.parent, "--shards", lean, "--lean", "--json")

    def ours(source: Path, **options: Any) -> float:
        batches = Stream(source, "train", BATCH, **options)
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
        "Stream": lambda: rate(lambda: ours(shards)),
        "with hidden labels": lambda: rate(lambda: ours(shards, hidden=True)),
        "from lean shards": lambda: rate(lambda: ours(lean)),
        "from lean shards, with hidden labels": lambda: rate(lambda: ours(lean, hidden=True)),
        PEER: lambda: rate(peer),
        "floor: reading, checking and unpacking the features": lambda: rate(unpack),
    }
    with one_core():
        return Section("Loading", "decisions/s", medians(ways, repeats), PEER)

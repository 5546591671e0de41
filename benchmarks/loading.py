"""One loader process over a shuffled epoch, beside a WebDataset with a sample for each decision.

python -m benchmarks.loading data/shards
"""

import json
import tempfile
import time
from pathlib import Path

import numpy as np
import tyro
import webdataset

from mj_datasets import Stream

PEER_ROWS = 30_000


def rows_per_second(shards: str, hidden: bool) -> float:
    stream = Stream(shards, "train", 1024, hidden=hidden)
    start = time.perf_counter()
    return sum(float(batch.weights.sum()) for batch in stream) / (time.perf_counter() - start)


def peer_rows_per_second(shards: str) -> float:
    with tempfile.TemporaryDirectory() as folder:
        path = str(Path(folder, "rows.tar"))
        with webdataset.TarWriter(path) as tar:
            for number, row in enumerate(next(iter(Stream(shards, "train", PEER_ROWS))).features):
                tar.write({"__key__": str(number), "bin": row.tobytes()})
        start = time.perf_counter()
        rows = webdataset.WebDataset(path, shardshuffle=False).shuffle(PEER_ROWS // 3)
        count = sum(
            len(np.stack(batch))
            for (batch,) in rows.map(_row).batched(1024, collation_fn=lambda rows: [rows])
        )
        return count / (time.perf_counter() - start)


def _row(sample: dict[str, bytes]) -> np.ndarray:
    return np.frombuffer(sample["bin"], np.uint8)


def main(shards: str, /) -> None:
    peer = peer_rows_per_second(shards)
    ours, with_hidden = (rows_per_second(shards, hidden) for hidden in (False, True))
    rates = {"ours": ours, "with_hidden_labels": with_hidden, "a_sample_a_decision": peer}
    print(
        json.dumps(
            {name: round(rate) for name, rate in rates.items()} | {"ratio": round(ours / peer)}
        )
    )


if __name__ == "__main__":
    tyro.cli(main, description=__doc__)

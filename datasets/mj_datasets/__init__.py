"""Data at rest: the data folder, the log store, shards, their index and the loader."""

from typing import TYPE_CHECKING

from mj_engine.exports import lazy_exports

if TYPE_CHECKING:
    from mj_datasets.batch import Batch
    from mj_datasets.dataset import DamagedShard, Dataset
    from mj_datasets.errors import MjError
    from mj_datasets.inspecting.index import Index
    from mj_datasets.inspecting.rows import Rows
    from mj_datasets.stream import Stream
    from mj_datasets.tensors import Expander, Tensors, WorkerStream

__all__ = [
    "Batch",
    "DamagedShard",
    "Dataset",
    "Expander",
    "Index",
    "MjError",
    "Rows",
    "Stream",
    "Tensors",
    "WorkerStream",
]

__getattr__ = lazy_exports(
    __name__,
    {
        "batch": "Batch",
        "dataset": "DamagedShard Dataset",
        "errors": "MjError",
        "inspecting.index": "Index",
        "inspecting.rows": "Rows",
        "stream": "Stream",
        "tensors": "Expander Tensors WorkerStream",
    },
)

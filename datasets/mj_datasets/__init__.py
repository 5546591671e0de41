"""Data at rest: the log store, shards, their index and the loader."""

from typing import TYPE_CHECKING

from mj_common.errors import MjError
from mj_common.exports import lazy_exports

if TYPE_CHECKING:
    from mj_datasets.inspecting.index import Index, Rows
    from mj_datasets.loading.batch import Batch
    from mj_datasets.loading.stream import Stream
    from mj_datasets.loading.tensors import Expander, Tensors, WorkerStream
    from mj_datasets.shards.dataset import DamagedShard, Dataset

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

__getattr__ = lazy_exports(__name__)

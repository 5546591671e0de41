"""Data at rest: the data folder, the log store, shards, their index and the loader."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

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

_EXPORTS = {
    "batch": ("Batch",),
    "dataset": ("DamagedShard", "Dataset"),
    "errors": ("MjError",),
    "inspecting.index": ("Index",),
    "inspecting.rows": ("Rows",),
    "stream": ("Stream",),
    "tensors": ("Expander", "Tensors", "WorkerStream"),
}


def __getattr__(name: str) -> Any:
    """Import on first use: every command imports this package, and most need no polars or torch."""
    for module, names in _EXPORTS.items():
        if name in names:
            return getattr(import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})

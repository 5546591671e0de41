"""Arrow's columns from numpy's, and Parquet from those.

They avoid `pyarrow.compute`, whose import would delay the start of every build.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

_SLOWLY_CHANGING = ("wall", "row", "event")


def known_where(is_known: NDArray[np.bool_], values: NDArray[Any]) -> pa.Array:
    """Whole numbers, null elsewhere. Arrow's `mask=` is much slower."""
    buffers = [np.packbits(is_known, bitorder="little"), np.ascontiguousarray(values)]
    type = pa.from_numpy_dtype(values.dtype)
    return pa.Array.from_buffers(type, len(values), list(map(pa.py_buffer, buffers)))


def named(codes: NDArray[Any], names: Sequence[str]) -> pa.Array:
    """The name of each code; null for a negative one."""
    indices, dictionary = known_where(codes >= 0, codes), pa.array(names, pa.string())
    return pa.DictionaryArray.from_arrays(indices, dictionary, safe=False)


def always(name: str, rows: int) -> pa.Array:
    return named(np.zeros(rows, np.int8), [name])


def lists(lengths: NDArray[Any], values: Any) -> pa.Array:
    return pa.ListArray.from_arrays(offsets(lengths), values)


def members_of(sets: NDArray[Any]) -> tuple[NDArray[np.intp], NDArray[np.int8]]:
    """Each member of some sets of bits, with the place of its set."""
    filled = np.flatnonzero(sets)
    bits = np.unpackbits(sets[filled].view(np.uint8), bitorder="little").view(bool)
    places, members = np.divmod(np.flatnonzero(bits), 8 * sets.itemsize)
    return filled[places], members.astype(np.int8)


def parquet(table: pa.Table, nullable: Sequence[str] | None = None) -> bytes:
    """A column that is not `nullable` is quicker to write. By default all are."""
    if nullable is not None:
        fields = [field.with_nullable(field.name in nullable) for field in table.schema]
        table = pa.table(table.columns, schema=pa.schema(fields))
    coded = [field.name for field in table.schema if pa.types.is_dictionary(field.type)]
    slow = [name for name in _SLOWLY_CHANGING if name in table.schema.names]
    small = [each.name for each in table.schema if each.type == pa.int8() and each.name not in slow]
    flags = [field.name for field in table.schema if field.type == pa.bool_()]
    sink = pa.BufferOutputStream()
    pq.write_table(
        table,
        sink,
        compression="zstd",
        compression_level=1,
        use_dictionary=[*coded, *small, "waits.list.element", "yaku.list.element"],
        column_encoding=dict.fromkeys(slow, "DELTA_BINARY_PACKED") | dict.fromkeys(flags, "PLAIN"),
        write_batch_size=2**14,
        max_rows_per_page=2**20,  # fewer pages are quicker to write
        write_statistics=[name for name in ("game_id", "split", "shard") if name in coded],
        store_schema=False,  # so that every tool reads names back as plain strings
    )
    return sink.getvalue().to_pybytes()


def offsets(lengths: NDArray[Any]) -> NDArray[np.int32]:
    return np.append(0, lengths.cumsum(dtype=np.int64)).astype(np.int32)

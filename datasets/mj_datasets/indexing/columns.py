"""Arrow's columns from numpy's, and Parquet from those.

They avoid `pyarrow.compute`, whose import would delay the start of every build.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from mj_engine.hand.yaku import YAKUMAN
from mj_engine.hand.yaku_list import Yaku

_SLOWLY_CHANGING = ("wall", "row", "event")


def joined(parts: Sequence[NDArray[Any]]) -> NDArray[Any]:
    """As bytes, because numpy would copy records one field at a time."""
    return np.concatenate([part.view(np.uint8) for part in parts]).view(parts[0].dtype)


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


def each_game(game_ids: Sequence[str], counts: Sequence[int]) -> pa.Array:
    return named(np.repeat(np.arange(len(counts), dtype=np.int32), counts), game_ids)


def lists(lengths: NDArray[Any], values: Any) -> pa.Array:
    return pa.ListArray.from_arrays(_offsets(lengths), values)


def texts(lengths: NDArray[Any], characters: NDArray[np.uint8]) -> pa.Array:
    buffers = map(pa.py_buffer, (_offsets(lengths), characters))
    return pa.StringArray.from_buffers(len(lengths), *buffers)


def members_of(sets: NDArray[Any], width: int) -> tuple[NDArray[np.intp], NDArray[np.int8]]:
    """Each member of some sets of bits, with the place of its set."""
    filled = np.flatnonzero(sets)
    places, members = np.nonzero(sets[filled, None] >> np.arange(width) & 1)
    return filled[places], members.astype(np.int8)


def yaku_names(held: NDArray[np.bool_]) -> pa.Array:
    names = [yaku.name.lower() for yaku in Yaku]
    return lists(held.sum(axis=1), named(held.nonzero()[1], names))


def is_yakuman(results: NDArray[np.void]) -> NDArray[np.bool_]:
    return results["yaku"][:, [yaku for yaku in Yaku if YAKUMAN >> yaku & 1]].max(axis=1) > 0


def parquet(table: pa.Table, nullable: Sequence[str] | None = None) -> bytes:
    """A column that is not `nullable` is quicker to write. By default all are."""
    if nullable is not None:
        fields = [field.with_nullable(field.name in nullable) for field in table.schema]
        table = pa.table(table.columns, schema=pa.schema(fields))
    coded = [field.name for field in table.schema if pa.types.is_dictionary(field.type)]
    slow = [name for name in _SLOWLY_CHANGING if name in table.schema.names]
    small = [each.name for each in table.schema if each.type == pa.int8() and each.name not in slow]
    sink = pa.BufferOutputStream()
    pq.write_table(
        table,
        sink,
        compression="zstd",
        compression_level=1,
        use_dictionary=[*coded, *small, "waits.list.element", "yaku.list.element"],
        column_encoding=dict.fromkeys(slow, "DELTA_BINARY_PACKED"),
        write_batch_size=2**14,
        write_statistics=[name for name in ("game_id", "split", "shard") if name in coded],
        store_schema=False,  # so that every tool reads names back as plain strings
    )
    return sink.getvalue().to_pybytes()


def _offsets(lengths: NDArray[Any]) -> NDArray[np.int32]:
    return np.append(0, lengths.cumsum(dtype=np.int64)).astype(np.int32)

"""Log formats: mjlog, mjai and tenhou.net/6, read into a `Game` and written from one.

Importing this loads neither numpy nor lxml, which recognising a format does not need.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from mj_etl.formats.errors import Skipped, SkipReason, Unreadable
from mj_etl.formats.sniff import Format, recognise

if TYPE_CHECKING:
    from mj_etl.formats.hashes import deal_hash, moves_hash
    from mj_etl.formats.reading import read_game, replay_log
    from mj_etl.formats.writing import write_game

__all__ = [
    "Format",
    "SkipReason",
    "Skipped",
    "Unreadable",
    "deal_hash",
    "moves_hash",
    "read_game",
    "recognise",
    "replay_log",
    "write_game",
]

_HOMES = {
    "deal_hash": "hashes",
    "moves_hash": "hashes",
    "read_game": "reading",
    "replay_log": "reading",
    "write_game": "writing",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    return globals()[name]

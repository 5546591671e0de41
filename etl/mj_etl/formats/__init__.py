"""Log formats: mjlog, mjai, tenhou.net/6 and Mahjong Soul's, read into a `Game` or written."""

from typing import TYPE_CHECKING

from mj_common.exports import lazy_exports
from mj_etl.formats.errors import Skipped, SkipReason, Unreadable
from mj_etl.formats.sniff import Format, recognise

if TYPE_CHECKING:
    from mj_etl.formats.hashes import deal_hash, moves_hash
    from mj_etl.formats.reading import read_game, replay_log
    from mj_etl.formats.rules_file import load_rules
    from mj_etl.formats.writing import write_game

__all__ = [
    "Format",
    "SkipReason",
    "Skipped",
    "Unreadable",
    "deal_hash",
    "load_rules",
    "moves_hash",
    "read_game",
    "recognise",
    "replay_log",
    "write_game",
]

__getattr__ = lazy_exports(__name__)

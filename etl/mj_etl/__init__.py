"""Reading and writing log formats, importing archives, replaying games into shards."""

from typing import TYPE_CHECKING

from mj_common.exports import lazy_exports

if TYPE_CHECKING:
    from mj_etl.formats import Skipped, Unreadable, load_rules, read_game, recognise, write_game

__all__ = ["Skipped", "Unreadable", "load_rules", "read_game", "recognise", "write_game"]

__getattr__ = lazy_exports(__name__)

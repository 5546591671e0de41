"""The game of riichi mahjong: tiles, rules, features, replay and the simulator."""

from typing import TYPE_CHECKING

from mj_engine.exports import lazy_exports

if TYPE_CHECKING:
    from mj_engine.decisions import Choice
    from mj_engine.events import TSUMOGIRI, USES_RED, Ending, EventType
    from mj_engine.features.declarations import FEATURES, HIDDEN
    from mj_engine.game import Game, Rules
    from mj_engine.replay import ReplayError, replay_game
    from mj_engine.results import Yaku
    from mj_engine.simulator.reports import Ended, IllegalAction, Pending
    from mj_engine.simulator.simulator import Simulator
    from mj_engine.tiles import TILE_NAMES

__all__ = [
    "FEATURES",
    "HIDDEN",
    "TILE_NAMES",
    "TSUMOGIRI",
    "USES_RED",
    "Choice",
    "Ended",
    "Ending",
    "EventType",
    "Game",
    "IllegalAction",
    "Pending",
    "ReplayError",
    "Rules",
    "Simulator",
    "Yaku",
    "replay_game",
]

__getattr__ = lazy_exports(
    __name__,
    {
        "decisions": "Choice",
        "events": "TSUMOGIRI USES_RED Ending EventType",
        "features.declarations": "FEATURES HIDDEN",
        "game": "Game Rules",
        "replay": "ReplayError replay_game",
        "results": "Yaku",
        "simulator.reports": "Ended IllegalAction Pending",
        "simulator.simulator": "Simulator",
        "tiles": "TILE_NAMES",
    },
)

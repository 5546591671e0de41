"""The game of riichi mahjong: tiles, rules, features, replay and the simulator."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from mj_engine.decisions import Choice
    from mj_engine.events import TSUMOGIRI, USES_RED, Ending, EventType
    from mj_engine.features.declarations import FEATURES, HIDDEN
    from mj_engine.game import Game, Rules
    from mj_engine.replay import ReplayError
    from mj_engine.replay import replay as replay_game
    from mj_engine.results import Yaku
    from mj_engine.simulator.reports import Ended, IllegalAction, Pending
    from mj_engine.simulator.simulator import Simulator
    from mj_engine.tiles import TILE_NAMES

_HOMES = {
    "FEATURES": "features.declarations:FEATURES",
    "HIDDEN": "features.declarations:HIDDEN",
    "TILE_NAMES": "tiles:TILE_NAMES",
    "TSUMOGIRI": "events:TSUMOGIRI",
    "USES_RED": "events:USES_RED",
    "Choice": "decisions:Choice",
    "Ended": "simulator.reports:Ended",
    "Ending": "events:Ending",
    "EventType": "events:EventType",
    "Game": "game:Game",
    "IllegalAction": "simulator.reports:IllegalAction",
    "Pending": "simulator.reports:Pending",
    "ReplayError": "replay:ReplayError",
    "Rules": "game:Rules",
    "Simulator": "simulator.simulator:Simulator",
    "Yaku": "results:Yaku",
    "replay_game": "replay:replay",
}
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


def __getattr__(name: str) -> Any:
    """Import on first use, so that reading a log or printing `--help` loads no numba."""
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    module, attribute = _HOMES[name].split(":")
    return getattr(import_module(f"{__name__}.{module}"), attribute)

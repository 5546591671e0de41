"""The game of riichi mahjong: tiles, rules, features, replay and the simulator."""

from typing import TYPE_CHECKING

from mj_common.exports import lazy_exports

if TYPE_CHECKING:
    from mj_engine.drivers.replay import ReplayError, replay_game
    from mj_engine.drivers.simulator.reports import Ended, IllegalAction, Pending
    from mj_engine.drivers.simulator.simulator import Simulator
    from mj_engine.features.declarations import FEATURES, HIDDEN
    from mj_engine.features.layout import Plane, Scalar
    from mj_engine.features.plugged_in import Seen, register_feature
    from mj_engine.hand.tiles import TILE_NAMES
    from mj_engine.hand.yaku_list import Yaku
    from mj_engine.rules.decisions import Choice
    from mj_engine.rules.events import TSUMOGIRI, USES_RED, Ending, EventType
    from mj_engine.rules.game import Game
    from mj_engine.rules.ruleset import RULESETS, Rules

__all__ = [
    "FEATURES",
    "HIDDEN",
    "RULESETS",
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
    "Plane",
    "ReplayError",
    "Rules",
    "Scalar",
    "Seen",
    "Simulator",
    "Yaku",
    "register_feature",
    "replay_game",
]

__getattr__ = lazy_exports(__name__)

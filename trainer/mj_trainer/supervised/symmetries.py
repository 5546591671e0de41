"""Which symmetries a plug-in's features follow, as generated games show."""

from collections.abc import Collection, Iterator
from functools import partial

import numpy as np
from numpy.typing import NDArray

from mj_agent.players.rule import RulePlayer
from mj_engine import FEATURES, EventType, replay_game
from mj_engine.features.history import Rounds
from mj_engine.features.plugged_in import fill_added
from mj_engine.features.symmetry import SUIT_ORDERS, byte_sources, kind_images
from mj_engine.hand.tiles import RED_OF, UNKNOWN
from mj_engine.rules.events import MOVES
from mj_engine.rules.ruleset import usual_rules
from mj_trainer.supervised.teacher import games_of

_GAMES = 8


def broken_symmetries(names: Collection[str], players: int, count: int) -> dict[int, set[str]]:
    """Of the first `count`, those that would give wrong values to some of these features."""
    added = set(names).intersection(FEATURES.added)
    broken: dict[int, set[str]] = {}
    for rows, history in _decisions(players) if added and count > 1 else ():
        for symmetry, sources in enumerate(byte_sources(FEATURES)[1:count], 1):
            moved, true = rows[:, sources], rows[:, sources]
            fill_added(true, FEATURES, partial(_image, history, symmetry))
            for name in added:
                if (FEATURES.unpack(moved, name) != FEATURES.unpack(true, name)).any():
                    broken.setdefault(symmetry, set()).add(name)
    return broken


def _decisions(players: int) -> Iterator[tuple[NDArray[np.uint8], NDArray[np.void]]]:
    """Each game's rows, and their histories."""
    for game in games_of(RulePlayer(), range(_GAMES), usual_rules(players)):
        played, past = replay_game(game), Rounds(game.events, players)
        rows, seats = played.decisions.features, played.decisions.actions["seat"]
        yield rows, past.histories(played.event_index, seats, rows, FEATURES)


def _image(history: NDArray[np.void], symmetry: int) -> NDArray[np.void]:
    kinds, image, types = kind_images()[symmetry], history.copy(), history["type"]
    tiles = np.array([*kinds, *(RED_OF[kinds[five]] for five in RED_OF), UNKNOWN])
    has_tile = np.isin(types, (EventType.DEAL, EventType.DORA, *MOVES))
    image["tile"][has_tile] = tiles[history["tile"][has_tile]]
    image["value"][types == EventType.DORA] = kinds[history["value"][types == EventType.DORA]]
    if symmetry >= SUIT_ORDERS:
        image["type"][types == EventType.CHI_LOW] = EventType.CHI_HIGH
        image["type"][types == EventType.CHI_HIGH] = EventType.CHI_LOW
    return image

"""The exact value of a win that ends the game."""

from collections import Counter
from itertools import combinations_with_replacement
from math import comb, prod
from typing import Any

import numpy as np

from mj_agent.model.policy import Floats
from mj_agent.search.sight import Sight
from mj_engine.compiling.jit import blank, kernel
from mj_engine.drivers.spectator import apply_trusted
from mj_engine.hand.tiles import KIND_OF, NORTH, dora_of
from mj_engine.rules.endings import STANDINGS_FIELDS, write_standings
from mj_engine.rules.events import SEATS, EventType, event, event_array, indicator_event

_STANDINGS = np.dtype(STANDINGS_FIELDS, align=True)


def places_after_win(sight: Sight) -> Floats | None:
    """The chance of each final place, if the seat wins alone. None if the game may go on.

    The only chance is that of the ura dora, for which each unseen tile is as likely as another.
    """
    places = np.zeros(SEATS, np.float32)
    win = event(EventType.WIN, sight.seat, value=int(sight.round["actor"]))
    for indicators, chance in _uras(sight).items():
        named = (indicator_event(kind, EventType.URA, sight.players) for kind in indicators)
        apply_trusted(tables := sight.tables.copy(), event_array([*named, win]))
        if not (standings := standings_at(tables))["finished"]:
            return None
        places[standings["ranks"][sight.seat] - 1] += chance
    return places


def standings_at(tables: np.ndarray) -> np.void:
    _write_standings(tables, standings := blank(1, _STANDINGS))
    return standings[0]


def _uras(sight: Sight) -> dict[tuple[int, ...], float]:
    """Sets of indicators with their chances. One kind stands for all that give as many han."""
    counts = sight.hand["counts"] + sight.hand["melded"]
    counts[NORTH] += sight.hand["norths"]
    counts[KIND_OF[sight.round["tile"]]] += sight.is_offered
    first_of: dict[int, int] = {}
    copies: Counter[int] = Counter()
    for kind in np.flatnonzero(unseen := sight.unseen()).tolist():
        copies[first_of.setdefault(counts[dora_of(kind, sight.players)], kind)] += int(unseen[kind])
    has_uras = sight.own["riichi"] and sight.rules["ura_dora"]
    count = int(sight.round["indicators_shown"]) if has_uras else 0
    return {
        kinds: ways / comb(copies.total(), count)
        for kinds in combinations_with_replacement(copies, count)
        if (ways := prod(comb(copies[kind], kinds.count(kind)) for kind in set(kinds)))
    }


@kernel
def _write_standings(tables: Any, standings: Any) -> None:
    write_standings(tables[0], standings[0])

"""The `meta` of a reply: the policy by name, and in the form that Mortal's tools read."""

import math
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mj_agent.search.sight import is_kita
from mj_engine import FEATURES, Choice
from mj_engine.hand.tiles import RED_OF, TILES
from mj_etl.formats.mjai.names import TILE_NAMES

_EPSILON = 1e-12
_AFTER_TILES = (  # Mortal's actions are the tiles to discard, and then these
    *(Choice.RIICHI, Choice.CHI_LOW, Choice.CHI_MIDDLE, Choice.CHI_HIGH, Choice.PON, Choice.KAN),
    *(Choice.WIN, Choice.ABORT, Choice.PASS),
)


def meta_of(
    policy: Mapping[tuple[Choice, int], float], features: NDArray[np.uint8], players: int = 4
) -> dict[str, Any]:
    hand, reds = (FEATURES.unpack(features, name) for name in ("hand", "red_five"))
    is_offered = bool(FEATURES.unpack(features, "offered_by"))
    by_index: dict[int, float] = defaultdict(float)
    by_name: dict[str, float] = defaultdict(float)
    for (choice, kind), probability in policy.items():
        if choice != Choice.DISCARD:
            index = TILES + _AFTER_TILES.index(choice)
        else:
            index = RED_OF.get(kind, kind) if hand[kind] == reds[kind] else kind
        by_index[index] += probability
        name = TILE_NAMES[index] if index < TILES else choice.name.lower()
        by_name["kita" if is_kita((choice, kind), players, is_offered) else name] += probability
        if choice == Choice.DISCARD and hand[kind] > reds[kind] > 0:
            by_index[RED_OF[kind]] = 0  # it may go, though we never choose it
    ranked = sorted(by_name.items(), key=lambda item: -item[1])
    facts = {
        "shanten": int(FEATURES.unpack(features, "shanten")),
        "at_furiten": bool(FEATURES.unpack(features, "furiten")),
    }
    # mjai-reviewer looks for a closed or added kan only here, even if there is just one.
    kans = {kind: share for (choice, kind), share in policy.items() if choice == Choice.KAN}
    return {
        "policy": {name: round(probability, 6) for name, probability in ranked},
        **_as_mortal_has_it(by_index),
        **facts,
        **({"kan_select": _as_mortal_has_it(kans) | facts} if kans and not is_offered else {}),
    }


def _as_mortal_has_it(by_index: Mapping[int, float]) -> dict[str, Any]:
    return {
        "mask_bits": sum(1 << index for index in by_index),
        "q_values": [round(math.log(max(by_index[i], _EPSILON)), 4) for i in sorted(by_index)],
    }

"""What the original mjai server tells a client that it may do."""

from collections import Counter
from collections.abc import Collection, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mj_engine import FEATURES, USES_RED, Choice, EventType
from mj_engine.hand.tiles import FIVES, KIND_OF, NORTH, RED_OF, kinds_in
from mj_engine.rules.decisions import CHOICE_OF_MELD, legal_moves
from mj_engine.rules.events import CALLS
from mj_engine.rules.melds import KINDS_FROM_HAND, tiles_from_hand
from mj_etl.formats.mjai.names import TILE_BY_NAME, TILE_NAMES
from mj_etl.formats.mjai.writer import message_of

Message = dict[str, Any]


def offers(features: NDArray[np.uint8], action: np.void, players: int, event: Message) -> Message:
    """The fields to add to the `event` that asks for this decision."""
    hand = _hand(features)
    if event["type"] in ("reach", "chi", "pon"):
        allowed = action["legal_riichis" if event["type"] == "reach" else "legal_discards"]
        barred = (tile for tile in sorted(hand) if not allowed >> KIND_OF[tile] & 1)
        return {"cannot_dahai": [TILE_NAMES[tile] for tile in barred]}
    seat, legal = int(action["seat"]), legal_moves(action)
    others = {
        Choice.WIN: {"type": "hora", "target": event["actor"], "pai": event.get("pai", "?")},
        Choice.RIICHI: {"type": "reach"},
        Choice.ABORT: {"type": "ryukyoku", "reason": "kyushukyuhai"},
    }
    red_fives = bool(FEATURES.unpack(features, "red_fives"))
    melds = (
        _own_kans(hand, action, players) if event["actor"] == seat else _calls(hand, legal, event)
    )
    return {
        "possible_actions": [
            *(each | {"actor": seat} for choice, each in others.items() if choice in legal),
            *(
                message_of((m, seat, tile, flags, event["actor"]), red_fives)
                for m, tile, flags in melds
            ),
        ]
    }


def _hand(features: NDArray[np.uint8]) -> Counter[int]:
    hand = Counter(dict(enumerate(FEATURES.unpack(features, "hand").tolist())))
    for five in np.flatnonzero(FEATURES.unpack(features, "red_five")).tolist():
        hand.update({five: -1, RED_OF[five]: 1})
    return +hand


def _calls(
    hand: Counter[int], legal: Collection[Choice], event: Message
) -> Iterator[tuple[int, int, int]]:
    for call in (call for call in CALLS if CHOICE_OF_MELD[call] in legal):
        tile = TILE_BY_NAME[event["pai"]]
        has_five = any(FIVES >> kind & 1 for kind in KINDS_FROM_HAND[call, int(KIND_OF[tile])])
        for flags in (0, USES_RED) if has_five else (0,):
            if Counter(tiles_from_hand(call, tile, flags)) <= hand:
                yield call, tile, flags


def _own_kans(hand: Counter[int], action: np.void, players: int) -> Iterator[tuple[int, int, int]]:
    for kind in kinds_in(int(action["legal_kans"])):
        has_red = bool(FIVES >> kind & 1 and hand[RED_OF[kind]])
        if (kind, players) == (NORTH, 3):
            yield EventType.KITA, kind, 0
        elif hand[kind] + has_red > 1:
            yield EventType.CLOSED_KAN, kind, USES_RED if has_red else 0
        else:
            yield EventType.ADDED_KAN, RED_OF[kind] if has_red else kind, 0

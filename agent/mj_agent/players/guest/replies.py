"""Between mjai's replies and the simulator's actions."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mj_engine import FEATURES, USES_RED, Choice, EventType
from mj_engine.drivers.simulator.moves import USUAL
from mj_engine.hand.tiles import FIRST_RED_FIVE, KIND_OF, NO_TILE, NORTH
from mj_engine.rules.decisions import CHOICE_OF_MELD
from mj_engine.rules.events import CALLS, event_array
from mj_etl.formats.mjai.names import TILE_BY_NAME
from mj_etl.formats.mjai.translator import Translator

_WITHOUT_TILES = {
    "none": Choice.PASS,
    "hora": Choice.WIN,
    "ryukyoku": Choice.ABORT,
    "reach": Choice.RIICHI,
}
_FROM_HAND = 0  # the flags of a discard that is not tsumogiri
_REAL_KAN = 0  # the flags of a kan of norths, which is no kita

Action = tuple[int, int, int]
"""A choice, a tile and flags, as `Simulator.step` takes them."""


def action_of(
    replies: Sequence[Mapping[str, Any]], features: NDArray[np.uint8], seat: int, players: int
) -> Action:
    """One reply, or `reach` and its discard. Raises one of MALFORMED; legality is not checked."""
    reply, declares = replies[-1], len(replies) > 1
    _check_seats_and_tile(reply, features, seat, players)
    if reply["type"] == "dahai":
        tile = TILE_BY_NAME[reply["pai"]]
        flags = _discard_flags(tile, bool(reply.get("tsumogiri")), features)
        return Choice.RIICHI if declares else Choice.DISCARD, tile, flags
    if declares:
        raise ValueError("only a discard may follow reach")
    if reply["type"] in _WITHOUT_TILES:
        return _WITHOUT_TILES[reply["type"]], NO_TILE, USUAL
    type, _, tile, flags, _ = event_array(Translator().translate(reply)).item()
    if type == EventType.KITA and players == 3:
        return Choice.KAN, tile, USUAL
    if type in (EventType.ADDED_KAN, EventType.CLOSED_KAN):
        return Choice.KAN, tile, _REAL_KAN if tile == NORTH else USUAL
    if type not in CALLS:
        raise ValueError("it is not a player's move")
    return CHOICE_OF_MELD[type], tile, flags & USES_RED


def _check_seats_and_tile(
    reply: Mapping[str, Any], features: NDArray[np.uint8], seat: int, players: int
) -> None:
    """An action names no seat or offered tile, but a guest that has those wrong has lost track."""
    if reply["type"] == "none":
        return
    source = (seat + int(FEATURES.unpack(features, "offered_by"))) % players
    if reply.get("actor", seat) != seat or reply.get("target", source) != source:
        raise ValueError("it names another seat")
    if reply["type"] in ("chi", "pon", "daiminkan", "hora") and "pai" in reply:
        at_stake = FEATURES.unpack(features, "offered") | FEATURES.unpack(features, "drawn")
        if not at_stake[KIND_OF[TILE_BY_NAME[reply["pai"]]]]:
            raise ValueError("it names another tile")


def _discard_flags(tile: int, says_tsumogiri: bool, features: NDArray[np.uint8]) -> int:
    """Some bots never say tsumogiri, so it counts as a wish that is granted where it can be."""
    kind = KIND_OF[tile]
    held, red, drawn = (
        FEATURES.unpack(features, name)[kind] for name in ("hand", "red_five", "drawn")
    )
    if tile == kind and held == red:
        return _FROM_HAND  # the usual way would let the red five stand in for it
    in_riichi = FEATURES.unpack(features, "riichi")[0]
    can_choose_copy = drawn and not in_riichi and tile < FIRST_RED_FIVE and held - red >= 2
    return _FROM_HAND if can_choose_copy and not says_tsumogiri else USUAL

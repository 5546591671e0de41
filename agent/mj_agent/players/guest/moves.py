"""A seat's moves in mjai's words: what it is told that it may do, and what its reply means."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from mj_agent.players.guest.dialects import Message
from mj_engine import FEATURES, USES_RED, Choice, EventType
from mj_engine.drivers.simulator.moves import USUAL
from mj_engine.hand.tiles import FIRST_RED_FIVE, FIVES, KIND_OF, NO_TILE, NORTH, RED_OF, kinds_in
from mj_engine.rules.decisions import CHOICE_OF_MELD, legal_moves
from mj_engine.rules.events import CALLS, event_array
from mj_engine.rules.melds import KINDS_FROM_HAND, tiles_from_hand
from mj_etl.formats.mjai.names import TILE_BY_NAME, TILE_NAMES
from mj_etl.formats.mjai.translator import Translator
from mj_etl.formats.mjai.writer import message_of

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


def offers(features: NDArray[np.uint8], action: np.void, players: int, event: Message) -> Message:
    """What the original server adds to the `event` that asks for this decision."""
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
    actor = event["actor"]
    melds = _own_kans(hand, action, players) if actor == seat else _calls(hand, legal, event)
    moves = [each | {"actor": seat} for choice, each in others.items() if choice in legal]
    moves += [message_of((m, seat, tile, flags, actor), red_fives) for m, tile, flags in melds]
    return {"possible_actions": moves}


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


def action_of(
    replies: Sequence[Message], features: NDArray[np.uint8], seat: int, players: int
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
    reply: Message, features: NDArray[np.uint8], seat: int, players: int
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

"""A meld's event from its tiles, for the formats that spell melds out."""

from collections.abc import Sequence

from mj_common.errors import BadValue
from mj_engine.hand.tiles import COPIES, FIRST_RED_FIVE, KIND_OF, RED_OF, TILE_NAMES
from mj_engine.rules.events import CHIS, USES_RED, EventType, event
from mj_engine.rules.melds import meld_type

KIND = KIND_OF.tolist()
CALL_NAMES: dict[int, str] = {
    **dict.fromkeys(CHIS, "chi"),
    EventType.PON: "pon",
    EventType.OPEN_KAN: "daiminkan",
}


def call_event(name: str, seat: int, called: int, from_hand: Sequence[int], source: int) -> int:
    """`name` is one of CALL_NAMES."""
    if name != "chi":
        _check_alike([called, *from_hand], 3 if name == "pon" else COPIES)
    type = meld_type(called, from_hand)
    if type is None or CALL_NAMES.get(type) != name:
        raise BadValue(f"{_names([called, *from_hand])} is not a run")
    return event(type, seat, called, _flags(from_hand), source)


def added_kan_event(seat: int, added: int, pon: Sequence[int]) -> int:
    _check_alike([added, *pon], COPIES)
    return event(EventType.ADDED_KAN, seat, added)


def closed_kan_event(seat: int, tiles: Sequence[int]) -> int:
    _check_alike(tiles, COPIES)
    return event(EventType.CLOSED_KAN, seat, KIND[tiles[0]], _flags(tiles))


def other_copies(tile: int, red_fives: bool) -> list[int]:
    """The pon that a tile is added to."""
    kind = KIND[tile]
    return [RED_OF.get(tile, kind) if red_fives else kind, kind, kind]


def _check_alike(tiles: Sequence[int], count: int) -> None:
    reds = [tile for tile in tiles if tile >= FIRST_RED_FIVE]
    if len(tiles) != count or len({KIND[tile] for tile in tiles}) != 1 or len(reds) > 1:
        raise BadValue(f"{_names(tiles)} is not a set of {count}")


def _flags(from_hand: Sequence[int]) -> int:
    return USES_RED if max(from_hand) >= FIRST_RED_FIVE else 0


def _names(tiles: Sequence[int]) -> str:
    return " ".join(TILE_NAMES[tile] for tile in tiles)

"""Between a meld's event and its tiles, for the formats that spell melds out."""

from collections.abc import Sequence

from mj_engine.hand.tiles import COPIES, EAST, FIRST_RED_FIVE, KIND_OF, RANKS, TILE_NAMES, TILES
from mj_engine.rules.events import USES_RED, EventType, event

KIND = KIND_OF.tolist()
_RED_OF = {KIND[red]: red for red in range(FIRST_RED_FIVE, TILES)}
_FROM_HAND = {EventType.PON: 2, EventType.OPEN_KAN: 3, EventType.CLOSED_KAN: COPIES}


def chi_event(seat: int, called: int, from_hand: Sequence[int], source: int) -> int:
    kinds = sorted(KIND[tile] for tile in (called, *from_hand))
    low = kinds[0]
    if kinds != [low, low + 1, low + 2] or low >= EAST or low % RANKS > RANKS - 3:
        raise ValueError(f"{_names([called, *from_hand])} is not a run")
    return event(EventType.CHI_LOW + KIND[called] - low, seat, called, _flags(from_hand), source)


def set_event(type: EventType, seat: int, tile: int, from_hand: Sequence[int], source: int) -> int:
    """A pon or an open kan."""
    _check_alike([tile, *from_hand], _FROM_HAND[type] + 1)
    return event(type, seat, tile, _flags(from_hand), source)


def added_kan_event(seat: int, added: int, pon: Sequence[int]) -> int:
    _check_alike([added, *pon], COPIES)
    return event(EventType.ADDED_KAN, seat, added)


def closed_kan_event(seat: int, tiles: Sequence[int]) -> int:
    _check_alike(tiles, COPIES)
    return event(EventType.CLOSED_KAN, seat, KIND[tiles[0]], _flags(tiles))


def tiles_from_hand(type: int, tile: int, flags: int) -> list[int]:
    """The tiles that a chi, pon, open kan or closed kan takes from the hand."""
    kind = KIND[tile]
    if type in _FROM_HAND:
        tiles = [kind] * _FROM_HAND[EventType(type)]
    else:
        low = kind - (type - EventType.CHI_LOW)
        tiles = [other for other in range(low, low + 3) if other != kind]
    if flags & USES_RED:
        five = next(other for other in tiles if other in _RED_OF)
        tiles[tiles.index(five)] = _RED_OF[five]
    return tiles


def other_copies(tile: int, red_fives: bool) -> list[int]:
    """The pon that a tile is added to."""
    kind = KIND[tile]
    return [_RED_OF.get(tile, kind) if red_fives else kind, kind, kind]


def _check_alike(tiles: Sequence[int], count: int) -> None:
    reds = sum(tile >= FIRST_RED_FIVE for tile in tiles)
    if len(tiles) != count or len({KIND[tile] for tile in tiles}) != 1 or reds > 1:
        raise ValueError(f"{_names(tiles)} is not a set of {count}")


def _flags(from_hand: Sequence[int]) -> int:
    return USES_RED if max(from_hand) >= FIRST_RED_FIVE else 0


def _names(tiles: Sequence[int]) -> str:
    return " ".join(TILE_NAMES[tile] for tile in tiles)

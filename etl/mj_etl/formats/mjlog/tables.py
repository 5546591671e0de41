"""From the text of a tag or an attribute straight to its event.

Every game of a shard build is read this way, since a look-up costs a tenth of building the event.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache, lru_cache

from mj_common.errors import BadValue
from mj_engine.rules.events import SEATS, EventType, event, indicator_event
from mj_etl.formats.mjlog import codes
from mj_etl.formats.record import whole_number


@dataclass(frozen=True)
class Tables:
    moves: Mapping[str, int]
    """By tag. Each event has the tile id as its value, by which a tsumogiri is known."""
    deals: list[Mapping[str, int]]
    """For each seat, by tile id, as are the indicators."""
    dora: Mapping[str, int]
    ura: Mapping[str, int]


@cache
def tables(red_fives: bool, players: int) -> Tables:
    tiles = list(enumerate(codes.tiles_by_id(red_fives)))

    def by_id(make: Callable[..., int], *arguments: int) -> dict[str, int]:
        return {str(tile_id): make(*arguments, tile) for tile_id, tile in tiles}

    tags = {EventType.DRAW: codes.DRAW_TAGS, EventType.DISCARD: codes.DISCARD_TAGS}
    return Tables(
        moves={
            f"{tags[type][seat]}{tile_id}": event(type, seat, tile, value=tile_id)
            for type in tags
            for seat in range(SEATS)
            for tile_id, tile in tiles
        },
        deals=[by_id(event, EventType.DEAL, seat) for seat in range(players)],
        dora=by_id(lambda tile: indicator_event(tile, EventType.DORA, players)),
        ura=by_id(lambda tile: indicator_event(tile, EventType.URA, players)),
    )


def look_up(tile_ids: str, table: Mapping[str, int]) -> list[int]:
    """The events of a list such as `16,52,88`."""
    try:
        return list(map(table.__getitem__, tile_ids.replace(" ", "").split(",")))
    except KeyError as error:
        raise BadValue(f"{error} is not a tile") from None


def seat_of(text: str) -> int:
    if not 0 <= (seat := int(text)) < SEATS:
        raise BadValue(f"there is no seat {seat}")
    return seat


@lru_cache(maxsize=2**12)
def points_of(hundreds: str) -> int:
    return whole_number(int(hundreds) * codes.SCORE_UNIT)


@lru_cache(maxsize=2**12)
def counter_events(number: str, honba: str, sticks: str, dealer: str) -> tuple[int, int, int]:
    """The events of a round that come before its scores."""
    return (
        event(EventType.ROUND, seat_of(dealer), value=int(number)),
        event(EventType.HONBA, value=int(honba)),
        event(EventType.STICKS, value=int(sticks)),
    )


@lru_cache(maxsize=2**12)
def score_event(seat: int, points: int) -> int:
    return event(EventType.SCORE, seat, value=points)


@lru_cache(maxsize=SEATS**2)
def win_event(winner: str, source: str) -> int:
    return event(EventType.WIN, seat_of(winner), value=seat_of(source))

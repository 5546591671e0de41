"""Plain turns, a draw and a discard, as Mortal's dialect spells them.

They are nine lines in ten of the archives that people train on. Looking their text up, in place of
parsing it, reads a game three times as fast.
"""

import re
from functools import cache

from mj_engine.hand.tiles import TILES
from mj_engine.rules.events import SEATS, TSUMOGIRI, EventType, event
from mj_etl.formats.mjai.names import TILE_NAMES

_SEAT_AND_TILE = r'"actor":[0-3],"pai":"(?:[1-9][mps]|5[mps]r|[ESWNPFC])"'
PLAIN_TURNS = re.compile(
    rf'(?:\{{"type":"tsumo",{_SEAT_AND_TILE}\}}\r?\n'
    rf'\{{"type":"dahai",{_SEAT_AND_TILE},"tsumogiri":(?:true|false)\}}\r?\n)++'
)


def events_of(turns: str) -> list[int]:
    """The events of a match of PLAIN_TURNS."""
    return list(map(_events_by_line().__getitem__, turns.splitlines()))


@cache
def _events_by_line() -> dict[str, int]:
    events = {}
    for seat in range(SEATS):
        for tile in range(TILES):
            fields = f'"actor":{seat},"pai":"{TILE_NAMES[tile]}"'
            events[f'{{"type":"tsumo",{fields}}}'] = event(EventType.DRAW, seat, tile)
            for word, flags in (("true", TSUMOGIRI), ("false", 0)):
                line = f'{{"type":"dahai",{fields},"tsumogiri":{word}}}'
                events[line] = event(EventType.DISCARD, seat, tile, flags)
    return events

"""What lies face up on a table: scores, rivers in order, and melds."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mj_engine.hand.tiles import FIRST_RED_FIVE, FIVES, KIND_OF, RANKS, TILE_NAMES
from mj_engine.rules.events import DECLARES_RIICHI, SEATS, TSUMOGIRI, USES_RED, EventType
from mj_engine.rules.game import RIICHI_STICK

WINDS = ("East", "South", "West", "North")
_OWN_TILES = {  # what each meld takes from the hand, in steps from the called kind
    EventType.CHI_LOW: ("chi", (1, 2)),
    EventType.CHI_MIDDLE: ("chi", (-1, 1)),
    EventType.CHI_HIGH: ("chi", (-2, -1)),
    EventType.PON: ("pon", (0, 0)),
    EventType.OPEN_KAN: ("kan", (0, 0, 0)),
    EventType.CLOSED_KAN: ("closed kan", (0, 0, 0, 0)),
}


@dataclass
class Discard:
    tile: str
    tsumogiri: bool
    riichi: bool
    called: bool = False


@dataclass
class Meld:
    type: str
    tiles: list[str]
    source: int | None
    """The seat that it was called from."""


@dataclass
class Player:
    name: str
    wind: str = ""
    score: int = 0
    river: list[Discard] = field(default_factory=list)
    melds: list[Meld] = field(default_factory=list)


@dataclass
class Table:
    players: list[Player]
    """By absolute seat."""
    round: str = ""
    honba: int = 0
    sticks: int = 0


def public_table(events: NDArray[np.void], names: list[str]) -> Table:
    """The table after the events. The tiles of deals and draws are never looked at."""
    start = np.flatnonzero(events["type"] == EventType.ROUND)[-1]
    table = Table([Player(name) for name in names])
    owing: Player | None = None
    for type, seat, tile, flags, value in events[start:].tolist():
        player = table.players[seat]
        if owing and (type == EventType.DRAW or type in _OWN_TILES):  # nobody won on the riichi
            owing.score -= RIICHI_STICK
            table.sticks += 1
            owing = None
        match type:
            case EventType.ROUND:
                table.round = f"{WINDS[value // SEATS % SEATS]} {value % SEATS + 1}"
                for place, wind in enumerate(WINDS):
                    table.players[(seat + place) % SEATS].wind = wind
            case EventType.HONBA:
                table.honba = value
            case EventType.STICKS:
                table.sticks = value
            case EventType.SCORE:
                player.score = value
            case EventType.DISCARD:
                riichi = bool(flags & DECLARES_RIICHI)
                player.river.append(Discard(TILE_NAMES[tile], bool(flags & TSUMOGIRI), riichi))
                owing = player if riichi else None
            case EventType.ADDED_KAN:
                _add_to_pon(player, tile)
            case EventType.CLOSED_KAN:
                player.melds.append(_meld(type, tile, flags, None))
            case _ if type in _OWN_TILES:
                player.melds.append(_meld(type, tile, flags, value))
                table.players[value].river[-1].called = True
    return table


def _meld(type: Any, tile: int, flags: int, source: int | None) -> Meld:
    name, steps = _OWN_TILES[type]
    tiles = [int(KIND_OF[tile]) + step for step in steps]
    if flags & USES_RED:
        five = next(place for place, kind in enumerate(tiles) if FIVES >> kind & 1)
        tiles[five] = FIRST_RED_FIVE + tiles[five] // RANKS
    return Meld(name, [TILE_NAMES[t] for t in tiles + ([] if source is None else [tile])], source)


def _add_to_pon(player: Player, tile: int) -> None:
    plain = TILE_NAMES[KIND_OF[tile]]
    pon = next(meld for meld in player.melds if meld.type == "pon" and plain in meld.tiles)
    pon.type = "added kan"
    pon.tiles.append(TILE_NAMES[tile])

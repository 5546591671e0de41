"""What lies face up on a table: scores, rivers in order, and melds."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mj_engine.hand.tiles import KIND_OF, TILE_NAMES, WIND_NAMES
from mj_engine.rules.events import CALLS, CHIS, DECLARES_RIICHI, TSUMOGIRI, EventType
from mj_engine.rules.game import RIICHI_STICK, round_name
from mj_engine.rules.melds import tiles_from_hand

_MELD_NAMES = {
    **dict.fromkeys(CHIS, "chi"),
    EventType.PON: "pon",
    EventType.OPEN_KAN: "kan",
    EventType.CLOSED_KAN: "closed kan",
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
    norths: int = 0
    """Set aside."""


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
        if owing and (type == EventType.DRAW or type in CALLS):  # nobody won on the riichi
            owing.score -= RIICHI_STICK
            table.sticks += 1
            owing = None
        match type:
            case EventType.ROUND:
                table.round = round_name(value)
                for place, wind in enumerate(WIND_NAMES[: len(names)]):
                    table.players[(seat + place) % len(names)].wind = wind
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
            case EventType.KITA:
                player.norths += 1
            case EventType.CLOSED_KAN:
                player.melds.append(_meld(type, tile, flags, None))
            case _ if type in CALLS:
                player.melds.append(_meld(type, tile, flags, value))
                table.players[value].river[-1].called = True
    return table


def _meld(type: Any, tile: int, flags: int, source: int | None) -> Meld:
    tiles = tiles_from_hand(type, tile, flags) + ([] if source is None else [tile])
    return Meld(_MELD_NAMES[type], [TILE_NAMES[each] for each in tiles], source)


def _add_to_pon(player: Player, tile: int) -> None:
    plain = TILE_NAMES[KIND_OF[tile]]
    pon = next(meld for meld in player.melds if meld.type == "pon" and plain in meld.tiles)
    pon.type = "added kan"
    pon.tiles.append(TILE_NAMES[tile])

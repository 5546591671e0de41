"""Tiles, sets of tile kinds, and the notation that players write them in.

A *kind* is 0-8 man, 9-17 pin, 18-26 sou, 27-30 the winds, 31-33 white, green and red.
A *tile* is a kind, or one of the three red fives. A *kind set* is an integer with bit k for kind k.
"""

import re
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

KINDS = 34
COPIES = 4
SUITS = 3
RANKS = 9
FIVE = 4  # the place of the five within its suit
EAST, SOUTH, WEST, NORTH, WHITE, GREEN, RED = range(27, 34)
WIND_NAMES = ("East", "South", "West", "North")

FIRST_RED_FIVE = 34  # then pin and sou
TILES = 37
UNKNOWN = 37  # a tile that this viewer may not see
NO_TILE = -1

KIND_OF = np.array([*range(KINDS), *(suit * RANKS + FIVE for suit in range(SUITS))], np.int8)
RED_OF = {int(KIND_OF[red]): red for red in range(FIRST_RED_FIVE, TILES)}
"""The red tile of each five."""
FROM_END = np.array([1, 2, 3, 4, 5, 4, 3, 2, 1] * SUITS + [0] * (KINDS - EAST))
"""By kind: 1 for a one or a nine, up to 5 for a five, and 0 for an honour."""
TILE_NAMES = (
    *(f"{kind % RANKS + 1}{'mpsz'[kind // RANKS]}" for kind in range(KINDS)),
    *("0m", "0p", "0s"),
)
TILE_BY_NAME = {name: tile for tile, name in enumerate(TILE_NAMES)}


def parse_tiles(text: str) -> list[int]:
    """The tiles of `"123m406p11z"` in the order written; 0 is a red five."""
    if not re.fullmatch(r"(?:[0-9]+[mps]|[1-7]+z|\s)*", text):
        raise ValueError(f"{text!r} is not a list of tiles such as 123m406p11z")
    groups = re.findall(r"([0-9]+)([mpsz])", text)
    return [TILE_BY_NAME[digit + suit] for digits, suit in groups for digit in digits]


def format_tiles(tiles: Iterable[int]) -> str:
    """Tiles in order, as `"123m406p11z"`; a red five comes before the plain ones."""
    names = (TILE_NAMES[tile] for tile in sorted(tiles, key=lambda tile: (KIND_OF[tile], -tile)))
    return re.sub(r"([mpsz])(?=\d\1)", "", "".join(names))


def kind_set(text: str) -> int:
    """The kind set that `"19m19p19s"` names."""
    return sum({1 << int(KIND_OF[tile]) for tile in parse_tiles(text)})


def kinds_in(kinds: int) -> list[int]:
    return [kind for kind in range(KINDS) if kinds >> kind & 1]


def ranks_apart(steps: int) -> NDArray[np.bool_]:
    """`[a, b]`: whether two kinds are of one suit, and so many ranks apart."""
    a, b = np.indices((KINDS, KINDS))
    return (a // RANKS == b // RANKS) & (a < EAST) & (abs(a - b) == steps)


def dora_of(indicator: int, players: int = 4) -> int:
    """The kind that an indicator points at: the next in its suit, the winds or the dragons."""
    kind = int(KIND_OF[indicator])
    if players == 3 and kind == 0:
        return RANKS - 1  # after 1m comes 9m
    if kind < EAST:
        first, cycle = kind - kind % RANKS, RANKS
    else:
        first, cycle = (EAST, 4) if kind < WHITE else (WHITE, 3)
    return first + (kind - first + 1) % cycle


MAN = kind_set("123456789m")
PIN = kind_set("123456789p")
SOU = kind_set("123456789s")
WINDS = kind_set("1234z")
DRAGONS = kind_set("567z")
HONOURS = WINDS | DRAGONS
TERMINALS = kind_set("19m19p19s")
ORPHANS = TERMINALS | HONOURS
THREES, FIVES, SEVENS = kind_set("3m3p3s"), kind_set("5m5p5s"), kind_set("7m7p7s")
RUN_STARTS = kind_set("1234567m1234567p1234567s")
ALL_KINDS = MAN | PIN | SOU | HONOURS
NOT_FOR_THREE = kind_set("2345678m")
"""The kinds that three players take out of the set."""

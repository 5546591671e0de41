"""The luck of the draws: what came, less what could be expected from the tiles that were left.

Each tally's mean is exactly 0, whatever the players do. So a learner may take any multiple of it
off a reward, which removes noise and adds no bias.
"""

from typing import Any

from mj_engine.compiling.bits import has, members
from mj_engine.compiling.jit import Record, inner
from mj_engine.hand.hand import kind_of
from mj_engine.hand.shanten import efficiency
from mj_engine.hand.tiles import COPIES, FIRST_RED_FIVE, KINDS, TILES
from mj_engine.rules.events import SEATS

ADVANCE, DORA = SEATS, SEATS + 1
LUCK_SHAPE = SEATS, DORA + 1
"""A row for the seat that draws. In column s: the tile completes the hand of seat s. Then: it
lowers the shanten of a hand that is not yet tenpai, and it is a dora."""


@inner
def tally_luck(round: Record, drawer: int, tile: int, luck: Any) -> None:
    """For a tile that is about to be drawn."""
    left = KINDS * COPIES
    for each in range(TILES):
        left -= round.used[each]
    for seat in range(SEATS):
        luck[drawer, seat] += _luck(round, round.seats[seat].waits, tile, left)
    if not round.seats[drawer].waits:
        accepted = efficiency(round.seats[drawer].hand).accepted
        luck[drawer, ADVANCE] += _luck(round, accepted, tile, left)
    dora = 0
    for index in range(round.indicators_shown):
        dora |= 1 << round.dora_kinds[index]
    luck[drawer, DORA] += _luck(round, dora, tile, left)


@inner
def _luck(round: Record, kinds: int, tile: int, left: int) -> float:
    copies = 0
    for kind in members(kinds):
        copies += COPIES - round.used[kind]
    for red in range(FIRST_RED_FIVE, TILES):
        if has(kinds, kind_of(red)):
            copies -= round.used[red]
    return (1 if has(kinds, kind_of(tile)) else 0) - copies / left

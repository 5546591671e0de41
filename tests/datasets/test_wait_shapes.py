import pytest

from mj_datasets.indexing.wait_shapes import NO_SHAPE, WaitShape, wait_shape
from mj_engine.compiling.jit import blank, kernel
from mj_engine.hand.hand import HAND, add_tile
from mj_engine.hand.shanten import waits
from mj_engine.hand.tiles import parse_tiles


@kernel
def _shape(hands, tiles):
    for tile in tiles:
        add_tile(hands[0], tile)
    hands[0].melds = (13 - len(tiles)) // 3
    return wait_shape(hands[0], waits(hands[0]))


@pytest.mark.parametrize(
    ("hand", "shape"),
    [
        ("123m456p789s23s11z", "ryanmen"),
        ("2234m", "ryanmen"),
        ("78m11z", "ryanmen"),
        ("123m456p789s13s11z", "kanchan"),
        ("12m11z", "penchan"),
        ("89s11z", "penchan"),
        ("99m11z", "shanpon"),
        ("1144m", "shanpon"),
        ("5z", "tanki"),
        ("3445m", "tanki"),
        ("1133m2299p4466s7z", "tanki"),
        ("119m19p19s123456z", "tanki"),
        ("2345m", "nobetan"),
        ("23456m11z", "complex"),
        ("1113m", "complex"),
        ("19m19p19s1234567z", "complex"),
        ("159m1z", None),
    ],
)
def test_a_wait_has_the_name_that_players_give_it(hand, shape):
    found = _shape(blank(1, HAND), bytes(parse_tiles(hand)))
    assert found == (WaitShape[shape.upper()] if shape else NO_SHAPE)

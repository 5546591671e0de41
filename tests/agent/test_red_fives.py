"""A red five that is thrown, or left out of a call, where a plain one would have done."""

import json

import pytest

from mj_agent import ask
from mj_engine.hand.tiles import parse_tiles
from mj_etl.formats.mjai.names import TILE_NAMES


def names(tiles):
    return [TILE_NAMES[tile] for tile in parse_tiles(tiles)]


def said(type, actor, tile=None, **more):
    return {"type": type, "actor": actor, **({"pai": names(tile)[0]} if tile else {}), **more}


def thrown(actor, tile, tsumogiri=False):
    return said("dahai", actor, tile, tsumogiri=tsumogiri)


@pytest.fixture
def costs(review):
    def of_seat_0(hand, *events, dealer=0, playouts=0):
        deal = {"type": "start_kyoku", "bakaze": "E", "kyoku": 1 + dealer, "oya": dealer}
        deal |= {"honba": 0, "kyotaku": 0, "dora_marker": "N", "scores": [25000] * 4}
        deal["tehais"] = [names(hand), *[["?"] * 13] * 3]
        lines = {"type": "start_game", "id": 0}, deal, *events
        return review("\n".join(map(json.dumps, lines)).encode(), "--playouts", playouts)["costs"]

    return of_seat_0


@pytest.mark.parametrize(
    ("hand", "drawn", "riichi"),
    [
        ("340m23467p23488s", "5m", True),
        ("234m67m88p345678s", "0s", False),
        ("28m55p1479s12346z", "0p", False),
    ],
)
def test_throwing_the_red_five_costs_more_than_the_plain_one(costs, hand, drawn, riichi):
    before, suit = [said("tsumo", 0, drawn), *[said("reach", 0)] * riichi], drawn[1]
    (plain,), (red,) = (
        costs(hand, *before, thrown(0, five + suit), playouts=3000 * riichi) for five in "50"
    )
    assert red["played"].endswith(f"0{suit}") and red["best"] == plain["best"]
    assert red["cost"] > plain["cost"]
    assert red["verdict"] != "best" and "red five" in str(red["reasons"])
    assert "red five" not in str(plain["reasons"])
    if riichi:
        assert (plain["verdict"], red["verdict"]) == ("best", "mistake") and red["points"] > 500


def test_the_only_five_is_red_and_has_no_twin():
    moves = ask("19m0p1479s1234567z", dora="1z", seconds=0).moves
    assert [move.tiles for move in moves if move.tiles[:1] in (["0p"], ["5p"])] == [["0p"]]


def test_the_cost_follows_what_the_hand_stands_to_win():
    def extra(hand):
        moves = ask(hand, dora="1z", turn=10, playouts=4000).moves
        points = {move.tiles[0]: move.points for move in moves if move.choice == "discard"}
        assert moves[0].tiles != ["0m"]
        return points["0m"] - points["5m"]

    assert extra("3405m23467p23488s") > 500 > abs(extra("1059m147p28s23467z"))


@pytest.mark.parametrize(
    ("hand", "call", "offered", "with_red", "without"),
    [
        ("056m23467p234s88s", "chi", "7m", "06m", "56m"),
        ("055m23467p234s88s", "pon", "5m", "05m", "55m"),
        ("34056m67p234s88s7z", "chi", "7m", "06m", "56m"),
    ],
)
def test_a_call_that_leaves_the_red_five_out(costs, hand, call, offered, with_red, without):
    before = {"type": "tsumo", "actor": 3, "pai": "?"}, thrown(3, offered)
    usual, other = (
        costs(hand, *before, said(call, 0, offered, target=3, consumed=names(own)), dealer=3)[0]
        for own in (with_red, without)
    )
    assert "0m" in usual["played"] and "0m" not in other["played"]
    assert other["verdict"] != "best" and other["best"] == usual["best"]
    assert other["cost"] > usual["cost"]


def test_after_riichi_the_drawn_five_is_the_only_one_to_throw(costs):
    others = [
        event
        for seat in (1, 2, 3)
        for event in ({"type": "tsumo", "actor": seat, "pai": "?"}, thrown(seat, f"{seat}z"))
    ]
    riichi = said("tsumo", 0, "7z"), said("reach", 0), thrown(0, "7z", True)
    after = said("reach_accepted", 0), *others, said("tsumo", 0, "0m"), thrown(0, "0m", True)
    last = costs("555m23467p23488s", *riichi, *after)[-1]
    assert last["played"] == "discard 0m" and last["best"] in ("discard 0m", "kan 5m")

"""Tenhou's rules, one at a time."""

import pytest

from mj_engine import Ending, ReplayError, Yaku
from mj_engine.hand.tiles import format_tiles
from tests.engine.script import Round

PINFU = "234567m23456p88s"  # waits on 1p, 4p and 7p
NO_YAKU = "123m999m456s24p11s"  # waits on 3p


def yaku(result):
    return {Yaku(index).name.lower() for index in result["yaku"][: Yaku.DORA].nonzero()[0]}


def kinds(plane):
    return format_tiles(plane.nonzero()[0])


@pytest.mark.parametrize(
    ("call", "hand", "allowed"),
    [
        ("3m 1:chi_low", "3456m147p147s123z", "147p147s123z"),
        ("6m 1:chi_high", "3456m147p147s123z", "147p147s123z"),
        ("4m 1:chi_middle", "3456m147p147s123z", "6m147p147s123z"),
        ("7m 1:chi_low", "789m1258p147s123z", "1258p147s123z"),
        ("3m 1:pon", "3334m147p147s123z", "4m147p147s123z"),
    ],
)
def test_kuikae(call, hand, allowed):
    assert Round({1: hand}, call).kinds(1, "discards") == allowed


def test_a_chi_must_leave_a_discard():
    calls = "1z 1:pon >9p .2 2z 1:pon >9s .2 3z 1:pon >1s .2"
    assert Round({1: "3456m9p19s112233z"}, f"{calls} 3m").choices(1) == {"win"}
    assert Round({1: "2456m9p19s112233z"}, f"{calls} 3m").choices(1) == {"chi_low", "chi_middle"}


def test_only_the_next_seat_may_chi():
    assert Round({2: "3456m147p147s123z"}, "2m").choices(2) == set()


def test_a_win_needs_a_yaku():
    assert Round({2: PINFU}, "1p").choices(2) == {"win"}
    assert Round({2: NO_YAKU}, "dora=9s 3p").choices(2) == set()
    assert yaku(Round({0: NO_YAKU}, ".4 3p> tsumo").result) == {"tsumo"}


def test_open_tanyao_is_a_rule():
    hands, script = {1: "234567m3355p88s1z"}, "3p 1:pon >1z 5p"
    assert "win" in Round(hands, script).choices(1)
    assert "win" not in Round(hands, script, open_tanyao=False).choices(1)


def test_furiten_by_ones_own_discard_bars_every_wait_but_not_tsumo():
    assert Round({0: PINFU}, "7p .1 1p").choices(0) == set()
    assert "win" in Round({0: PINFU}, "7p .3 1p>").choices(0)


def test_furiten_after_a_pass_lasts_until_ones_own_discard():
    assert Round({0: PINFU}, ". 1p 7p").choices(0) == set()
    assert Round({0: PINFU}, ". 1p .3 7p").choices(0) == {"win"}
    assert Round({0: PINFU, 3: "11p147m147s12345z"}, ". 1p 3:pon >1z").choices(0) == set()


def test_a_passing_tile_without_yaku_is_furiten_too():
    hands = {1: "23m123p123s999s11z"}  # only 1m gives a yaku, and the pair of east spoils pinfu
    assert Round(hands, ".2 4m").choices(1) == set()
    assert Round(hands, ".3 1m").choices(1) == {"win"}
    assert Round(hands, ".2 4m 1m").choices(1) == set()


def test_furiten_in_riichi_is_for_good():
    assert Round({0: PINFU}, "9s* .4 7p").choices(0) == {"win"}
    assert Round({0: PINFU}, "9s* 1p .3 7p").choices(0) == set()


def test_riichi_keeps_tenpai_and_needs_points_and_a_draw_to_come():
    assert Round({0: PINFU}, "9s>").kinds(0, "riichis") == "9s"
    assert "riichi" in Round({0: PINFU}, "9s>", scores=(1000, 33000, 33000, 33000)).choices(0)
    assert "riichi" not in Round({0: PINFU}, "9s>", scores=(900, 33100, 33000, 33000)).choices(0)
    assert "riichi" in Round({1: PINFU}, ".65 9s>").choices(1)
    assert "riichi" not in Round({2: PINFU}, ".66 9s>").choices(2)


def test_after_riichi_only_the_drawn_tile_goes():
    assert Round({0: PINFU}, "9s* .3 2m>").kinds(0, "discards") == "2m"
    with pytest.raises(ReplayError, match="not a legal move"):
        Round({0: PINFU}, "9s* .3 2m>5m").replay()


@pytest.mark.parametrize(
    ("hand", "allowed"), [("111m234567p23s99s", True), ("1112m234567p999s", False)]
)
def test_a_kan_in_riichi_must_keep_the_waits(hand, allowed):
    assert ("kan" in Round({0: hand}, "7z* .3 1m>").choices(0)) == allowed


def test_a_riichi_that_is_won_on_pays_no_stick():
    round = Round({0: NO_YAKU, 2: PINFU}, "dora=1z .4 1p* 2:ron")
    assert (round.changes, round.replay().scores) == (
        [-1000, 0, 1000, 0],
        (24000, 25000, 26000, 25000),
    )


def test_ippatsu_and_double_riichi():
    win = "1p ura=1z 0:ron"
    assert yaku(Round({0: PINFU}, f"9s* {win}").result) == {"double_riichi", "ippatsu", "pinfu"}
    assert yaku(Round({0: PINFU}, f".4 9s* .4 {win}").result) == {"riichi", "pinfu"}
    hands = {0: PINFU, 2: "99s147m258p23456z"}
    assert yaku(Round(hands, f".4 9s* 2:pon >2z {win}").result) == {"riichi", "pinfu"}


def test_robbing_a_kan_keeps_ippatsu_and_turns_no_dora():
    hands = {0: "11p147m147s23456z", 1: "23p123m456m789s99m"}
    script = "dora=1z .3 1p 0:pon >2z 7z* .2 1p> added=1p"
    assert Round(hands, script).choices(1) == {"win"}
    assert yaku(Round(hands, f"{script} ura=1z 1:ron").result) == {
        "riichi",
        "ippatsu",
        "chankan",
        "pinfu",
    }


def test_not_even_kokushi_robs_a_closed_kan():
    assert (
        Round({0: "777z234567m2345p", 1: "119m19p19s123456z"}, "7z> closed=7z").choices(1) == set()
    )


def test_a_closed_kans_dora_is_seen_at_once():
    round = Round({0: "111m23457p23s99s1z"}, "dora=1z 1m> closed=1m dora=3s 9p>")
    assert kinds(round.feature(0, "dora")) == "4s2z"


@pytest.mark.parametrize("kan", ["1m 1:kan", "1m 1:pon >2z .3 9s>1z .3 4s> added=1m"])
def test_an_open_kans_dora_is_unseen_at_the_discard_but_counts_for_a_ron_on_it(kan):
    hands = {1: "111m2468p2468s12z", 2: PINFU}
    script = f"dora=6z {kan} 1p> dora=7s"
    assert kinds(Round(hands, script).feature(1, "dora")) == "7z"
    assert Round(hands, script).feature(1, "unseen")[24] == 4
    assert kinds(Round(hands, f"{script} >1p").feature(2, "dora")) == "8s7z"
    assert Round(hands, f"{script} >1p 2:ron").result["yaku"][Yaku.DORA] == 2


def test_rinshan_after_an_open_kan_has_no_new_dora():
    result = Round({1: "111m234567p23s99s"}, "dora=1z 1m 1:kan 1s> tsumo").result
    assert (yaku(result), result["han"]) == ({"rinshan"}, 1)


def test_the_last_tile_allows_only_a_win():
    assert yaku(Round({1: NO_YAKU}, ".69 3p> tsumo").result) == {"tsumo", "haitei"}
    assert yaku(Round({3: NO_YAKU}, ".69 3p 3:ron").result) == {"houtei"}
    assert Round({2: NO_YAKU}, ".69 9m").choices(2) == set()
    assert Round({2: NO_YAKU}, ".68 9m").choices(2) == {"pon", "kan"}
    assert "kan" not in Round({1: NO_YAKU}, ".69 9m>").choices(1)


def test_first_turn_wins():
    assert Round({0: PINFU}, "1p> tsumo").changes == [48000, -16000, -16000, -16000]
    assert yaku(Round({1: PINFU}, ". 1p> tsumo").result) == {"chiihou"}
    assert yaku(Round({2: PINFU}, "1p 2:ron").result) == {"pinfu"}


def test_in_a_double_ron_the_nearer_winner_takes_honba_and_sticks():
    hands = {1: "23p123m456m789s99m", 3: PINFU}
    round = Round(hands, "dora=1z .8 . . 1p 3:ron 1:ron", honba=2, sticks=1)
    assert round.changes == [0, 1000, -2600, 2600]
    with pytest.raises(ReplayError, match="out of turn"):
        Round(hands, "dora=1z .2 1p 1:ron 3:ron").replay()


def test_pao():
    hands, feed = {1: "556677z123m9p178s"}, "5z 1:pon >9p 6z 1:pon >8s . 7z 1:pon >7s"
    assert Round(hands, f"{feed} .3 1s> tsumo", honba=1).changes == [0, 32300, 0, -32300]
    assert Round(hands, f"{feed} 1s 1:ron", honba=1).changes == [0, 32300, -16000, -16300]


def test_four_han_thirty_fu_is_not_rounded_up():
    assert Round({1: PINFU}, "dora=7s 7p 1:ron").result["points"] == 7700


@pytest.mark.parametrize(
    ("hands", "script", "ending"),
    [
        ({0: "19m19p19s12z23456m"}, "3z>", Ending.NINE_TERMINALS),
        ({0: PINFU}, "2z 2z 2z 2z", Ending.FOUR_WINDS),
        (
            {0: PINFU, 1: NO_YAKU, 2: "1122334455667z", 3: "123789s789p55m68m"},
            "9p* 9p* 9s* 9s*",
            Ending.FOUR_RIICHI,
        ),
        (
            {0: "111222m2468p246s", 1: "333444m3579p357s"},
            "1m> closed=1m dora=1z 2m> closed=2m dora=1z 7z "
            "3m> closed=3m dora=2z 4m> closed=4m dora=2z 7z",
            Ending.FOUR_KANS,
        ),
        ({1: PINFU, 2: "23p123m456m789s99m", 3: "23p123s456s789p99s"}, "1p", Ending.TRIPLE_RON),
    ],
)
def test_aborts(hands, script, ending):
    round = Round(hands, f"{script} ryuukyoku", number=4)
    assert (round.result["ending"], round.changes) == (ending, [0] * 4)


def test_no_abort_without_its_cause():
    assert "abort" not in Round({0: "19m19p19s1z234567m"}, "2z>").choices(0)
    assert "abort" not in Round({0: "19m19p19s12z23456m"}, ".4 3z>").choices(0)
    with pytest.raises(ReplayError, match="does not end the round"):
        Round({0: PINFU}, "5z 5z 5z 5z ryuukyoku").replay()
    with pytest.raises(ReplayError, match="does not end the round"):
        Round({0: PINFU}, "2z 2z 2z 2z .").replay()


def test_noten_payments_count_a_tenpai_without_yaku():
    assert Round({1: NO_YAKU}, ".70 ryuukyoku").changes == [-1000, 3000, -1000, -1000]
    assert Round({0: PINFU, 1: NO_YAKU}, ".70 ryuukyoku").changes == [1500, 1500, -1500, -1500]


def test_nagashi_replaces_noten_payments_and_earns_no_honba():
    orphans = [*["1z", "2z", "3z", "5z"] * 4, "6z"]
    script = ".2 " + " .3 ".join(orphans) + " .3 ryuukyoku"
    round = Round({1: NO_YAKU}, script, honba=2)
    assert (round.result["ending"], round.changes) == (Ending.NAGASHI, [-4000, -2000, 8000, -2000])


@pytest.mark.parametrize(
    ("number", "winner", "scores", "rules", "finished"),
    [
        (7, 1, (25000, 29000, 23000, 23000), {}, True),
        (7, 1, (25000, 28900, 23100, 23000), {}, False),  # nobody has 30,000
        (6, 1, (10000, 60000, 15000, 15000), {}, False),
        (3, 1, (10000, 60000, 15000, 15000), {"hanchan": False}, True),
        (7, 3, (20000, 20000, 25000, 35000), {}, True),  # the leading dealer stops
        (7, 3, (40000, 5000, 20000, 35000), {}, False),
        (11, 1, (25000, 25000, 25000, 25000), {}, True),
        (11, 3, (25000, 25000, 25000, 25000), {}, False),
        (0, 1, (900, 33100, 33000, 33000), {}, True),
        (0, 1, (1000, 33000, 33000, 33000), {}, False),  # exactly nothing plays on
    ],
)
def test_the_end_of_the_game(number, winner, scores, rules, finished):
    script = f"dora=1z .{4 + -number % 4} 1p {winner}:ron"
    round = Round({winner: PINFU}, script, number=number, scores=scores, **rules)
    assert round.replay().finished == finished


def test_ties_go_to_the_earlier_seat_and_leftover_sticks_to_the_first():
    scores = (31000, 31000, 19000, 17000)
    played = Round({2: NO_YAKU}, ".70 ryuukyoku", number=7, sticks=2, scores=scores).replay()
    assert (played.scores, played.ranks) == ((32000, 30000, 22000, 16000), (1, 2, 3, 4))

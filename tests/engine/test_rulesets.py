"""Each field of the ruleset, on both of its sides; and the play of three."""

from dataclasses import replace

import numpy as np
import pytest

from mj_engine import RULESETS, Choice, Ending, ReplayError, Rules, Simulator, Yaku, replay_game
from mj_engine.rules.game import placement_points
from mj_engine.rules.ruleset import RULE_NAMES, nearest_preset, rules_as_text, rules_from_text
from mj_etl.formats import replay_log, write_game
from tests.engine.script import Round
from tests.engine.test_rules import NO_YAKU, PINFU, kinds, yaku
from tests.engine.walls import simulated
from tests.games import played_games

THREE_WAITING = {1: PINFU, 2: "23p123m456m789s99m", 3: "23p123s456s789p99s"}
NAGASHI = ".2 " + " .3 ".join([*["1z", "2z", "3z", "5z"] * 4, "6z"]) + " .3 ryuukyoku"
SANMA_PINFU = "234567s23456p88s"
SANMA_NO_YAKU = "123s999s456p24p11m"


def points(hands, script, **rules):
    return Round(hands, script, **rules).result["points"]


def ends(hands, script, number, scores, **rules):
    return Round(hands, script, number=number, scores=scores, **rules).replay().finished


def refusal(round):
    try:
        round.replay()
    except ReplayError as error:
        return str(error).partition(", ")[2].partition(";")[0]
    return None


def red_five(**rules):
    round = Round({0: PINFU}, "0s>")
    round.rules = replace(round.rules, **rules)
    return refusal(round)


def robbing(**rules):
    hands = {0: "777z234567m2345p", 1: "119m19p19s123456z"}
    return Round(hands, "7z> closed=7z", **rules).choices(1)


def final_points(**rules):
    return placement_points([40000, 30000, 20000, 10000], [1, 2, 3, 4], Rules(**rules))


def first_scores(**rules):
    simulator = Simulator([0], rules=Rules(**rules), record=True)
    return simulator.game(0).events["value"][3:7].tolist()


SIDES = {
    # A field: what to try, and what each value makes of it.
    "red_fives": (
        red_five,
        {True: None, False: "seat 0's draw of 0s names a seat, tile or number that cannot be"},
    ),
    "open_tanyao": (
        lambda **r: "win" in Round({1: "234567m3355p88s1z"}, "3p 1:pon >1z 5p", **r).choices(1),
        {True: True, False: False},
    ),
    "hanchan": (
        lambda **r: ends({1: PINFU}, "dora=1z .5 1p 1:ron", 3, (10000, 60000, 15000, 15000), **r),
        {True: False, False: True},
    ),
    "tenpai_stop": (
        lambda **r: ends({3: NO_YAKU}, ".70 ryuukyoku", 7, (20000, 20000, 20000, 40000), **r),
        {True: True, False: False},
    ),
    "short_extension": (
        lambda **r: ends({1: PINFU}, "dora=1z .5 1p 1:ron", 11, (25000,) * 4, **r),
        {True: True, False: False},
    ),
    "players": (
        lambda **r: Round({1: "23p147s1234567z1m"}, "1p", **r).choices(1),
        {4: {"chi_low"}, 3: set()},
    ),
    "kiriage": (
        lambda **r: points({1: PINFU}, "dora=7s 7p 1:ron", **r),
        {True: 8000, False: 7700},
    ),
    "ron_winners": (
        lambda **r: [
            refusal(Round(THREE_WAITING, f"dora=1z 1p {end}", **r)) is None
            for end in ("1:ron", "1:ron 2:ron", "1:ron 2:ron 3:ron", "ryuukyoku")
        ],
        {
            1: [True, False, False, False],
            2: [True, True, False, True],
            3: [True, True, True, False],
        },
    ),
    "double_yakuman": (
        lambda **r: [
            points({1: hand}, f"{tile} 1:ron", **r)
            for hand, tile in [
                ("111m333p555s777s2z", "2z"),
                ("19m19p19s1234567z", "1m"),
                ("1112345678999m", "5m"),
                ("111222333z44z55p", "4z"),
                ("119m19p19s123456z", "7z"),
            ]
        ],
        {True: [64000] * 4 + [32000], False: [32000] * 5},
    ),
    "counted_yakuman": (
        lambda **r: points({1: "2233445566778p"}, "dora=1p . 9s* 8p ura=2p 1:ron", **r),
        {True: 32000, False: 24000},
    ),
    "kokushi_robs_closed_kan": (robbing, {True: {"win"}, False: set()}),
    "abortive_draws": (
        lambda **r: [
            "abort" in Round({0: "19m19p19s12z23456m"}, "3z>", **r).choices(0),
            refusal(Round({0: PINFU}, "2z 2z 2z 2z .", **r)) is None,
        ],
        {True: [True, False], False: [False, True]},
    ),
    "nagashi_mangan": (
        lambda **r: Round({1: NO_YAKU}, NAGASHI, **r).changes,
        {True: [-4000, -2000, 8000, -2000], False: [-1000, 3000, -1000, -1000]},
    ),
    "open_kan_dora_at_once": (
        lambda **r: kinds(
            Round({1: "111m2468p2468s12z"}, "dora=6z 1m 1:kan dora=7s 1p>", **r).feature(1, "dora")
        ),
        {True: "8s7z", False: "7z"},
    ),
    "double_wind_fu": (
        lambda **r: Round({0: "999m234p23456s11z"}, "dora=5z 9p* 1s ura=5z 0:ron", **r).result[
            "fu"
        ],
        {4: 50, 2: 40},
    ),
    "bankruptcy": (
        lambda **r: ends({1: PINFU}, "dora=1z .4 1p 1:ron", 0, (900, 33100, 33000, 33000), **r),
        {True: True, False: False},
    ),
    "riichi_needs_points": (
        lambda **r: Round({0: PINFU}, "9s>", scores=(900, 33100, 33000, 33000), **r).choices(0),
        {True: {"discard"}, False: {"discard", "riichi"}},
    ),
    "riichi_needs_draw": (
        lambda **r: [
            "riichi" in Round({n % 4: PINFU}, f".{n} 9s>", **r).choices(n % 4) for n in (65, 68, 69)
        ],
        {True: [True, False, False], False: [True, True, False]},
    ),
    "extension": (
        lambda **r: ends({1: PINFU}, "dora=1z .5 1p 1:ron", 7, (25000,) * 4, **r),
        {True: False, False: True},
    ),
    "dealer_stop": (
        lambda **r: ends({3: PINFU}, "dora=1z .5 1p 3:ron", 7, (20000, 20000, 25000, 35000), **r),
        {True: True, False: False},
    ),
    "tsumo_loss": (
        lambda **r: Round({1: SANMA_PINFU}, "dora=1z .4 1p> tsumo", players=3, **r).changes,
        {True: [-700, 1100, -400], False: [-900, 1500, -600]},
    ),
    "dealer_gets_fourteen": (
        lambda **r: [
            kinds(Round({0: PINFU}, s, **r).feature(0, "drawn")) for s in ("9s>", "9p>2m .3 9s>")
        ],
        {True: ["", "9s"], False: ["9s", "9s"]},
    ),
    "starting_score": (first_scores, {25000: [25000] * 4, 30000: [30000] * 4}),
    "target_score": (
        lambda **r: ends({1: PINFU}, "dora=1z .5 1p 1:ron", 7, (25000, 29000, 23000, 23000), **r),
        {30000: True, 30100: False},
    ),
    "uma": (
        final_points,
        {(20, 10, -10, -20): [50, 10, -20, -40], (30, 10, -10, -30): [60, 10, -20, -50]},
    ),
    "oka": (final_points, {True: [50, 10, -20, -40], False: [35, 15, -15, -35]}),
    "ippatsu": (
        lambda **r: points({0: PINFU}, "dora=1z .4 9s* 1p ura=1z 0:ron", **r),
        {True: 5800, False: 2900},
    ),
    "kan_dora": (
        lambda **r: [
            refusal(Round({0: "777z234567m2345p"}, f"7z> closed=7z {turned} .", **r)) is None
            for turned in ("dora=1m", "")
        ],
        {True: [True, False], False: [False, True]},
    ),
    "ura_dora": (
        lambda **r: [
            refusal(Round({0: PINFU}, f"dora=1z .4 9s* 1p {turned} 0:ron", **r)) is None
            for turned in ("ura=1z", "")
        ],
        {True: [True, False], False: [False, True]},
    ),
}


@pytest.mark.parametrize("name", RULE_NAMES)
def test_each_rule_on_both_sides(name):
    trial, expected = SIDES[name]
    assert {value: trial(**{name: value}) for value in expected} == expected


def test_only_kokushi_robs_a_closed_kan_and_a_pass_is_no_furiten():
    hands = {0: "111p2468m2468s12z", 1: PINFU}
    assert Round(hands, "1p> closed=1p", kokushi_robs_closed_kan=True).choices(1) == set()
    later = Round(hands, "1p> closed=1p dora=1z 7p", kokushi_robs_closed_kan=True)
    assert later.choices(1) == {"win", "chi_high"}


def test_a_ron_that_a_nearer_one_may_have_hidden_is_no_pass():
    def passes(ron_winners):
        actions = Round(THREE_WAITING, "dora=1z 1p 2:ron", ron_winners=ron_winners).replay()
        return [
            s for s, c in actions.decisions.actions[["seat", "choice"]].tolist() if c == Choice.PASS
        ]

    assert (passes(1), passes(2)) == ([], [3])  # seat 1 may have asked for a chi


def test_a_game_plays_on_past_the_highest_score_that_it_could_begin_with():
    scores, script = (1_000_000, -300_000, -300_000, -300_000), "dora=1z .5 1p 0:ron"
    first = Round({0: PINFU}, script, scores=scores, bankruptcy=False)
    after = first.replay().scores
    first.events += Round({0: PINFU}, script, honba=1, scores=after, bankruptcy=False).events
    assert first.replay().scores[0] == 1_003_300


def three(hands, script, **more):
    return Round(hands, script, players=3, **more)


def test_three_players_have_no_middle_man_tiles_and_1m_points_at_9m():
    assert "more often than the set holds" in refusal(three({0: SANMA_PINFU}, "5m"))
    round = three({0: SANMA_PINFU}, "dora=1m 9m>")
    assert kinds(round.feature(0, "dora")) == "9m"
    assert round.feature(0, "unseen")[:9].tolist() == [3, 0, 0, 0, 0, 0, 0, 0, 3]
    assert round.feature(0, "wall") == 54


def test_a_north_set_aside_is_a_dora_and_is_replaced():
    result = three({0: SANMA_PINFU}, "dora=1z 4z> kita 1p> tsumo").result
    assert (yaku(result), result["yaku"][Yaku.DORA]) == ({"tsumo", "pinfu", "rinshan"}, 1)
    assert three({0: SANMA_PINFU}, "dora=3z 4z> kita 1p> tsumo").result["yaku"][Yaku.DORA] == 2
    seen = three({0: SANMA_PINFU}, "dora=1z 4z> kita 7z 6z>").feature(1, "melded_dora")
    assert seen.tolist() == [0, 0, 1, 0]
    assert refusal(Round({0: PINFU}, "4z> kita")).endswith("is not a legal move")


def test_a_north_can_be_won_on_without_chankan_but_not_called():
    waiting = {0: SANMA_PINFU, 1: "555z123p789p999s4z", 2: "44z147p147s12367z"}
    assert yaku(three(waiting, "4z> kita 1:ron").result) == {"white_dragon", "chanta"}
    assert three(waiting, "4z> kita").choices(2) == set()


def test_no_kita_after_a_pon_and_in_riichi_only_of_the_drawn_tile():
    assert three({1: "11p147s1234567z1m"}, "1p 1:pon").choices(1) == {"discard"}
    hands = {0: "555z123p789p999s4z"}
    assert three(hands, "7z* .2 6z>").choices(0) == {"discard"}
    assert three({0: SANMA_PINFU}, "7z* .2 4z>").kinds(0, "kans") == "4z"


def test_three_pay_honba_and_noten_for_two():
    assert three({1: SANMA_PINFU}, "dora=1z .3 1p 1:ron", honba=2).changes == [-1400, 1400, 0]
    assert three({1: SANMA_NO_YAKU}, ".55 ryuukyoku").changes == [-1000, 2000, -1000]


def test_three_riichi_with_three_draws_left():
    assert "riichi" in three({0: SANMA_PINFU}, ".51 9s>").choices(0)
    assert "riichi" not in three({1: SANMA_PINFU}, ".52 9s>").choices(1)


@pytest.mark.parametrize("name", RULESETS)
def test_games_of_each_preset_keep_their_points_and_replay_from_each_format(name):
    rules = RULESETS[name]
    games = played_games(24, rules=rules)
    for game, again in zip(games, simulated(games), strict=True):
        assert sum(game.final_scores) == rules.players * rules.starting_score
        assert again.events.tolist() == game.events.tolist()
        rows = replay_game(game).decisions.features
        for format in "mjlog", "mjai":
            read, played = replay_log(write_game(game, format), format)
            assert (read.rules, read.events.tolist()) == (rules, game.events.tolist())
            assert played.scores == game.final_scores
            assert np.array_equal(played.decisions.features, rows)
    endings = {Ending(ending) for game in games for ending in game.claims["ending"]}
    assert endings >= {Ending.TSUMO, Ending.RON, Ending.EXHAUSTED}


def test_a_ruleset_is_named_by_its_nearest_preset():
    rules = replace(RULESETS["majsoul"], kiriage=True, uma=(9, 3, -3, -9), hanchan=False)
    assert nearest_preset(rules) == ("majsoul", ("kiriage=true", "uma=[9,3,-3,-9]"))
    assert rules_from_text(rules_as_text(rules)) == rules
    assert Simulator([0], rules="M-League@Kiriage=False").rules.kiriage is False


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        ("wrc", "no preset 'wrc'"),
        ("tenhou@kiriage=1", "kiriage must be true or false"),
        ("tenhou@kiriage", "not a rule and its value"),
        ("tenhou@renhou=true", "no rule renhou"),
        ("tenhou@ron_winners=true", "ron_winners must be 1 or 2 or 3"),
        ("tenhou@players=3", "start from tenhou3 or majsoul3"),
        ("tenhou3@uma=[1,2,3,4]", "uma must be 3 whole numbers"),
        ("tenhou@starting_score=250", "a multiple of 100"),
    ],
)
def test_a_wrong_rule_is_named(text, fault):
    with pytest.raises(ValueError, match=fault):
        rules_from_text(text)

"""Positions in which no player would dispute the better move, or why it is better."""

import numpy as np
import pytest

from mj_agent import ask
from mj_agent.coach.reasons import compare
from mj_agent.coach.situation import Situation
from mj_agent.commands.ask import main
from mj_agent.search.costs import Cost, Rates
from mj_agent.search.sight import Sight
from mj_engine import Choice
from mj_engine.hand.tiles import NO_TILE, parse_tiles
from mj_engine.rules.events import event_array
from tests.engine.script import Round

NO_COST = Cost(0, 0)


def seen(hand, script, seat=0, others=None, **table):
    """No tile is dangerous here, so that only the hand's facts speak."""
    round = Round({seat: hand, **(others or {})}, script, **table)
    row = round.row(seat)
    sight = Sight.after(event_array(round.events), round.rules, row.features, row.actions)
    return Situation(sight, np.zeros((3, 34), np.float32), 0.3)


def move(text):
    choice, _, tile = text.rpartition(" ") if text[-2].isdigit() else (text, "", "")
    return Choice[choice.upper() or "DISCARD"], parse_tiles(tile)[0] if tile else NO_TILE


def reasons(situation, better, other, cost=NO_COST, best=NO_COST):
    costs = {move(better): best, move(other): cost}
    return compare(situation, *costs, costs)[0]


@pytest.mark.parametrize(
    ("hand", "script", "better", "other", "kind", "text"),
    [
        (
            "123m456p789s23s99p",
            "dora=1z 3z>",
            "3z",
            "2m",
            "speed",
            "3z leaves the hand in tenpai; 2m leaves it at 1-shanten.",
        ),
        (
            "123m456p789s134s9p",
            "dora=1z 9p>",
            "riichi 1s",
            "riichi 4s",
            "speed",
            "Riichi on 1s waits on 2s 5s (8 left); riichi on 4s waits on 2s (4 left).",
        ),
        (
            "123m789p99s134s78m",
            "dora=1z 3z>",
            "3z",
            "7m",
            "speed",
            "3z leaves the hand at 1-shanten; 7m leaves it at 2-shanten.",
        ),
        (
            "11178m46p134s337z",
            "dora=1z 6z>",
            "1s",
            "4s",
            "speed",
            "1s accepts 20 tiles, against 16 after 4s. It also takes 5s.",
        ),
        (
            "123m456p789s134s9p",
            "dora=1z 5s .3 9p>",
            "4s",
            "1s",
            "speed",
            "After 1s the wait is furiten, which bars a ron.",
        ),
        (
            "234m234p2s4s789m99p",
            "dora=1z 6s>",
            "6s",
            "2s",
            "value",
            "After 2s the hand has no yaku, so it cannot ron.",
        ),
        (
            "234m234p2s4s789m99p",
            "dora=1z 7z .3 6s>",
            "riichi 6s",
            "riichi 2s",
            "value",
            "A ron is worth about 7,700 after riichi on 6s, and 2,000 after riichi on 2s. "
            "The difference is sanshoku.",
        ),
        (
            "147m258p369s2346z",
            "dora=2z 7z>",
            "4z",
            "3z",
            "value",
            "4z leaves 1 dora in the hand; 3z leaves none.",
        ),
        (
            "147m258p369s3355z",
            "dora=1z 9m>",
            "3z",
            "5z",
            "value",
            "3z leaves the hand nearer to yakuhai with 5z.",
        ),
        (
            "123m456p789s23s99p",
            "dora=1z 1s>",
            "win",
            "1s",
            "value",
            "The hand is complete, and a win now is certain.",
        ),
        (
            "123m456p789s24s34z",
            "dora=1z 9m>",
            "3z",
            "4z",
            "unexplained",
            "Speed, value and safety do not explain this choice.",
        ),
    ],
)
def test_the_leading_reason(hand, script, better, other, kind, text):
    assert reasons(seen(hand, script), better, other)[0][:2] == (kind, text)


def test_a_good_wait_to_come_is_speed():
    situation = seen("111m999p33z34s135p", "dora=1z 7m>")
    good = situation.outlook(move("7m"))
    assert (good.acceptance, good.good_acceptance) == (16, 8)
    texts = [each.text for each in reasons(seen("111m999p33z134s13p", "dora=1z 7z>"), "1s", "4s")]
    assert texts[-1] == (
        "After 1s, 4 tiles give a good wait, of five or more winning tiles, against none after 4s."
    )


def test_calls():
    valued = seen("123m456p23s99p55z1z", "dora=2z 9m 5z")
    (first, *_) = reasons(valued, "pon", "pass")
    assert first[:2] == ("speed", "Pon leaves the hand in tenpai; passing leaves it at 1-shanten.")
    bare = seen("1289m1479p19s334z", "dora=1z 6z .2 3m")
    assert reasons(bare, "pass", "chi_high")[0].text == (
        "Chi of 1m 2m 3m opens the hand and gives up riichi, "
        "with no yakuhai, tanyao or flush in sight."
    )
    closed = seen("123m456p23s789s9p1z", "dora=2z 6z .2 1s")
    assert reasons(closed, "pass", "chi_low")[0][:2] == (
        "value",
        "After chi of 1s 2s 3s the hand has no yaku, so it cannot ron.",
    )


def test_staying_quiet_with_a_large_hand():
    situation = seen("234m234p234s67s55p", "dora=4p 1z>")
    assert reasons(situation, "1z", "riichi 1z")[0].text.startswith(
        "Without riichi a ron is worth about 18,000"
    )


@pytest.mark.parametrize(
    ("lacking", "riichi", "kan"),
    [
        ([], ", and a chance of ippatsu and ura dora", ["dora and ura dora"]),
        (["ippatsu", "kan_dora"], ", and a chance of ura dora", []),
        (["ura_dora"], ", and a chance of ippatsu", ["dora"]),
        (["ippatsu", "ura_dora"], "", ["dora"]),
    ],
)
def test_reasons_name_only_what_the_rules_have(lacking, riichi, kan):
    rules = dict.fromkeys(lacking, False)
    big = seen("234m234p234s67s55p", "dora=1z 9m 8p 9m 8p 1z>", **rules)
    assert f"Riichi adds a han{riichi}." in [e.text for e in reasons(big, "riichi 1z", "1z")]
    script = "dora=1z 9m 7s>7s* 8p 8p 3z>"
    quad = seen("127m49p12345s333z", script, others={1: "123p456p123s66z99s"}, **rules)
    said = [each.text for each in reasons(quad, "9p", "kan 3z") if "turns up" in each.text]
    assert said == [f"A kan turns up {each} for a seat in riichi." for each in kan]


def test_what_a_tile_is_against_a_riichi():
    script = "dora=1z 9m 4m 9m 9m 8p 7s>7s* 8p 8p 8p 2z 2z 2z 3z>"
    situation = seen("127m49p1234567s3z", script, others={1: "123p456p123s66z99s"})
    right = situation.opponents[0]
    assert right.is_in_riichi and right.name == "right"
    said = {
        tile: situation.safety(right, *parse_tiles(tile))
        for tile in ("4m", "8p", "1m", "7m", "4s", "9p", "4p", "3z")
    }
    assert said == {
        "4m": "genbutsu",
        "8p": "genbutsu",  # it passed after the riichi
        "1m": "suji",
        "7m": "suji",
        "4s": "half suji",
        "9p": "behind a wall",
        "4p": "not suji",
        "3z": "an honour with 2 unseen",
    }


def test_the_last_round_asks_for_a_hand_that_gains_a_place():
    table = {"number": 7, "scores": [20_000, 24_000, 26_000, 30_000]}
    situation = seen("234m234p2s4s789m99p", "dora=1z . 7z .3 6s>", **table)
    first = reasons(situation, "riichi 6s", "riichi 2s")[0]
    assert first.kind == "standings" and "needs 4,000" in first.text and "about 5,200" in first.text


@pytest.mark.parametrize(
    ("round", "seat", "scores", "words"),
    [
        ("E1", "S", [25000] * 4, "With 7 more rounds to come, the scores are level."),
        ("S3", "E", [45000, 20000, 20000, 15000], "1st, 25,000 ahead of 2nd. Keeping that lead"),
        ("S3", "N", [35000, 30000, 30000, 5000], "4th, 25,000 behind 3rd. A cheap win will not"),
        ("S4", "S", [20000, 40000, 20000, 20000], "ending the round without dealing in"),
        ("S4", "S", [24000, 28000, 24000, 24000], "goes on until somebody has 30,000"),
        (
            "S4",
            "N",
            [30000, 27000, 23500, 19500],
            "4,000 behind 3rd. To gain a place with a ron from a third seat, you need 4,100.",
        ),
        ("W1", "N", [28000, 26000, 24000, 22000], "In this extra round you are 4th"),
        ("S4", "S", [30000, 19500, 27000, 23500], "you need 4,000."),
        ("S4", "W", [30000, 23500, 23000, 23500], "Any win gains a place."),
        ("S4", "E", [10000, 30000, 30000, 30000], "any win gives you another round"),
    ],
)
def test_what_the_standings_ask_for(round, seat, scores, words):
    assert (
        words
        in ask("6678m3445p4567s44z", round=round, seat=seat, scores=scores, seconds=0).standings
    )


def test_a_move_that_earns_points_and_loses_places_is_said_to():
    table = {"number": 7, "scores": [45_000, 20_000, 20_000, 15_000]}
    situation = seen("234m234p234s67s55p", "dora=1z . 1z>", **table)
    first = reasons(situation, "1z", "riichi 1z", Cost(0.05, 0.01, points=-900, is_mistake=True))[0]
    assert first.kind == "standings" and "earns more points" in first.text


def test_the_playouts_say_how_each_move_fared():
    best, other = (
        Cost(0, 0, rates=each) for each in (Rates(0.4, 5230, 0, 0), Rates(0, 0, 0.1, 7700))
    )
    assert reasons(seen("123m456p789s23s99p", "dora=1z 3z>"), "3z", "2m", other, best)[-1][:2] == (
        "playouts",
        "After 3z you won 40% of the time, for 5,200 on average, and hardly ever dealt in. "
        "After 2m you hardly ever won, and dealt in 10% of the time, for 7,700.",
    )


def played_out(situation, better, other, own, rivals):
    """The reasons against a mistake with these `Rates`, and the one for it."""
    costs = {move(better): Cost(0, 0, rates=Rates(*own))}
    costs[move(other)] = Cost(0.05, 0.01, is_mistake=True, rates=Rates(*rivals))
    return compare(situation, *costs, costs)


def test_a_mistake_gets_no_reason_that_its_playouts_belie():
    situation = seen("11178m46p134s337z", "dora=1z 6z>")
    assert reasons(situation, "1s", "4s")[0].kind == "speed"
    found, _ = played_out(situation, "1s", "4s", (0.2, 8000, 0.1, 5000), (0.3, 2000, 0.1, 5000))
    assert [each.kind for each in found] == ["value", "playouts"]
    assert found[0].text == "As the round goes on, 1s leads to larger wins than 4s."


def test_speed_is_no_argument_for_a_hand_that_cannot_win():
    situation = seen("11178m46p134s337z", "dora=1z 6z>")
    situation.opponents[0].risks[parse_tiles("1s")] = 0.1
    assert played_out(situation, "4s", "1s", (0.3, 5000, 0, 0), (0.4, 5000, 0.1, 5000))[1]
    assert not played_out(situation, "4s", "1s", (0, 0, 0, 0), (0.01, 5000, 0.1, 5000))[1]


def test_a_safe_tile_is_kept_only_while_the_other_discard_is_safe_too():
    situation = seen("123m456p789s24s39m", "dora=1z 9p 4z 4z 4z 4z>")
    assert reasons(situation, "9m", "4z")[0].text == "9m keeps 4z, a safe tile for later."
    situation.opponents[0].risks[parse_tiles("9m")] = 0.007
    assert {each.kind for each in reasons(situation, "9m", "4z")} == {"unexplained"}
    assert "safety" not in {each.kind for each in reasons(situation, "4z", "9m")}  # too slight


@pytest.mark.parametrize(
    ("hand", "script", "better", "other", "text"),
    [
        ("123m456p789s23s99p", "dora=1z .52 3z>", "3z", "2m", "tenpai is paid if it runs out."),
        ("6m112345p4568s66z", "dora=1z 9m 6z", "pon", "pass", "Pon makes a yakuhai"),
        ("124m345789p9s333z", "dora=1z 3z>", "kan 3z", "9s", "A kan draws another tile"),
        ("338m12p3355s2255z", "dora=1z 9m 5z", "pass", "pon", "nearer to chiitoitsu."),
        ("123m456p23s99p55z1z", "dora=2z 9m 7s>5z*", "pon", "pass", "chance of ippatsu."),
        ("234m234p234s67s55p", "dora=2z 9m 7s>5z* .2 1z>", "1z", "riichi 1z", "no longer fold"),
        ("23488m234777p35s", "dora=3s 7s>", "7s", "3s", "that it takes the dora 4s."),
        ("234m234p2s4s789m19p", "dora=1z 6s>", "6s", "2s", "Once in tenpai, a ron would be"),
    ],
)
def test_what_a_player_would_also_say(hand, script, better, other, text):
    others = {1: "123p789m123s66z7s5z"} if "*" in script else {}
    assert text in " ".join(
        e.text for e in reasons(seen(hand, script, others=others), better, other)
    )


def test_the_coach_folds_a_hopeless_hand_to_a_riichi(run):
    flags = "--dora", "1z", "--turn", 9, "--river", "left:1z9m2z4s8p7z3z1p*"
    result = run(main, "1478m2569p1447s56z", *flags, "--model", "starter1", "--playouts", 8000)
    best, *others = result["moves"]
    push = max(others, key=lambda each: each["risk"])
    assert best["tiles"] == ["4s"] and best["risk"] < 0.01 and push["verdict"] == "mistake"
    assert push["reasons"][0]["kind"] == "safety" and push["points"] > 200
    assert push["reasons"][0]["text"].startswith(
        "Against the dealer on your left, in riichi, 4s is genbutsu, and 4m is not suji ("
    )


def test_the_coach_keeps_tenpai_and_takes_a_win(run):
    result = run(main, "123m456p789s23s99p3z", "--dora", "1z")
    best, *others = result["moves"]
    assert (best["choice"], best["tiles"], best["cost"]) == ("riichi", ["3z"], 0)
    assert all(each["verdict"] == "mistake" for each in others if each["shanten"])
    assert "Best move: riichi 3z." in result["said"]
    assert ask("123m456p789s123s99p", dora="1z", drawn="1s", playouts=300).moves[0].choice == "win"


def test_a_question_gets_no_reason_from_the_rivers_that_were_filled_in():
    moves = ask("1479m2569p147s456z", dora="1z", turn=12, riichi=["right"], seconds=0).moves
    texts = " ".join(reason["text"] for each in moves for reason in each.reasons)
    assert "in riichi" in texts and "genbutsu" not in texts and "suji" not in texts


def test_a_value_is_that_of_a_ron_that_can_be_made():
    half = seen("123m456p23s99p55z1z", "dora=2z 7z .2 1s").outlook(move("chi_low"))
    assert (half.discard, half.points, half.with_yaku) == (*parse_tiles("1z"), 1500, 0.5)
    assert "dragon" not in " ".join(
        each.text for each in reasons(seen("56m224789p666z22m", "dora=1z 9s>"), "9s", "2p")
    )
    furiten = seen("123m456p789s134s9p", "dora=1z 5s .3 9p>")
    assert furiten.outlook(move("1s")).points is None


def test_riichi_has_a_reason_even_where_it_adds_no_points_to_a_ron():
    situation = seen("34567m456p22567s", "dora=1z . 7z .3 1z>", number=3)
    assert reasons(situation, "riichi 1z", "1z")[0].text.startswith("A ron is worth about 3,900")
    situation = seen("34567m456p22567s", "dora=1s . 7z .3 1z>", number=3)
    assert reasons(situation, "riichi 1z", "1z")[0].text.startswith("Riichi adds a han")


def test_after_a_call_the_safer_of_equal_discards_is_meant():
    situation = seen("123m456p23s55z134z", "dora=1p 7z 5z")
    assert situation.outlook(move("pon")).discard == parse_tiles("1z")[0]
    situation = seen("123m456p23s55z134z", "dora=1p 7z 5z")
    situation.opponents[0].risks[parse_tiles("13z")] = 0.1
    assert situation.outlook(move("pon")).discard == parse_tiles("4z")[0]

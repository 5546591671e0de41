import csv
import io
import re
import string
from functools import partial

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import mj_agent
from mj_agent.asking.notation import read_round, read_tiles
from mj_agent.asking.problems import read_problems
from mj_agent.asking.question import read_question
from mj_agent.commands.ask import AskOptions, main
from mj_engine import FEATURES
from mj_engine.drivers.position import Discard, Meld, Position, observe_positions
from mj_engine.hand.tiles import TILE_NAMES, format_tiles, parse_tiles
from mj_engine.rules.events import DECLARES_RIICHI, TSUMOGIRI
from mj_engine.rules.ruleset import usual_rules
from mj_trainer.commands import evaluate
from tests.engine.script import Round

ask = partial(mj_agent.ask, seconds=0)

HAND = "6678m3445p4567s44z"


@pytest.mark.parametrize(
    "text",
    [
        "406m19p1s1567z",
        " 406M 19P 1S 1567Z ",
        "４０６ｍ１９ｐ１ｓ　１５６７ｚ",
        "4m r5m 6m 1p 9p 1s E P F C",
        "4m5mr6m1p9p1sEPFC",
        "4r56m,19p,1s,東白發中",
        "45r6m 1 9 p 1s 東白発中",
        "四萬赤五萬六萬①⑨1索東白発中",
        "🀊\ufe0e 0m 🀌🀙🀡🀐🀀🀆🀅🀄\ufe0f",
        "m406p19s1z1567",
        "M406 P19 S1 Z1567",
        "s1m4r56p19東白發中",
        "p19s1m406EPFC",
        "四赤五六①⑨1東白発中",
        "四五r六 ①⑨ １ 東白發中",
        "四赤五六①⑨1s東白発中",
        "m45r6p19s1z1567",
        "https://tenhou.net/2/?q=406m19p1s1567z",
        " tenhou.net/2?p=406m19p1s1567z#top ",
    ],
)
def test_hands_as_people_type_them(text):
    assert format_tiles(read_tiles(text)) == "406m19p1s1567z"


def test_other_notations_give_the_same_answer(run):
    def answer(*arguments):
        return run(main, *arguments, "--seconds", 0) | {"said": ""}

    plain = answer(HAND, "--dora", "7s", "--drawn", "6m")
    assert answer("六六七八③④④⑤4567北北", "--dora", "7", "--drawn", "六") == plain
    assert answer("m6678p3445s4567z44", "--dora", "s7", "--drawn", "m6") == plain
    assert answer("https://tenhou.net/2/?q=678m3445p4567s44z6m", "--dora", "7s") == plain
    scores = "31,000 29,000 21,000 19,000", "310,290,210,190", "31000 29000 21000 19000"
    first, *others = (answer(HAND, "--scores", each) for each in scores)
    assert others == [first, first]
    assert read_tiles("一二三4r56中中") == parse_tiles("123m406s77z")
    assert read_tiles("s123m456p") == read_tiles("S123m456p") == parse_tiles("2z123m456p")


def test_a_letter_is_a_suit_only_after_a_digit():
    assert format_tiles(read_tiles("4m5mr5m Ew Wd EW")) == "405m1135z"
    assert format_tiles(read_tiles("1sS 2pP")) == "2p1s25z"
    assert [read_round(text) for text in ("e", "South", "S4", "南４局", "East 2", "東")] == [
        0,
        4,
        7,
        7,
        1,
        0,
    ]


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.lists(st.integers(0, 36)), st.text("0123589mpszrEP東 ,x①三🀀赤", max_size=30))
def test_notation_reads_what_it_writes_and_refuses_clearly(tiles, text):
    assert read_tiles(" ".join(TILE_NAMES[tile] for tile in tiles)) == tiles
    assert sorted(read_tiles(format_tiles(tiles))) == sorted(tiles)
    assert read_tiles("".join(TILE_NAMES[tile][::-1] for tile in tiles)) == tiles
    try:
        assert all(0 <= tile < 37 for tile in read_tiles(text))
    except ValueError as error:
        assert str(error) and "invalid literal" not in str(error)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["11111m234p567s123z"], "1m appears 5 times"),
        (["1111m234p567s1234z", "--dora", "2m"], "1m appears 5 times, counting the dora indicator"),
        (["00m1234p5678s1234z"], "0m appears 2 times"),
        (["123m456p789s1234z"], "has 13 tiles, and needs 14"),
        ([HAND, "--meld", "555z"], "needs 11 beside its melds"),
        (["6678m3445p4567s48z"], "8z is not a tile"),
        (["6678m3445p4567s44"], "44 has no suit"),
        (["6678m3445p4567s4zx"], "'x'"),
        (["678m345p456s44z", "--meld", "135m"], "135m is not a run"),
        ([HAND, "--dora", "2z", "--indicator", "2z"], "does not point at"),
        ([HAND, "--seat", "up"], "not a wind"),
        ([HAND, "--turn", "40"], "from 1 to 24"),
        ([HAND, "--scores", "25000"], "four numbers"),
        ([HAND, "--river", "left:444z"], "4z appears 5 times"),
        (["5mr5p1m"], "either five"),
        ([HAND, "--river", "1z", "--river", "south:3z"], "two rivers"),
        ([HAND, "--river", "right:*"], "a star stands after"),
        (["m34p456s22345z1*"], "in riichi"),
        (["m34p456s22345z1,p999-,"], "has just called"),
        (["m34p456s22345z1,p998-"], "899p is not a run"),
        (["m34p456s22345z1p999-"], "'-'"),
        (["m34p456s22345z1,p999-="], "'='"),
        (["34m456p22345s1z+999p"], "'+'"),
        (["34m456p22345s1z|999p"], "'|'"),
        (["34m456p22345s1z", "--meld", "[9999p"], "'['"),
        ([HAND, "--river", "left:z1m9-"], "'-'"),
        ([f"tenhou.net/2/?q={HAND}", "5m"], "is not a tile"),
        ([HAND, "--scores", "31", "29", "21000", "19000"], "are no table's"),
        ([HAND, "--scores", "31000", "29000", "21000", "1900"], "are no table's"),
        ([HAND, "--scores", "31050", "28950", "21000", "19000"], "are no table's"),
        ([HAND, "--scores", "3100", "2900", "2100", "1900"], "are no table's"),
        ([HAND, "--scores", "31,000", "29,000"], "four numbers"),
        ([HAND, "--scores", "31.05", "28.95", "21", "19"], "are no table's"),
        ([HAND, "--scores", "1", "2", "3", "4"], "are no table's"),
    ],
)
def test_an_impossible_question_names_the_cause(run, arguments, cause):
    assert cause in run(main, *arguments, code=2)["error"]


@pytest.mark.parametrize(
    ("majiang", "hand", "melds"),
    [
        ("m34p456s22345z1,p999-", "34m456p22345s1z", ["999p"]),
        ("m34p456s22345z1，p999＋", "34m456p22345s1z", ["999p"]),
        ("m34s22345z1,p40-6, z555=5", "34m22345s1z", ["406p", "5555z"]),
        ("m34p456s22345z1,p9999", "34m456p22345s1z", ["[9999p]"]),
        ("m34s22345z1,p5550,z7777+", "34m22345s1z", ["[5550p]", "7777z"]),
        ("m34,p456,p999,s22345,z1", "34m456999p22345s1z", []),
    ],
)
def test_majiangs_notation(majiang, hand, melds):
    assert read_question(majiang) == read_question(hand, melds={"self": melds})


def test_a_called_meld_opens_the_hand_wherever_it_is_written(run, tmp_path):
    moves = run(main, "m34p456s22345z1,p999-", "--seconds", 0)["moves"]
    assert {move["choice"] for move in moves} == {"discard"}
    plain = read_question("34m456p22345s1z", melds={"self": "999p"}, dora="1z")
    assert read_question("m34p456s22345z1", melds={"self": "p999-"}, dora="z1") == plain
    (tmp_path / "set.csv").write_text(sheet([ROWS[0], ["m34p456s22345z1,p999-", "z1", "z1"]]))
    assert read_problems(tmp_path / "set.csv")[0][0].question == plain


@pytest.mark.parametrize("sign", sorted(set(string.punctuation + "－＋＝｜?x") - set(",;/")))
def test_no_sign_is_passed_over(sign):
    facts = {"dora": "2z", "drawn": "6m", "indicator": "1z", "seat": "E", "round": "E"}
    for hand in HAND, "m6678p3445s4567z44", "六六七八③④④⑤4567北北":
        for name, text in (facts | {"hand": hand}).items():
            for at in range(len(text) + 1):
                with pytest.raises(ValueError, match=r"\w"):
                    read_question(**{"hand": hand, name: text[:at] + sign + text[at:]})


@pytest.mark.parametrize(
    ("typed", "points"),
    [
        ([31, 29, 21, 19], [31000, 29000, 21000, 19000]),
        ([312, 288, 210, 180], [31200, 28800, 21000, 18000]),
        ([300, 300, 200, 200], [30000, 30000, 20000, 20000]),
        ([99700, 300, 0, 0], [99700, 300, 0, 0]),
        ([30000] * 4, [30000] * 4),
        ([40, 35, 30], [40000, 35000, 30000]),
    ],
)
def test_scores_without_their_zeros(typed, points):
    facts = {"seat": "E", "rules": usual_rules(len(typed))}
    assert read_question("123456789p12345s", scores=typed, **facts).known.scores == points


@pytest.mark.parametrize(
    ("question", "best"),
    [
        ("2344p34578s345m22z --dora 1z --round S4 --scores 31 29 21 19", "riichi 4p."),
        ("234m234p234s67s55p1z --dora 4p --round S4 --scores 20 45 20 15", "1z. Stay quiet."),
        ("1478m2569p1447s56z --dora 1z --turn 9 --riichi left", ""),
        ("13468m2479p1358s1z --dora 9m", ""),
        ("1289m134p2468s556z --dora 3p", ""),
        ("234567s23456p88s4z --dora 1z --players 3", ""),
        ("19m1479p258s12344z --dora 1z --players 3", ""),
    ],
)
def test_there_is_one_recommendation(run, question, best):
    result = run(main, *question.split(), "--playouts", 600)
    (line,) = re.findall("(?im)^.*(?:best move|stay quiet|declare|set .* aside).*", result["said"])
    first = result["moves"][0]
    assert line.startswith(f"Best move: {best}") and first["tiles"][0] in line
    assert ("riichi" in line) == (first["choice"] == "riichi")
    assert result["discards"][0]["cost"] == min(each["cost"] for each in result["discards"])
    discarding = [move for move in result["moves"] if move["choice"] in ("discard", "riichi")]
    margins = {move["tiles"][0]: move["margin"] for move in reversed(discarding)}
    for each in result["discards"]:
        assert f"{each['cost']:.3f}  {margins[each['tile']]:.3f}" in result["said"]


def test_the_answer_ranks_every_discard(run):
    result = run(main, "6678m", "3445p", "4567s", "北北", "--dora", "2z", "--seconds", 0)
    chances = [discard["probability"] for discard in result["discards"]]
    assert chances[1:] == sorted(chances[1:], reverse=True) and sum(chances) == pytest.approx(1)
    by_tile = {discard["tile"]: discard for discard in result["discards"]}
    assert len(by_tile) == 11 and result["discards"][0]["shanten"] == 1
    assert (by_tile["7s"]["acceptance"], "".join(by_tile["7s"]["accepted"])) == (
        38,
        "4m5m6m7m8m9m2p3p4p5p6p4z",
    )
    assert result["discards"] == run(main, HAND, "--indicator", "E", "--seconds", 0)["discards"]
    assert ask(HAND, dora="2z").discards[0].probability == chances[0]
    assert "█" in result["said"]


def test_waits_have_their_value():
    best = ask("234567m234569p88s", dora="1z", seat="E", rivers={"self": "1p"}).discards
    nine = next(discard for discard in best if discard.tile == "9p")
    values = [(wait.tile, wait.left, wait.points, wait.riichi_points) for wait in nine.waits]
    assert values == [("1p", 3, 1500, 2900), ("4p", 3, 2900, 5800), ("7p", 4, 2900, 5800)]
    assert nine.furiten and 0 <= nine.riichi <= 1

    (opened, *_) = ask("234567m23p88s1z", melds={"self": ["999s"]}, dora="5z").discards
    assert (opened.tile, opened.riichi, opened.waits[0].han) == ("1z", None, 0)


def test_what_follows_from_the_question(run):
    assert run(main, HAND, "--dora", "2z", "--dora", "3z", "--seconds", 0)["dora"] == ["2z", "3z"]
    assert [ask(HAND, seat=seat, rivers={"right": "1z9m"}).turn for seat in "EN"] == [3, 2]
    first_turn = ask("234m456p789s2399s1z", dora="1z", seat="E", turn=1).discards
    assert next(each for each in first_turn if each.waits).waits[0].riichi_points == 5800


def test_a_riichi_makes_the_model_fold():
    def chance(**facts):
        answer = ask(
            "2468m2457p2358s12z", dora="9s", turn=9, rivers={"right": "19m9p3z4z7z6m4m"}, **facts
        )
        return sum(each.probability for each in answer.discards if each.tile in ("4m", "6m"))

    assert chance(riichi=["right"]) > 0.6 > 0.1 > chance()


def test_a_position_has_the_features_of_the_game_that_led_to_it():
    hands = {0: "234567m2345p88s1z", 1: "123m999m456s24p11s", 3: "55z147m147p14s367z"}
    round = Round(hands, "dora=7s 9p>1z 5s* 5z 3:pon >3z 2z 7z 9s 8p 6p>")
    rivers = [
        [Discard(27), Discard(28, TSUMOGIRI)],
        [Discard(22, TSUMOGIRI | DECLARES_RIICHI), Discard(33, TSUMOGIRI)],
        [Discard(26, TSUMOGIRI)],
        [Discard(29), Discard(16, TSUMOGIRI)],
    ]
    melds = [[], [], [], [Meld([31] * 3)]]
    hand, scores = parse_tiles("234567m23459p88s6p"), (25000, 24000, 25000, 25000)
    position = Position(hand, [24], melds, rivers, sticks=1, scores=scores, wall=62)
    row = observe_positions([position]).features[0]
    differing = {
        n
        for n in FEATURES.names
        if not np.array_equal(FEATURES.unpack(row, n), round.feature(0, n))
    }
    # The script has no red fives, and a position does not know whose discard was called.
    assert differing == {
        "red_fives",
        "river",
        "river_order",
        "river_recency",
        "safe",
        "riichi_danger",
        "tsumogiri_streak",
    }


ROWS = [
    ["hand", "dora", "answer", "seat", "round", "turn"],
    ["234567m23456p88s3z", "1z", "3z", "E", "South", "5"],
    ["234567m2345p88s33z", "1z", "8s, 3z", "東", "東", ""],
    ["234067m23456p88s3z", "1z", "0m", "", "", "7"],
]


def sheet(rows, delimiter=","):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows(rows)
    return text.getvalue()


@pytest.fixture
def solve(run, tmp_path):
    def solved(data, code=0):
        (tmp_path / "set.csv").write_bytes(data if isinstance(data, bytes) else data.encode())
        return run(evaluate.main, "starter", "--problems", tmp_path / "set.csv", code=code)

    return solved


@pytest.mark.parametrize(
    "saved",
    [
        sheet(ROWS, ";"),
        sheet(ROWS, "\t").encode("utf-16"),
        sheet(ROWS).encode("utf-8-sig"),
        sheet(ROWS).replace("\r\n", "\r"),
        sheet([[" Hand", "DORA ", "Answer", "Seat", "Round", "Turn"], *ROWS[1:]]),
        sheet([["What to discard; part 1"], [], ROWS[0], [""] * 6, *ROWS[1:], []]),
        "sep=;\n" + sheet([["", "note", *row[::-1]] for row in ROWS], ";"),
    ],
)
def test_a_problem_set_however_it_is_saved(tmp_path, saved):
    def read(data):
        (tmp_path / "set.csv").write_bytes(data if isinstance(data, bytes) else data.encode())
        problems, faults = read_problems(tmp_path / "set.csv")
        assert len(problems) == 3 and not faults
        return [(each.question, each.answers) for each in problems]

    assert read(saved) == read(sheet(ROWS))


def test_a_problem_set_is_scored(solve):
    scores = solve(sheet(ROWS))["problems"]
    assert (scores["n"], scores["rejected"]) == (3, [])
    assert scores["ci95"][0] < scores["top1"] < scores["ci95"][1]
    assert (scores["misses"][-1]["answer"], scores["misses"][-1]["model"]) == (["5m"], "3z")


def test_bad_problems_are_named_and_counted(solve):
    rows = [
        *ROWS[:2],
        ["123m", "1z", "1m"],
        [ROWS[1][0], "1z", "9s"],
        [ROWS[1][0], "1z", "3z", "", "", "x"],
    ]
    scores = solve(sheet(rows))["problems"]
    assert (scores["n"], scores["top1"]) == (1, 1)
    causes = ["line 3: the hand has 3", "line 4: the answer 9s is not", "line 5: the turn 'x'"]
    assert all(cause in fault for cause, fault in zip(causes, scores["rejected"], strict=True))
    assert "no dora" in solve(sheet([ROWS[0], [HAND, "", "4p"]]), code=1)["rejected"][0]
    assert (
        "quote" in solve(f'hand,dora,answer,note\n{HAND},2z,4p,"a\n{HAND},2z,4p', code=1)["error"]
    )
    assert "no header" in solve("a,b\n1,2\n", code=1)["error"]
    assert "neither dora nor indicator" in solve("hand,answer\n", code=1)["error"]
    assert "UTF-8" in solve(sheet(ROWS).encode("cp932"))["problems"]["rejected"][0]


@pytest.mark.parametrize("typed", ["32.3 28.7 20.1 18.9", "32.300 28.700 20.100 18.900"])
def test_thousands_may_have_a_decimal_point(typed):
    facts = AskOptions(hand=(HAND,), scores=(typed,), seat="east").facts()
    assert read_question(**facts).known.scores == [32_300, 28_700, 20_100, 18_900]

"""mj-ask about a tile that is offered, and about a position of a game."""

import json
import re
from pathlib import Path

import pytest

from mj_agent import ask
from mj_agent.commands.ask import main
from mj_engine import RULESETS, Game
from mj_engine.rules.events import event_array
from mj_etl.formats import write_game
from tests.agent.reviews import EAST_ONLY, one_seats_view, unpacked
from tests.engine.script import Round
from tests.games import played_games

AT_ONCE = "--seconds", 0


def names(moves):
    return [" ".join([move["choice"], *move["tiles"]]) for move in moves]


def test_whether_to_call(run):
    # Passing costs about 0.04 places. So many playouts make its margin under a third of that.
    given = run(main, "123m456p23s99p55z1z", "--offered", "across:5z", "--playouts", 12_000)
    assert names(given["moves"]) == ["pon 5z", "pass"] and given["moves"][1]["verdict"] == "mistake"
    assert (given["offered"], given["discards"]) == ("5z", []) and "Best move: pon" in given["said"]
    choices = [move.choice for move in ask("123m456p789s23s99p", offered="1s", seconds=0).moves]
    assert choices[0] == "win" and sorted(choices[1:]) == ["chi", "pass"]
    furiten = ask("123m456p789s23s99p", offered="1s", rivers={"self": "4s"}, seconds=0)
    assert not furiten.can_win


@pytest.mark.parametrize(
    "question",
    [
        # Two sticks are on the table.
        "123m456p789s23s99p --offered across:1s --dora 1z --scores 35 33 16 14",
        "123m99p --meld 555z --meld 666z --meld 777z --drawn 9p --scores 40 15 25 20",
    ],
)
def test_a_typed_win_is_paid_in_full(run, question):
    best = run(main, *question.split(), "--round", "S4", *AT_ONCE)["moves"][0]
    assert (best["choice"], best["final_place"]) == ("win", 1)


@pytest.mark.parametrize(
    "question",
    [
        "123m456p23s99p55z1z --offered 5z --turn 17 --seat N",
        "123m456p789s23s99p1z --turn 17 --dora 1p --meld right:7777m --meld left:[2222z]",
    ],
)
def test_a_late_question_is_played_out(run, question):
    best, *others = run(main, *question.split(), "--playouts", 900)["moves"]
    assert best["playouts"] and any(each["playouts"] for each in others)


@pytest.mark.parametrize(
    ("question", "words"),
    [
        ("123m456p789s23s99p --offered across:7z", "neither call that tile nor win"),
        ("123m456p789s24s19p --offered right:3s", "neither call that tile nor win"),
        ("123m456p23s99p55z1z --offered 5z --turn 18 --seat W", "neither call that tile nor win"),
        ("123m456p789s23s99p1z --offered 1s", "needs 13 to call a tile"),
        ("123m456p789s23s99p --offered self:1s", "its own discard"),
        ("123m456p789s23s99p --offered 14s", "one tile"),
        ("123m456p789s23s99p --offered 1s --drawn 9p", "has not drawn"),
        ("1111m456p789s23s9p --offered 1m", "appears 5 times"),
        ("--log game.xml", "go together"),
        ("--dora 1z", "Give a hand"),
        ("123m456p789s23s99p1z --seconds -1", "from 0 to"),
        ("123m456p789s23s99p1z --seconds 1 --playouts 1", "not both"),
    ],
)
def test_a_question_that_cannot_be_is_refused(run, question, words):
    assert words in run(main, *question.split(), code=2)["error"]


@pytest.mark.parametrize("rules", [EAST_ONLY, RULESETS["tenhou3"]])
def test_a_logs_position_is_the_reviews(run, review, rules):
    game = played_games(1, rules=rules)[0]
    page = Path(review(one_seats_view(game, 1))["out"]).read_text()
    decisions = json.loads(re.search(r'id="review">(.*)</script>', page)[1])["decisions"]
    Path("whole.xml").write_bytes(write_game(game, "mjlog"))
    for number, decision in enumerate(decisions[3:60:11]):
        address = f"#{decision['round'] + 1}.{decision['step']}"
        log = ["game.log"] if number % 2 else ["whole.xml", "--seat", 1]
        given = run(main, "--log", *log, "--at", address, *AT_ONCE)
        assert names(given["moves"]) == names(decision["moves"])
        assert given["standings"] == unpacked(decision["standings"])
        # A change that takes it through a question's facts keeps the hand and the moves.
        typed = run(main, "--log", *log, "--at", address, "--turn", 1, *AT_ONCE)
        same = "hand", "dora", "seat", "round", "offered", "standings"
        assert [typed[key] for key in same] == [given[key] for key in same]
        assert set(names(typed["moves"])) >= set(names(given["moves"]))


def test_what_if_the_position_were_different(run, tmp_path):
    scores = [40_000, 5000, 30_000, 25_000]
    round = Round({1: "123m456p789s23s99p"}, "dora=1z .5 1s", number=7, scores=scores)
    (log := tmp_path / "game.json").write_bytes(
        write_game(Game(event_array(round.events), round.rules), "mjai")
    )

    def asked(*flags, at="1.12", code=0):
        return run(main, "--log", log, "--at", at, "--seat", 1, *AT_ONCE, *flags, code=code)

    def place(given):
        return next(move for move in given["moves"] if move["choice"] == "win")["final_place"]

    assert place(asked()) == 4 and asked()["moves"][0]["choice"] != "win"
    ahead = asked("--scores", 25, 20, 40, 15)
    assert place(ahead) == 1 and ahead["moves"][0]["choice"] == "win"
    assert "A win now ends the game, with you 1st." in ahead["said"]
    assert place(asked("--round", "S3")) is None and asked("--dora", "9p")["dora"] == ["9p"]
    assert names(asked("123m456p789s11s29p")["moves"]) == ["pass", "pon 1s"]
    assert "has only 12 steps" in asked(at="1.13", code=2)["error"]
    assert "has 1 rounds" in asked(at="2.1", code=2)["error"]
    assert "no decision" in asked(at="1.1", code=2)["error"]
    assert "no decision" in asked("--seat", "E", at="e0", code=2)["error"]
    assert "cannot be" in asked("--honba", 10**11, code=2)["error"]
    assert "not a game of 3 players" in asked("--players", 3, code=2)["error"]
    assert "not an address" in asked(at="East 1", code=2)["error"]

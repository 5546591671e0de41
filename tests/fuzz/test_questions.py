"""A changed question or problem set is answered, or refused in words of our own."""

import re
from collections import Counter

import pytest

from mj_agent import Head, Model, NetworkSettings
from mj_agent.asking.answer import Asked, model_answer
from mj_agent.asking.problems import read_problems
from mj_agent.asking.question import read_question
from mj_common.errors import MjError
from tests.agent.test_asking import ROWS, sheet
from tests.fuzz.mutation import damaged, fuzz

PYTHONS_WORDS = re.compile("invalid literal|unpack|empty sequence|not in list|no event has|codec")
SIGNS = "0123456789mpszrEP東南家局 ,*[]()①🀀赤五萬\0²٣"
QUESTIONS = [
    {"hand": "6678m3445p4567s44z", "dora": "2z", "seat": "E", "round": "S4"},
    {"hand": "19m19p19s1234567z", "drawn": "1z", "indicator": "0m", "turn": 1},
    {"hand": "234067m23456p88s3z", "dora": "1z 9p", "rivers": {"right": "1z9m4p*2s", "N": "9s"}},
    {"hand": "1111m2344p77z", "drawn": "0p", "melds": {"self": ["999s"]}, "riichi": ["across"]},
    {"hand": "11122233344455z", "indicator": "2z", "scores": [0, 0, 0, 10**6], "turn": 24},
    {"hand": "55z", "melds": {"self": ["[1111z]", "2222z", "3333z", "406s"], "left": ["[0555m]"]}},
    {"hand": "147m258p369s12345z", "rivers": {"self": "222333555666888999m"}, "honba": 100},
]
NUMBERS = {"turn": (0, 1, 2, 17, 18, 19, 24, 25), "honba": (-1, 0, 31, 100, 101)}


def retyped(value, dice):
    if isinstance(value, dict):
        key = dice.choice(list(value))
        if key in NUMBERS:
            return value | {key: dice.choice(NUMBERS[key])}
        return value | {key: retyped(value[key], dice)}
    if isinstance(value, list):
        at = dice.randrange(len(value))
        return [*value[:at], retyped(value[at], dice), *value[at + 1 :]]
    if isinstance(value, int):
        return dice.choice([-100, 0, 999, 10**6, 10**30])
    at = dice.randint(0, len(value))
    if dice.random() < 0.6 and (digits := list(re.finditer(r"\d", value))):  # another tile
        at = dice.choice(digits).start()
        return value[:at] + dice.choice("0123456789") + value[at + 1 :]
    return (
        value[:at]
        + dice.choice(SIGNS) * dice.choice([0, 1, 1, 4])
        + value[at + dice.randrange(2) :]
    )


def test_a_changed_question():
    model, outcomes = Model(NetworkSettings(16, 1, 1, 2), Head), Counter()
    for facts in QUESTIONS:
        read_question(**facts)

    @fuzz(100)
    def check(dice):
        facts = dice.choice(QUESTIONS)
        if dice.random() < 0.3:  # with another's rivers, melds or numbers
            facts = dice.choice(QUESTIONS) | facts
        for _ in range(dice.randint(1, 3)):
            facts = retyped(facts, dice)
        try:
            question = read_question(**facts)
        except ValueError as error:
            assert not PYTHONS_WORDS.search(str(error))
            outcomes["refused"] += 1
        else:
            _, discards = model_answer(Asked.of(question), model)
            assert sum(discard.probability for discard in discards) == pytest.approx(1)
            assert all(discard.acceptance >= 0 for discard in discards)
            outcomes["answered"] += 1

    check()
    assert len(outcomes) == 2


def test_a_changed_problem_set(tmp_path):
    path, outcomes = tmp_path / "set.csv", Counter()
    samples = [sheet(ROWS).encode(), sheet(ROWS, ";").encode(), sheet(ROWS, "\t").encode("utf-16")]

    @fuzz(100)
    def check(dice):
        retyping = dice.random() < 0.5
        data = sheet(retyped(ROWS, dice)).encode() if retyping else dice.choice(samples)
        path.write_bytes(damaged(data, dice))
        try:
            problems, faults = read_problems(path)
        except MjError as error:
            assert str(error).startswith(str(path))
            outcomes["file"] += 1
            return
        for fault in faults:
            assert fault.startswith(f"{path}, line ") and not PYTHONS_WORDS.search(fault)
        assert all(problem.answers for problem in problems)
        outcomes["row" if faults else "read"] += 1

    check()
    assert len(outcomes) == 3

"""The catalogues are whole, and the commands speak them. test_pages.py has the pages."""

import re
from pathlib import Path

import pytest
from babel.messages.frontend import CommandLineInterface
from babel.messages.pofile import read_po
from rich.cells import cell_len

from mj_agent.commands.ask import main as ask
from mj_agent.review.overview import LEAKS
from mj_agent.review.rounds import ending_name
from mj_common.language import catalogue, languages, spoken
from mj_engine import Choice, Ending, Yaku
from mj_engine.hand.yaku_list import yaku_name
from mj_etl.formats import write_game

ROOT = Path(__file__).parents[2]
TRANSLATED = languages()[1:]
HAND = "123m456p789s23s99p3z"


@pytest.fixture(scope="module")
def messages(tmp_path_factory):
    """As `make messages` finds them."""
    pot = tmp_path_factory.mktemp("messages") / "messages.pot"
    flags = "-F", ROOT / "pyproject.toml", "-k", "msg", "-o", pot, ROOT / "agent", ROOT / "common"
    CommandLineInterface().run(["pybabel", "-q", "extract", *map(str, flags)])
    with pot.open("rb") as file:
        return {message.id for message in read_po(file) if message.id}


def faults(messages, translations):
    def slots(text):
        return {part.lower() for part in re.findall(r"\{\w*\}|[{}]", text)}

    differing = {each for each, text in translations.items() if slots(each) != slots(text)}
    return sorted(differing | (messages ^ translations.keys()))


def english_in(text):
    """Three words in a row, which no flag, name or example has."""
    return re.findall(r"(?<![-\w])[A-Za-z']+ [a-z']+ [a-z']+", text, re.ASCII)


@pytest.mark.parametrize("language", TRANSLATED)
def test_every_message_is_translated_with_its_slots(messages, language):
    assert faults(messages, catalogue(language)) == [], "run `make messages`, and translate these"


def test_a_missing_translation_and_a_wrong_slot_are_found(messages):
    whole, message = catalogue("ja"), "{han} han {fu} fu"
    assert faults(messages | {"new"}, whole) == ["new"]
    for wrong in "{han}翻", "{han}翻{hu}符", "{han}翻{fu}符{", "{han}翻{fu}符{yaku}":
        assert faults(messages, whole | {message: wrong}) == [message]


def test_the_engines_names_are_messages(messages):
    choices = {choice.name.lower().partition("_")[0] for choice in Choice}
    assert {*map(yaku_name, Yaku), *map(ending_name, Ending), *choices, *LEAKS} <= messages


@pytest.mark.parametrize(
    ("variables", "flags", "heading"),
    [
        ({"LANG": "ja_JP.UTF-8"}, [], "最善手"),
        ({"LANG": "ja_JP.UTF-8", "LC_ALL": "zh_CN.UTF-8"}, [], "最佳选择"),
        ({"LANG": "ja_JP.UTF-8", "LC_ALL": "C"}, [], "Best move"),
        ({"LANGUAGE": "fi:zh_TW:en"}, [], "最佳选择"),
        ({"LANG": "fi_FI.UTF-8"}, [], "Best move"),
        ({"LANG": "ja_JP.UTF-8"}, ["--lang", "en"], "Best move"),
    ],
)
def test_the_locale_chooses_unless_the_flag_does(run, monkeypatch, variables, flags, heading):
    for name in "LANGUAGE", "LC_ALL", "LC_MESSAGES", "LANG":
        monkeypatch.setenv(name, variables.get(name, ""))
    assert heading in run(ask, HAND, "--seconds", 0, *flags)["said"] and spoken() == "en"


def test_an_unknown_language_is_refused(run):
    assert "one of en, ja, zh" in run(ask, HAND, "--lang", "../ja", code=2)["error"]


@pytest.mark.parametrize("question", [HAND, "123m456p23s99p55z1z --offered 5z"])
def test_an_answer_is_translated_and_its_json_is_not(run, question):
    english = run(ask, *question.split(), "--playouts", 300)
    for language in TRANSLATED:
        result = run(ask, *question.split(), "--playouts", 300, "--lang", language)
        assert result | {"said": ""} == english | {"said": ""}
        assert not re.findall("[A-Za-z]{2}", result["said"])
        heading, *rows = result["said"].split("\n\n")[1].splitlines()
        words = catalogue(language)["cost"], "0.000"
        ends = [
            line.index(word) + len(word)
            for line, word in zip((heading, rows[0]), words, strict=True)
        ]
        assert cell_len(heading[: ends[0]]) == cell_len(rows[0][: ends[1]])


@pytest.mark.parametrize(
    "question",
    [
        "123m",
        "123m --meld 555z",
        "123m --offered 1m",
        "123m --offered 1m --meld 555z",
        "11111m456p789s123z",
        "1111m456p789s1234z --indicator 1m",
        "00m123456p789s123z",
        "123m456p78s234z --meld 135m",
        "123m456p78s234z --meld [135m]",
        "123m456p789s23s99p --offered across:7z",
        f"{HAND} --players 3",
        f"{HAND} --kita 1",
        f"{HAND} --dora 123456z",
        f"{HAND} --scores 1 2 3 4",
        f"{HAND} --value nowhere",
        f"{HAND}x",
    ],
)
def test_a_fault_in_a_question_is_translated(run, question):
    english = run(ask, *question.split(), code=2)
    result = run(ask, *question.split(), "--lang", "ja", code=2)
    assert result["error"] == english["error"] and english_in(english["said"])
    assert not english_in(result["said"])


def test_a_fault_in_a_file_is_translated(review, game):
    log = write_game(game, "mjlog")
    files = {
        "cut.xml": log[:99],
        "broken.xml": log.replace(b"<INIT", b"<<INIT"),
        "empty.xml": b"",
        "noise.json": b"hello",
        "cut.xml.gz": b"\x1f\x8b\x08\0\0\0\0\0\0\0",
        "cut.zip": b"PK\x03\x04" + bytes(40),
        "{name}.xml": log,
    }
    Path("games").mkdir()
    for name, content in files.items():
        Path("games", name).write_bytes(content)
    for name in *(f"games/{name}" for name in files), "absent":
        code = 2 if "{" in name else 1  # which has no --seat
        english, result = (review(name, "--lang", each, code=code) for each in ("en", "zh"))
        assert result["error"] == english["error"] and english_in(english["said"])
        assert name in result["said"] and not english_in(result["said"])
    assert not english_in(
        review(log, "--seat", 0, "--model", "none", "--lang", "ja", code=1)["said"]
    )

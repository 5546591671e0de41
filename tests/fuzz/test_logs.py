"""A changed log is refused with its place named, or is a game that we can write and read again."""

import json
import re
from collections import Counter
from dataclasses import replace
from datetime import datetime
from functools import cache
from xml.sax.saxutils import quoteattr

import pytest
from lxml import etree

from mj_common.errors import BadValue
from mj_common.tenhou_id import JAPAN
from mj_engine import RULESETS, EventType, ReplayError, Rules, replay_game
from mj_engine.drivers.one_seat import replay_seat
from mj_etl.formats import Skipped, Unreadable, moves_hash, replay_log, write_game
from mj_etl.formats.reading import game_of, parse_log
from mj_etl.formats.record import Wanted
from tests.etl.majsoul import UUID, as_majsoul
from tests.etl.test_formats import as_tenhou6
from tests.fuzz.mutation import Mutator, damaged, fuzz
from tests.games import played_games

PLACE = re.compile(
    r"(round|line|East|South|West|North) \d|header|<GO>|<mjloggm>|JSON object|the log ends the game"
)


PYTHON = re.compile(r"\b(None|True|False|\w+Error|object (is|has|of)|unpack|literal|slice)\b")


@cache
def games():
    """Short ones, with all sorts of kan among them."""
    played = [*played_games(12, rules=Rules(hanchan=False))]
    played += played_games(3, rules=replace(RULESETS["tenhou3"], hanchan=False))
    types = {type for game in played for type in game.events["type"].tolist()}
    assert types >= {*range(EventType.LEAVE), EventType.KITA}
    return [replace(game, game_id=UUID, date=datetime(2024, 1, 2, tzinfo=JAPAN)) for game in played]


def mjlog_tree(game):
    def element(tag, attributes):
        if move := re.fullmatch(r"([A-Z])(\d+)", tag):
            return {"type": move[1], "id": int(move[2])}
        values = {name: text.split(",") for name, text in attributes.items()}
        return {"type": tag} | {
            f"@{name}": [int(v) if re.fullmatch(r"-?\d+", v) else v for v in listed]
            for name, listed in values.items()
        }

    tree = [element(each.tag, each.attrib) for each in etree.XML(write_game(game, "mjlog"))]
    tree[20:20] = [element("BYE", {"who": "1"}), element("UN", {"n1": "back"})]
    return tree


def mjlog_text(tree):
    def element(node):
        if not isinstance(node, dict):
            return str(node)
        stated = "".join(
            f" {name[1:]}={quoteattr(','.join(map(str, v)) if type(v) is list else str(v))}"
            for name, v in node.items()
            if name[0] == "@"
        )
        return f"<{node.get('type')}{node.get('id', '')}{stated}/>"

    return f'<mjloggm ver="2.3">{"".join(map(element, tree))}</mjloggm>'


def mjai_tree(game):
    """With what the original dialect adds to a result."""
    tree = [json.loads(line) for line in write_game(game, "mjai").splitlines()]
    results = (message for message in tree if "deltas" in message)
    for message, result in zip(results, game.claims, strict=True):
        message["scores"] = (result["scores"] + result["changes"]).tolist()
        if message["type"] == "hora":
            names = {"hora_points": "points", "fan": "han", "fu": "fu"}
            message |= {key: int(result[name]) for key, name in names.items()}
        else:
            message["tenpais"] = result["tenpai"].astype(bool).tolist()
    return tree


def mjai_text(tree):
    return "".join(_compact(message) + "\n" for message in tree)


_compact = json.JSONEncoder(separators=(",", ":")).encode


def tenhou6_tree(game):
    tree = json.loads(as_tenhou6(game))
    results = iter(game.claims)
    for *_, stated in tree["log"]:
        for detail in stated[2::2] or [[]]:
            detail += [f"満貫{next(results)['points']}点", "立直(1飜)", "another site's yaku"]
    return tree | {
        "ref": "2024010112gm-00e1-0000-0123abcd",
        "rule": {"disp": "鳳東喰赤", "aka51": 1, "aka52": 1, "aka53": 1},
        "lobby": 0,
        "dan": ["七段"] * 4,
        "rate": [2000.5] * 4,
        "sc": [value for score in game.final_scores for value in (score, 0.0)],
        "connection": [{"what": what, "log": 0, "who": 1, "step": 9 + what} for what in (0, 1)],
    }


FORMS = {
    "mjlog": (mjlog_tree, mjlog_text),
    "mjai": (mjai_tree, mjai_text),
    "tenhou6": (tenhou6_tree, json.dumps),
    "majsoul": (lambda game: json.loads(as_majsoul(game, "meta")), json.dumps),
}


def around_fields(text):
    return re.split(r'(-?\b\d+\b|(?<=[:\[, ])"[^"]*"(?!:)|\[[^][]*\])', text)


def cut_and_swapped(parts, dice):
    """With a field gone, or two fields in each other's places. Early ones are the most varied."""
    parts = parts.copy()
    one, other = (2 * int(len(parts) // 2 * dice.random() ** 3) + 1 for _ in range(2))
    parts[one], parts[other] = dice.choice([(parts[other], parts[one]), ("", parts[other])])
    return "".join(parts)


def type_of(node):
    return node.get("type") if isinstance(node, dict) else None


def assert_our_words(refusal):
    """Neither the text of an error from Python or a library, nor a value as Python has it."""
    message, cause = re.sub(r"<[^>]*>|'[^']*'", "", str(refusal)), refusal.__cause__
    assert not PYTHON.search(message), refusal
    if cause and not isinstance(cause, BadValue | KeyError | Unreadable):
        assert str(cause)[:20] not in str(refusal)


def outcome_of(data, format):
    try:  # as mj-review reads it
        log = parse_log(data, format, None, Wanted(partial=True, one_seat=True))
        replay_seat(log.game, log.viewer or 0) if log.hidden else replay_game(game_of(log, None))
    except (Skipped, Unreadable, ReplayError) as error:
        assert_our_words(error)
    try:
        game, played = replay_log(data, format, decisions=False)
    except Skipped as error:
        assert_our_words(error)
        return "skipped"
    except (Unreadable, ReplayError) as error:
        assert_our_words(error)
        assert PLACE.search(str(error)) and len(str(error)) < 1000
        return type(error).__name__
    for other in "mjlog", "mjai":
        again, replayed = replay_log(write_game(game, other, played), other, decisions=False)
        assert (moves_hash(again), replayed.scores) == (moves_hash(game), played.scores)
    return "read"


@pytest.mark.parametrize("format", FORMS)
def test_a_changed_log(format):
    tree_of, text_of = FORMS[format]
    trees = list(map(tree_of, games()))
    texts = list(map(text_of, trees))
    assert {outcome_of(text.encode(), format) for text in texts} == {"read"}
    mutator, split, outcomes = Mutator(trees, type_of), list(map(around_fields, texts)), Counter()

    @fuzz(50)
    def check(dice):
        data = text_of(mutator.mutant(dice)).encode(errors="replace")
        outcomes[outcome_of(damaged(data, dice) if dice.random() < 0.1 else data, format)] += 1
        outcome_of(cut_and_swapped(dice.choice(split), dice).encode(), format)

    check()
    assert outcomes.keys() >= {"read", "Unreadable", "ReplayError"}

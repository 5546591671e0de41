"""What each earlier version offered is still there. More may be added."""

import json
from functools import cache
from itertools import takewhile

import pytest

from tests.release import surface

RECORDS = sorted(surface.FROZEN.glob("*.json"))
todays_api, todays_keys = cache(surface.api), cache(surface.json_keys)  # releases ask the same


@pytest.fixture(params=RECORDS, ids=lambda file: file.stem)
def record(request):
    return json.loads(request.param.read_bytes())


def takes_the_same_calls(old, new):
    def positional(parameters):
        leading = takewhile(lambda each: not each.startswith("*"), parameters)
        return [each.partition("=")[0] for each in leading]

    given_defaults = {each.partition("=")[0] for each in new}
    return (
        positional(new)[: len(positional(old))] == positional(old)
        and all(each in new or each in given_defaults or each == "*" for each in old)
        and all(each in old or "=" in each or each.startswith("*") for each in new)
    )


def paths(tree):
    return {(key, *rest) for key, below in tree.items() for rest in [(), *paths(below)]}


def test_the_first_release_is_recorded():
    assert surface.FROZEN / "0.1.0.json" in RECORDS


@pytest.mark.parametrize(
    ("new", "is_compatible"),
    [
        ("a b=1 * c=2", True),
        ("a=0 b=1 d=3 * e=4 c=2", True),
        ("a b=1 c=2", True),
        ("a b=1", False),
        ("a b * c=2", False),
        ("a b=2 * c=2", False),
        ("a d=3 b=1 * c=2", False),
        ("a * b=1 c=2", False),
        ("a b=1 * c=2 d", False),
    ],
)
def test_parameters_may_only_be_added(new, is_compatible):
    assert takes_the_same_calls(["a", "b=1", "*", "c=2"], new.split()) == is_compatible


def test_each_public_name_keeps_its_parameters_members_and_value(record):
    today = todays_api()
    assert sorted(record["api"].keys() - today.keys()) == []
    changed = {}
    for name, old in record["api"].items():
        new = today[name]
        are_parameters = isinstance(old, list) and isinstance(new, list)
        if not (takes_the_same_calls(old, new) if are_parameters else old == new):
            changed[name] = old, new
    assert changed == {}


def test_each_command_keeps_its_flags_and_choices(record):
    mains = surface.commands()
    for name, flags in record["flags"].items():
        assert sorted(set(flags) - set(surface.flags(mains[name]))) == [], name


def test_each_command_and_config_keeps_its_json_keys(record):
    today = todays_keys(tuple(each for each in record["keys"] if each.startswith("mj-")))
    assert sorted(paths(record["keys"]) - paths(today)) == []


def test_its_starter_is_still_there_and_makes_the_same_moves(record, request):
    name = {"0.1.0": "starter1"}.get(request.node.callspec.id, "starter")
    recorded = {seat: moves.split() for seat, moves in record["starter"].items()}
    today = surface.starter_moves(recorded, name)
    for seat, moves in recorded.items():
        for number, (old, new) in enumerate(zip(moves, today[seat], strict=True)):
            assert old == new or old.endswith(surface.NEAR_TIE), f"{seat}, decision {number}"

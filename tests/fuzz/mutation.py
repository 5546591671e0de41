"""Seeded changes to valid input, which keep most of its structure and so reach deep."""

import os
from collections import defaultdict

from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

EFFORT = int(os.environ.get("MJ_FUZZ", 1))

ODD_VALUES = [
    *(0, 1, 3, 4, -1, 34, 37, 60, 127, 128, 136, 255, 256, 2**15, 2**31 - 1, 2**31, 2**63, 10**400),
    *(-(2**31), 0.5, 1.0, 1e300, float("nan"), float("inf"), True, False, None),
    *("", " ", "?", "0", "-1", "1e9", "٣", "²", "5mr", "r60", "\0", "\ud800", "雀", "9" * 5000),
    *([], {}, [[]], [None], [0] * 4, ["1m"] * 4, ["?"] * 13, {"type": []}),
]
_ODD_BYTES = [*(bytes([byte]) for byte in b"\0\n\r ,;\"'<>[]{}&\\|-09\xff"), b"", b"9" * 30]


def fuzz(examples):
    """Calls a test with a seeded `dice`, `examples` times MJ_FUZZ times."""
    chosen = settings(
        max_examples=examples * EFFORT,
        derandomize=True,
        database=None,
        deadline=None,
        phases=[Phase.generate],  # a seed cannot be shrunk
        suppress_health_check=list(HealthCheck),
    )
    return lambda test: chosen(given(dice=st.randoms(use_true_random=True))(test))


class Mutator:
    """Changes trees of lists and dicts. Each sort of place is hit as often, however rare it is."""

    def __init__(self, trees, label=lambda node: None):
        """`label` tells a list's items apart, as an event's type does."""
        self._trees, self._label = trees, label
        self._places = defaultdict(list)
        for number, tree in enumerate(trees):
            self._survey(tree, (number,), ())
        self._sorts = list(self._places)

    def _survey(self, node, path, sort):
        keys = node if isinstance(node, dict) else range(len(node)) if type(node) is list else ()
        for key in keys:
            child = node[key]
            is_field = isinstance(node, dict) or len(node) <= 4
            step = (key if is_field else None, type(child), self._label(child))
            self._places[*sort, step].append((*path, key))
            self._survey(child, (*path, key), (*sort, step))

    def mutant(self, dice):
        number = None
        for _ in range(dice.choice([1, 1, 1, 2, 4])):
            alike = self._places[dice.choice(self._sorts)]
            first, *path = dice.choice(alike)
            if number is None:
                number, tree = first, self._trees[first]
            stranger = self._places[dice.choice(self._sorts)]
            others = [self._at(dice.choice(places)) for places in (alike, alike, stranger)]
            tree = _changed(tree, path, others, dice)
        return tree

    def _at(self, path):
        node = self._trees
        for key in path:
            node = node[key]
        return node


def _changed(node, path, others, dice):
    """A copy with one change at `path`, if that is there."""
    key, *rest = path
    if not (key in node if isinstance(node, dict) else type(node) is list and _has(node, key)):
        return node
    node = node.copy()
    if rest:
        node[key] = _changed(node[key], rest, others, dice)
        return node
    match dice.randrange(9 if type(node) is list else 5):
        case 0:
            del node[key]
        case 1:
            node[key] = dice.choice(ODD_VALUES)
        case 2 | 3 if type(node[key]) is int:
            node[key] += dice.choice([-1, 1, -4, 4, 100, 1 << dice.randrange(17)])
        case 2 if type(node[key]) is str:
            node[key] = damaged(node[key].encode(errors="replace"), dice).decode(errors="replace")
        case 2 | 3 | 4:
            node[key] = dice.choice(others)
        case 5:
            node.insert(key, node[key])
        case 6:
            node.insert(max(key + dice.randint(-3, 3), 0), node.pop(key))
        case 7:
            node.insert(dice.randrange(len(node) + 1), dice.choice(others))
        case 8:
            del node[key : key + dice.choice([2, 8, len(node)])]
    return node


def _has(items, key):
    return type(key) is int and key < len(items)


def damaged(data, dice):
    """With a few bytes replaced by odd ones, or by another piece of the same data."""
    at, start = dice.randint(0, len(data)), dice.randint(0, len(data))
    piece = dice.choice([dice.choice(_ODD_BYTES), data[start : start + dice.randint(1, 12)]])
    return data[:at] + piece + data[at + dice.randrange(4) :]

import tarfile

import numpy as np
import pytest
from mahjong.shanten import Shanten

from mj_engine.hand.tiles import KIND_OF, kind_set, parse_tiles
from tests.engine.probes import shantens


def counts_of(text):
    return np.bincount(KIND_OF[parse_tiles(text)], minlength=34)


def test_the_forty_thousand_published_hands(real_data):
    with tarfile.open(real_data / "tables.tar.xz") as archive:
        files = [archive.extractfile(each) for each in archive if each.name.endswith(".txt")]
        rows = np.concatenate([np.loadtxt(file, int) for file in files])
    counts = [np.bincount(row[:14], minlength=34) for row in rows]
    assert len(rows) == 40_000
    assert (shantens(counts)[:, :3] == rows[:, 14:]).all()


def random_hands(size, count, seed):
    """A third each from the whole set, from two suits, and from one, where shapes overlap most."""
    random = np.random.default_rng(seed)
    pools = [np.repeat(np.arange(kinds), 4) for kinds in (34, 18, 9)]
    return np.array(
        [np.bincount(random.choice(pools[n % 3], size, False), minlength=34) for n in range(count)]
    )


@pytest.mark.parametrize("size", [14, 13, 11, 10, 8, 7])
def test_shanten_agrees_with_the_mahjong_package(size):
    hands = random_hands(size, 600, size)
    hands = hands[hands.max(1) < 4]  # the package lets some hands wait on a fifth copy
    theirs = [Shanten.calculate_shanten_for_regular_hand(hand.tolist()) for hand in hands]
    assert shantens(hands)[:, 0].tolist() == theirs


@pytest.mark.parametrize("size", [13, 10, 7, 4, 1])
def test_accepted_tiles_are_those_that_lower_the_shanten(size):
    hands = random_hands(size, 3000, size)
    before, expected = shantens(hands), np.zeros(len(hands), np.int64)
    for kind in range(34):
        rows = np.flatnonzero(hands[:, kind] < 4)
        after = shantens(hands[rows] + (np.arange(34) == kind))
        expected[rows] |= (after[:, :3].min(1) < before[rows, :3].min(1)).astype(np.int64) << kind
    assert (before[:, 3] == expected).all()


@pytest.mark.parametrize("size", [14, 11, 8, 5, 2])
def test_spare_tiles_are_those_whose_discard_keeps_the_regular_shanten(size):
    hands = random_hands(size, 3000, size)
    before, expected = shantens(hands), np.zeros(len(hands), np.int64)
    for kind in range(34):
        rows = np.flatnonzero(hands[:, kind] > 0)
        after = shantens(hands[rows] - (np.arange(34) == kind))
        expected[rows] |= (after[:, 0] == before[rows, 0]).astype(np.int64) << kind
    assert (before[:, 3] == expected).all()


@pytest.mark.parametrize(
    ("hand", "shanten", "accepted"),
    [
        ("1112345678999m", 0, "123456789m"),
        ("19m19p19s1234567z", 0, "19m19p19s1234567z"),
        ("1122m3344p5566s7z", 0, "7z"),
        ("123456789m1112p", 0, "23p"),
        ("123456789m1111p", 1, None),  # nobody waits on a fifth copy
        ("1111m2255p3377s1z", 2, None),  # four of a kind are not two pairs
    ],
)
def test_known_hands(hand, shanten, accepted):
    (answer,) = shantens([counts_of(hand)])
    assert answer[:3].min() == shanten
    assert accepted is None or answer[3] == kind_set(accepted)


def test_a_meld_rules_out_pairs_and_orphans():
    (answer,) = shantens([counts_of("19m19p19s1234z")])
    assert min(answer[1:3]) > answer[0]

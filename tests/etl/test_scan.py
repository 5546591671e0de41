"""The compiled short cut through an mjlog gives what the reader gives, or gives up."""

import random
import re
from dataclasses import fields

import numpy as np
import pytest

from mj_datasets.store.logs import Log
from mj_engine import Rules
from mj_etl.formats import write_game
from mj_etl.formats.mjlog.reader import read_mjlog, scan_mjlog
from mj_etl.importing import find_logs
from tests.fuzz.mutation import EFFORT
from tests.games import played_games

PIECES = [
    *(b"", b"0", b"00", b"-1", b"-", b"135", b"136", b"54", b"55", b"70000", b"9999999", b"1.5"),
    *(b",", b" ", b'"', b"<", b">", b"/", b"&", b"&amp;", b"\n", b"\xff", b"\0", b"<!--", b"]]>"),
    *(b' who="1"', b' paoWho="2"', b' yakuman="40,47"', b' yakuman=""', b' doraHaiUra="7,99"'),
    *(b' doraHaiUra=""', b' type="nm"', b' type="kan4"', b' type=""', b' hai2=""', b' owari="1"'),
    *(b'<BYE who="2"/>', b'<UN n3="%41" />', b'<UN n0="" n1=""/>', b'<REACH who="3" step="1"/>'),
    *(b'<DORA hai="16"/>', b"<T/>", b"<D05/>", b'<GO type="1"/>', b"</mjloggm>", b"<E5></E5>"),
]


def is_scanned(data):
    """Whether the short cut took the log. If it did, the reader must find just the same."""
    if scanned := scan_mjlog(data):
        game = read_mjlog(data, partial=False).game
        for field in fields(game):
            ours, theirs = getattr(scanned.game, field.name), getattr(game, field.name)
            assert np.array_equal(ours, theirs), (field.name, data)
    return scanned is not None


@pytest.mark.parametrize("red_fives", [True, False])
def test_written_games_take_the_short_cut(red_fives):
    games = played_games(20, rules=Rules(red_fives=red_fives))
    assert all(is_scanned(write_game(game, "mjlog")) for game in games)


@pytest.mark.parametrize(("name", "share"), [("phoenix-2009", 0.9), ("luckyj", 0.95), ("odd", 0.5)])
def test_most_real_games_take_the_short_cut(real_data, name, share):
    logs = [log for log in find_logs([real_data / f"{name}.tar.xz"]) if isinstance(log, Log)]
    assert np.mean([is_scanned(log.data) for log in logs]) > share


def changed(data, dice):
    """One word replaced, or one piece, tag or attribute put in; mostly where no move is."""
    pattern = dice.choice([rb"[0-9]+(?=[,\"])", rb' \w+="[^"]*"', rb"<[A-Z]+ [^>]*>", rb"\w+|\W"])
    spot, other = dice.choices(list(re.finditer(pattern, data)), k=2)
    piece = dice.choice([other[0], dice.choice(PIECES)])
    return data[: spot.start()] + piece + data[dice.choice([spot.start(), spot.end()]) :]


def test_a_changed_log_is_read_alike_or_left_to_the_reader():
    dice, count = random.Random(0), 1500 * EFFORT
    games = played_games(20, rules=Rules(hanchan=False))
    logs = [write_game(game, "mjlog") for game in games]
    taken = [is_scanned(changed(dice.choice(logs), dice)) for _ in range(count)]
    assert 0.1 < np.mean(taken) < 0.9

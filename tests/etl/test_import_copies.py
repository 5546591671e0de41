"""Several files under one game id."""

import json

import pytest

from mj_datasets.store.logs import LogStore
from mj_etl.commands import build_shards
from mj_etl.formats import write_game
from mj_etl.importing import import_paths
from tests.games import played_games

ID = "2018010100gm-00a9-0000-0123abcd"


@pytest.fixture(scope="module")
def copies():
    game, other = played_games(2)
    mjlog = write_game(game, "mjlog")
    last_round = mjlog.rindex(b"<INIT")
    return {
        "mjlog": mjlog,
        "resaved": b"\xef\xbb\xbf" + mjlog.replace(b"><", b">\r\n<"),
        "edited": mjlog.replace(b'owari="', b'owari="1'),
        "cut in a tag": mjlog[: last_round + 9],
        "cut and closed": mjlog[:last_round] + b"</mjloggm>",
        "mjai": write_game(game, "mjai"),
        "other game": write_game(other, "mjlog"),
        "other game as mjai": write_game(other, "mjai"),
    }


def import_in_turn(folder, *logs):
    with LogStore(folder / "logs.sqlite", write=True) as store:
        for log in logs:
            (folder / ID).write_bytes(log)
            report = import_paths([folder / ID], store)
        return report, [log.game_id for log in store.read()]


@pytest.mark.parametrize(
    ("first", "second", "stored_ids"),
    [
        ("mjlog", "resaved", [ID]),
        ("mjlog", "mjai", [ID]),
        ("mjlog", "cut in a tag", [ID]),
        ("mjlog", "cut and closed", [ID]),
        ("mjai", "mjlog", [ID, ID]),
        ("edited", "mjlog", [ID, ID]),
        ("cut in a tag", "mjlog", [ID, ID]),
        ("cut and closed", "mjai", [ID, ID]),
        ("mjlog", "other game", [ID, None]),
        ("cut and closed", "other game", [ID, None]),
        ("mjlog", "other game as mjai", [ID, None]),
    ],
)
def test_only_a_mere_repeat_is_dropped(tmp_path, copies, first, second, stored_ids):
    report, ids = import_in_turn(tmp_path, copies[first], copies[second])
    assert ids == stored_ids
    assert (report.duplicates, report.conflicts) == (2 - len(ids), ids.count(None))


def test_each_game_is_in_the_shards_once(tmp_path, copies, capsys):
    order = ["cut and closed", "mjai", "other game", "mjlog", "other game as mjai"]
    import_in_turn(tmp_path, *(copies[name] for name in order))
    assert build_shards.main(["--data", str(tmp_path), "--workers", "1", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["games"] == 2

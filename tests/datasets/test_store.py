import random
import sqlite3
import threading
from contextlib import closing, suppress
from datetime import datetime

import pytest
import zstandard

from mj_common.errors import MjError
from mj_common.tenhou_id import JAPAN, find_id
from mj_datasets.store.logs import MAX_LOG_BYTES, Log, LogStore, Outcome, StoredLog
from mj_datasets.store.salvage import Wreck


@pytest.fixture
def store(tmp_path):
    with LogStore(tmp_path / "a folder?#%20" / "logs.sqlite", write=True) as opened:
        yield opened


def log(data, game_id=None):
    return Log(game_id, "name with a raw \udcff byte", "mjlog", data)


def test_creating_a_store_waits_for_another_writer(tmp_path):
    path = tmp_path / "logs.sqlite"
    with closing(sqlite3.connect(path, isolation_level=None, check_same_thread=False)) as other:
        other.execute("BEGIN IMMEDIATE")
        threading.Timer(0.2, other.rollback).start()
        with LogStore(path, write=True) as store:
            assert store.query("PRAGMA journal_mode") == [("wal",)]


def test_ranges_of_sequence_numbers(store):
    for number in [*range(600), 5, 6]:
        store.add(log(b"%d" % number))
    assert store.count() == 600
    assert [each.data for each in store.read(10, 590)] == [b"%d" % n for n in range(10, 590)]


def test_repeated_bytes_are_dropped_but_lend_their_id(store):
    assert store.add(log(b"a")) is Outcome.ADDED
    assert store.add(log(b"a", "first")) is Outcome.DUPLICATE
    assert store.add(log(b"a", "second")) is Outcome.DUPLICATE
    assert [each.game_id for each in store.read()] == ["first"]


def test_a_reader_sees_whole_transactions_while_a_writer_works(store):
    store.add(log(b"a"))
    with pytest.raises(KeyboardInterrupt), store.transaction():
        store.add(log(b"b"))
        with LogStore(store.path) as reader:
            assert (reader.count(), reader.identity) == (1, store.identity)
        raise KeyboardInterrupt
    store.add(log(b"c"))
    assert [(each.sequence, each.data) for each in store.read()] == [(1, b"a"), (2, b"c")]


def test_a_full_disk_is_explained_and_loses_nothing(store):
    store.add(log(b"a"))
    store.query("PRAGMA max_page_count = 1")
    with pytest.raises(MjError, match="Free some space"):
        store.add(log(b"".join(b"%d" % n**3 for n in range(9999))))
    assert [each.data for each in store.read()] == [b"a"]


@pytest.mark.parametrize(
    "packed", [b"junk", zstandard.compress(bytes(MAX_LOG_BYTES + 1))], ids=["junk", "huge"]
)
def test_a_damaged_or_huge_log_is_refused(packed):
    with pytest.raises(MjError):
        _ = StoredLog(1, None, "", "mjlog", packed).data


@pytest.mark.parametrize(
    ("change", "message"),
    [("user_version = 3", "Upgrade"), ("application_id = 0", "another program")],
)
def test_a_database_that_is_not_ours_to_write(store, change, message):
    with closing(sqlite3.connect(store.path)) as database:
        database.execute(f"PRAGMA {change}")
    with pytest.raises(MjError, match=message):
        LogStore(store.path, write=True)


def test_no_store_or_no_database(tmp_path):
    with pytest.raises(MjError, match="mj-import"):
        LogStore(tmp_path / "logs.sqlite")
    (tmp_path / "logs.sqlite").write_text("something else entirely")
    with pytest.raises(MjError, match="not a database"):
        LogStore(tmp_path / "logs.sqlite")


def test_what_an_id_says():
    game = find_id("C:/logs/2019020120GM-00B9-10011-0123ABCD&tw=3.mjlog")
    assert game.text == "2019020120gm-00b9-10011-0123abcd"
    assert game.start == datetime(2019, 2, 1, 20, tzinfo=JAPAN)
    assert (game.players, game.hanchan, game.room, game.lobby) == (3, True, "phoenix", 10011)
    assert find_id("20070101gm-0001-0000-0123abcd").start.hour == 0
    assert find_id("2019130120gm-00b9-0000-0123abcd") is None
    assert find_id("2019020120gm-00b9-0000-0123abcde") is None


def test_hidden_hashes():
    assert find_id("2017022002gm-000b-2873-xc0294a92421e").text.endswith("-fb28df66")
    assert find_id("2010041111gm-0009-0000-x000000000000").text.endswith("-56789b97")


def test_reading_the_pages_saves_logs_that_sqlite_cannot_reach(tmp_path):
    path, logs = tmp_path / "logs.sqlite", [random.Random(n).randbytes(3000) for n in range(50)]
    with LogStore(path, write=True) as store:
        for data in logs:
            store.add(log(data))
        root = store.value("SELECT rootpage FROM sqlite_master WHERE name = 'logs'")
    with path.open("rb+") as file:
        file.seek(4096 * (root - 1))
        file.write(bytes(4096))
    reached = []
    with closing(sqlite3.connect(path)) as database:
        database.execute("PRAGMA writable_schema = ON")  # which makes it most tolerant
        for number in range(1, 51):
            with suppress(sqlite3.DatabaseError):
                reached += database.execute("SELECT packed FROM logs WHERE sequence = ?", [number])
    with Wreck(path) as wreck:
        assert [each.data for each in wreck.logs()] == logs and not reached

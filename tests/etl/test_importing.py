import bz2
import gzip
import io
import json
import lzma
import os
import sqlite3
import tarfile
import zipfile
from contextlib import closing

import pytest
import zstandard
from hypothesis import given, settings
from hypothesis import strategies as st

from mj_datasets.store.logs import MAX_LOG_BYTES, Log, LogStore
from mj_etl.commands.import_logs import main
from mj_etl.importing import Reason, Rejection, archives, find_logs, streams

IDS = [f"201801010{n}gm-00a9-0000-0000000{n}" for n in range(3)]
LOGS = {
    game_id: f'<mjloggm ver="2.3"><GO type="169"/><!-- {game_id} --></mjloggm>'.encode()
    for game_id in IDS
}
FILES = {f"2018/{game_id}.xml": data for game_id, data in LOGS.items()}
ONE = LOGS[IDS[0]]
COMPRESSIONS = {
    "gzip": lambda data: gzip.compress(data, mtime=0),
    "bz2": bz2.compress,
    "xz": lzma.compress,
    "zstd": zstandard.compress,
}


def zipped(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, data in files.items():
            archive.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED)
    return buffer.getvalue()


def tarred(files):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for name, data in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))
    return buffer.getvalue()


def database(columns, rows):
    with closing(sqlite3.connect(":memory:")) as made:
        made.execute(f"CREATE TABLE logs ({columns})")
        made.executemany(f"INSERT INTO logs VALUES ({','.join('?' * len(rows[0]))})", rows)
        made.commit()
        return made.serialize()


def houou_logs(logs):
    return database(
        "id TEXT PRIMARY KEY, date TEXT, num_players INTEGER, is_tonpu INTEGER, "
        "is_processed INTEGER, was_error INTEGER, log BLOB",
        [
            ("listed", "", 4, 0, 0, 0, None),
            ("failed", "", 4, 0, 1, 1, None),
            *((key, "", 4, 0, 1, 0, COMPRESSIONS["gzip"](data)) for key, data in logs.items()),
        ],
    )


def phoenix_logs(logs):
    packs = [gzip.compress, bz2.compress, gzip.compress]
    return database(
        "log_id text primary key, is_tonpusen int, is_hirosima int, is_processed int, "
        "was_error int, log_content text, log_hash text",
        [
            ("listed", 0, 0, 0, 0, "", ""),
            ("failed", 0, 0, 1, 1, "", ""),
            *((key, 0, 0, 1, 0, packs.pop()(data), "") for key, data in logs.items()),
        ],
    )


def tenhou_to_mjai(logs):
    return database(
        "id TEXT, date TEXT, num_players INT, is_hanchan INT, is_downloaded INT, xml_data BLOB",
        [
            ("listed", "", 4, 1, 0, None),
            ("failed", "", 4, 1, -1, None),
            *((key, "", 4, 1, 1, gzip.compress(data)) for key, data in logs.items()),
        ],
    )


def found_in(folder, content):
    (folder / "input").write_bytes(content)
    found = list(find_logs([folder / "input"]))
    logs = {each.game_id: each.data for each in found if isinstance(each, Log)}
    return logs, [each for each in found if isinstance(each, Rejection)]


@pytest.fixture
def run(tmp_path, capsys):
    def mj_import(*paths):
        code = main([*map(str, paths), "--data", str(tmp_path / "data"), "--json"])
        out, err = capsys.readouterr()
        return {**json.loads(out), "code": code, "stderr": err}

    return mj_import


@pytest.mark.parametrize("compression", COMPRESSIONS)
@pytest.mark.parametrize("outer", [zipped, tarred])
@pytest.mark.parametrize("inner", [zipped, tarred])
def test_any_packing_under_any_name(tmp_path, outer, inner, compression):
    compress = COMPRESSIONS[compression]
    content = inner({name: compress(data) for name, data in FILES.items()})
    assert found_in(tmp_path, compress(outer({"BZh.txt": content}))) == (LOGS, [])


@pytest.mark.parametrize("compression", COMPRESSIONS)
def test_tars_joined_end_to_end(tmp_path, compression):
    parts = [COMPRESSIONS[compression](tarred({name: data})) for name, data in FILES.items()]
    assert found_in(tmp_path, b"".join(parts)) == (LOGS, [])


@pytest.mark.parametrize("wrap", [bytes, lambda content: zipped({"2018.db": content})])
@pytest.mark.parametrize("schema", [houou_logs, phoenix_logs, tenhou_to_mjai])
def test_other_crawlers_databases(tmp_path, schema, wrap):
    logs, (rejection,) = found_in(tmp_path, wrap(schema(LOGS)))
    assert logs == LOGS
    assert (rejection.reason, rejection.count) == (Reason.NOT_DOWNLOADED, 2)


def test_a_bad_row_stops_no_other(tmp_path):
    rows = [("cut", 0, gzip.compress(ONE)[:-9]), ("flagged", 1, ONE), (IDS[0], 0, ONE.decode())]
    logs, rejections = found_in(tmp_path, database("id, was_error, log", rows))
    assert logs == {IDS[0]: ONE}
    assert [each.source.rpartition("/")[2] for each in rejections] == ["cut", "flagged"]


def test_a_database_is_left_as_it_was_and_read_while_in_use(tmp_path):
    path = tmp_path / "peer.db"
    path.write_bytes(houou_logs({}))
    with closing(sqlite3.connect(path, isolation_level=None)) as peer:
        peer.execute("PRAGMA journal_mode = WAL")
        peer.execute("UPDATE logs SET is_processed = 1, log = ? WHERE id = 'listed'", [ONE])
        assert next(find_logs([path])).data == ONE
    before = path.read_bytes()
    assert next(find_logs([path])).data == ONE
    assert (list(tmp_path.iterdir()), path.read_bytes()) == ([path], before)
    assert found_in(tmp_path, gzip.compress(before))[0] == {None: ONE}


def nested(layers):
    return ONE if layers == 0 else gzip.compress(nested(layers - 1))


def encrypted(content):
    flags = content.index(b"PK\x01\x02") + 8
    return content[:flags] + b"\x01" + content[flags + 1 :]


REJECTED = {
    "nothing": (b"\r\n", Reason.EMPTY, "nothing"),
    "web page": (b"<html>404</html>", Reason.NOT_A_LOG, "expected mjlog"),
    "other JSON": (gzip.compress(b'{"a": 1}'), Reason.NOT_A_LOG, "expected mjlog"),
    "ids": (IDS[0].encode(), Reason.NOT_A_LOG, "mj-crawl --ids"),
    "other database": (database("a", [(1,)]), Reason.NOT_A_LOG, "SQLite"),
    "cut database": (houou_logs(LOGS)[:5000], Reason.DAMAGED, "malformed"),
    "cut zip": (zipped(FILES)[:-40], Reason.DAMAGED, "cut short"),
    "encrypted": (encrypted(zipped({"a": ONE})), Reason.UNSUPPORTED, "encrypted"),
    "7z": (b"7z\xbc\xaf\x27\x1c....", Reason.UNSUPPORTED, "7-Zip"),
    "deep": (nested(9), Reason.TOO_DEEP, "8 layers"),
    "huge": (zstandard.compress(ONE + bytes(MAX_LOG_BYTES)), Reason.TOO_LARGE, "16 MiB"),
} | {f"cut {k}": (pack(ONE)[:-5], Reason.DAMAGED, "cut short") for k, pack in COMPRESSIONS.items()}


@pytest.mark.parametrize("case", REJECTED)
def test_a_rejection_has_its_true_reason_and_stops_nothing(tmp_path, case):
    content, reason, words = REJECTED[case]
    logs, (rejection,) = found_in(tmp_path, tarred({"bad": content} | FILES))
    assert logs == LOGS
    assert rejection.source.startswith(str(tmp_path / "input" / "bad"))
    assert rejection.reason is reason
    assert words in rejection.detail


@pytest.mark.parametrize("length", [2048, 2100, 2560, 2570])
def test_a_tar_cut_anywhere_gives_what_it_has_and_says_so(tmp_path, length):
    logs, (rejection,) = found_in(tmp_path, tarred(FILES)[:length])
    assert list(logs) == IDS[:2]
    assert (rejection.source, rejection.reason) == (str(tmp_path / "input"), Reason.DAMAGED)


def test_a_bomb_is_given_up_as_a_whole(tmp_path, monkeypatch):
    monkeypatch.setattr(streams, "EXPANSION_ALLOWANCE", 2**20)
    bomb = zipped({"a": zipped({str(n): bytes(2**20) for n in range(20)})})
    last = found_in(tmp_path, bomb)[1][-1]
    assert (last.source, last.reason) == (str(tmp_path / "input"), Reason.TOO_LARGE)


def test_a_zip_too_large_for_memory_is_read_only_from_disk(tmp_path, monkeypatch):
    monkeypatch.setattr(archives, "MAX_BYTES_IN_MEMORY", 100)
    assert found_in(tmp_path, zipped(FILES)) == (LOGS, [])
    assert "unpack the outer" in found_in(tmp_path, tarred({"a": zipped(FILES)}))[1][0].detail


SAMPLES = [
    zipped(FILES),
    tarred({"長" * 60: ONE} | FILES)[:6000],
    houou_logs(LOGS),
    *(pack(tarred(FILES)) for pack in COMPRESSIONS.values()),
]


@settings(max_examples=300, deadline=None, derandomize=True, database=None)
@given(st.sampled_from(range(len(SAMPLES))), st.randoms(use_true_random=False))
def test_damage_is_never_a_crash(tmp_path_factory, sample, random):
    content = bytearray(SAMPLES[sample])
    places = [place for place, byte in enumerate(content) if byte]
    for _ in range(random.randint(1, 3)):
        content[random.choice(places)] = random.randrange(256)
    assert any(found_in(tmp_path_factory.getbasetemp(), content))


def test_a_folder_with_all_sorts_in_it(tmp_path, run):
    (tmp_path / "2018").mkdir()
    for name, data in FILES.items():
        (tmp_path / name).write_bytes(data)
    (tmp_path / "again.zip").write_bytes(zipped({"a": ONE, "__MACOSX/._a": b"\0\5\x16\7..."}))
    (tmp_path / "game.mjson").write_bytes(gzip.compress(b'{"names": [], "type": "start_game"}\n'))
    (tmp_path / "[red]\x1b[2J.txt").write_text("notes")
    (tmp_path / "2018" / "loop").symlink_to(tmp_path)
    os.mkfifo(tmp_path / "pipe")

    result = run(tmp_path)
    assert [result[key] for key in ("code", "added", "duplicates", "rejected")] == [0, 4, 1, 2]
    assert "[red]\\x1b[2J.txt: not a log" in result["stderr"]
    assert [run(tmp_path)[key] for key in ("added", "duplicates", "rejected")] == [0, 5, 2]
    with LogStore(tmp_path / "data" / "logs.sqlite") as store:
        kinds = [(log.game_id, log.format) for log in store.read()]
    assert kinds == [*((game_id, "mjlog") for game_id in IDS), (None, "mjai")]


def test_another_data_folder_can_be_imported(tmp_path, run):
    with LogStore(tmp_path / "other" / "logs.sqlite", write=True) as other:
        other.add(Log(IDS[0], "", "mjlog", ONE))
    assert run(tmp_path / "other")["added"] == 1
    with LogStore(tmp_path / "data" / "logs.sqlite") as store:
        assert [log.data for log in store.copies(IDS[0])] == [ONE]


def test_nothing_to_import(tmp_path, run):
    assert run()["code"] == 2
    assert "no file or folder" in run(tmp_path / "missing")["error"]
    (tmp_path / "notes").write_text("notes")
    result = run(tmp_path / "notes")
    assert (result["code"], result["rejected"]) == (1, 1)


@pytest.mark.parametrize(("name", "count"), [("odd", 297), ("mjai", 3), ("tenhou6", 40)])
def test_every_real_file_is_recognised(real_data, run, name, count):
    result = run(real_data / f"{name}.tar.xz")
    assert (result["added"] + result["duplicates"], result["rejected"]) == (count, 0)

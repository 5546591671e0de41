"""Input that is far too large, or shaped to be slow, is refused soon and in little memory."""

import bz2
import gzip
import io
import json
import lzma
import struct
import subprocess
import sys
import time
import zipfile
import zlib
from contextlib import contextmanager

import pytest
import zstandard

from mj_agent.asking.notation import read_round
from mj_agent.asking.sheet import read_rows
from mj_common.errors import MjError
from mj_crawler import index, queue
from mj_crawler.options import CrawlOptions
from mj_crawler.responses import TryAgain
from mj_datasets.store.logs import LogStore
from mj_etl.formats import Unreadable, read_game, replay_log, write_game
from mj_etl.importing import find_logs
from tests.etl.test_importing import FILES, IDS, LOGS, ONE, zipped
from tests.fuzz.test_logs import games, tenhou6_tree

MIB = 2**20
SLOW_TO_NORMALISE = "\u0301\u0316" * 60_000
TURN = (
    b'{"type":"tsumo","actor":0,"pai":"1m"}\n'
    b'{"type":"dahai","actor":0,"pai":"1m","tsumogiri":false}\n'
)
IMPORT_UNDER_A_CAP = """
import resource, sys, psutil, mj_etl.importing
from mj_etl.commands.import_logs import main
cap = psutil.Process().memory_info().vms + 112 * 2**20
resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
resource.setrlimit(resource.RLIMIT_CPU, (10, 10))
sys.exit(main(sys.argv[1:]))
"""


@contextmanager
def quickly():
    """In the processor's time, which a busy machine does not stretch."""
    start = time.process_time()
    yield
    assert time.process_time() - start < 2


def zip_around(packed, method, size, name="bomb"):
    """zipfile's own settings would take seconds to pack this much."""
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.writestr(name, packed)
    content = bytearray(buffer.getvalue())
    for place in 8, content.rindex(b"PK\1\2") + 10:  # in the member's header and the directory
        struct.pack_into("<H", content, place, method)
        struct.pack_into("<I", content, place + 14, size)
    return bytes(content)


def xz_with_a_dictionary_of_4_gib():
    content = bytearray(lzma.compress(ONE, preset=0))
    content[16] = 40
    struct.pack_into("<I", content, 20, zlib.crc32(content[12:20]))
    return bytes(content)


@pytest.mark.skipif(sys.platform != "linux", reason="other systems do not enforce the cap")
def test_bombs_under_a_memory_cap_stop_no_other_file(tmp_path):
    zeros = bytes(64 * MIB)
    bzip2, alone = bz2.compress(zeros), lzma.compress(zeros, lzma.FORMAT_ALONE, preset=0)
    endless = gzip.compress(bytes(4 * MIB)) * 1000
    bombs = {
        "bz2": bzip2 * 100,
        "gzip": endless,
        "zstd": zstandard.compress(zeros) * 100,
        "zip of bz2": zip_around(bzip2, zipfile.ZIP_BZIP2, len(zeros)),
        "zip of lzma": zip_around(
            b"\x09\4\5\0" + alone[:5] + alone[13:], zipfile.ZIP_LZMA, len(zeros)
        ),
    }
    greedy = {
        "held zip": gzip.compress(zipped(FILES)) + endless,
        "xz": xz_with_a_dictionary_of_4_gib(),
    }
    for name, content in (bombs | greedy | {"~ last": ONE}).items():
        (tmp_path / name).write_bytes(content)
    flags = [tmp_path, "--data", tmp_path / "data", "--json"]
    done = subprocess.run([sys.executable, "-c", IMPORT_UNDER_A_CAP, *flags], capture_output=True)
    assert done.returncode == 0, done.stderr
    result = json.loads(done.stdout)
    assert (result["added"], result["reasons"]) == (1, {"too large": len(bombs | greedy)})
    by_limit = [each["source"] for each in result["rejections"] if "16 MiB" in each["detail"]]
    assert len(by_limit) == len(bombs), result["rejections"]


@pytest.mark.parametrize("method", [zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA])
def test_a_zip_of_another_method_is_read_and_its_damage_noticed(tmp_path, method):
    logs = LOGS | {IDS[0]: ONE + b" " * 100_000}
    with zipfile.ZipFile(path := tmp_path / "logs.zip", "w", method) as archive:
        for name, data in logs.items():
            archive.writestr(name, data)
    assert {log.game_id: log.data for log in find_logs([path])} == logs
    content = bytearray(path.read_bytes())
    content[100] ^= 1
    path.write_bytes(content)
    first, *others = find_logs([path])
    assert first.reason == "damaged" and [log.game_id for log in others] == IDS[1:]


@pytest.mark.parametrize("piece", [b"[]", b'{"type":"ryukyoku"}\n', TURN], ids=range(3))
@pytest.mark.parametrize("format", ["mjai", "tenhou6"])
def test_json_without_end(format, piece):
    data = piece * (15 * MIB // len(piece))
    with quickly(), pytest.raises(Unreadable, match="250,000 JSON values"):
        read_game(data, format)


def opening():
    return b"".join(write_game(games()[0], "mjai").splitlines(keepends=True)[:2])


def test_too_many_events():
    data = opening() + TURN * 30_000 + b'{"type":"end_game"}'
    with quickly(), pytest.raises(Unreadable, match="50,000 events"):
        read_game(data, "mjai")


@pytest.mark.parametrize(
    ("attributes", "limit"),
    [
        (b"".join(b' a%d=""' % n for n in range(150_000)), "10,000 attributes"),
        (b' n0="%s"' % (b"%41" * MIB), "2 MiB"),
    ],
    ids=["many", "long"],
)
def test_attributes_without_end(attributes, limit):
    data = write_game(games()[0], "mjlog").replace(b"<INIT ", b"<BYE%s/><INIT " % attributes, 1)
    with quickly(), pytest.raises(Unreadable, match=limit):
        replay_log(data, "mjlog")


def test_a_value_of_any_depth_is_unreadable():
    """Just short of the depth that JSON refuses, it is printing the value that gives out."""
    start = opening()
    for depth in range(sys.getrecursionlimit() - 200, sys.getrecursionlimit()):
        result = b'{"type": "ryukyoku", "deltas": [%s, 0, 0, 0]}' % (b"[" * depth + b"]" * depth)
        with pytest.raises(Unreadable, match="line 3"):
            read_game(start + result, "mjai")


def test_long_text_in_a_log():
    log = tenhou6_tree(games()[0]) | {"dan": [SLOW_TO_NORMALISE] * 4}
    next(result for *_, result in log["log"] if len(result) > 2)[2].append(SLOW_TO_NORMALISE)
    with quickly():
        assert read_game(json.dumps(log).encode(), "tenhou6").players[0].dan is None


def test_long_text_in_a_question(tmp_path):
    with quickly():
        with pytest.raises(ValueError, match="characters are too many"):
            read_round(f"e{' ' * 100_000}x")
        (tmp_path / "set").write_bytes(f"{SLOW_TO_NORMALISE}\nhand,dora,answer\nx\n".encode())
        assert read_rows(tmp_path / "set") == [(3, {"hand": "x"}, False)]


def test_a_sheet_of_too_many_rows(tmp_path):
    (tmp_path / "set").write_bytes(b"hand,dora,answer\n" + b"x\n" * MIB)
    with quickly(), pytest.raises(MjError, match="over 100,000 rows"):
        read_rows(tmp_path / "set")


@pytest.mark.parametrize("piece", [b"<a></a>", b"<a ", b"<a x>", b" ", b")", b"file:'"])
def test_an_index_of_nonsense(piece):
    page = b"list([])" + piece * (MIB // 4 // len(piece)) + b"x"
    with quickly():
        with pytest.raises(TryAgain):
            index.parse_scc(page)
        with pytest.raises(TryAgain):
            index.parse_list(page.decode())


def test_ids_are_queued_a_batch_at_a_time(tmp_path, monkeypatch):
    def listings():
        for listing in index.read_ids(tmp_path / "ids"):
            counts.append(games.count())
            yield listing

    monkeypatch.setattr(queue, "_GAMES_PER_TRANSACTION", 2)
    (tmp_path / "ids").write_text("\n".join(IDS))
    with LogStore(tmp_path / "logs.sqlite", write=True) as store:
        games, counts = queue.Queue(store, CrawlOptions(year=2018)), []
        games.add(listings())
        assert (counts, games.pending()) == ([0, 0, 2], IDS)


@pytest.mark.parametrize("method", [zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA])
def test_an_archive_of_indexes_that_cannot_be_read_in_bounds(tmp_path, method):
    (tmp_path / "ids").write_bytes(zip_around(b"\xff" * 99, method, MIB, "scc20180101.html.gz"))
    with pytest.raises(MjError, match="not packed with deflate"):
        list(index.read_ids(tmp_path / "ids"))

"""Each kind of stored file is damaged in each way, and the remedy that is given is followed."""

import contextlib
import io
import json
import re
import shlex
import shutil
import sqlite3
from copy import deepcopy
from importlib.metadata import entry_points
from itertools import cycle, product
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
import tyro

from mj_agent import load_model
from mj_agent.model.checkpoint import weights_digest
from mj_common.errors import MjError
from mj_datasets import Dataset
from mj_datasets.shards.manifest import TABLES
from mj_datasets.store.logs import Log, LogStore
from mj_engine import Rules
from mj_etl.formats import write_game
from mj_trainer.run.folder import RunFolder
from tests.built import contents, named, write_logs
from tests.games import played_games
from tests.release.freeze import short_trials

COMMANDS = {each.name: each for each in entry_points(group="console_scripts")}
TINY = "--device cpu --batch-size 32 --checkpoint-seconds 0"
TRAIN = f"mj-train all --name s --steps 2 --network quick@width=4@inner_width=4@context=4 {TINY}"
SELF_PLAY = (
    f"mj-rl ppo --name r --init start.safetensors --steps 2 --iterations 2 --rollout 32 --tables 1 "
    f"--trial-games 8 --actors 0 {TINY}"
)
BUILD = "mj-build-shards --workers 1 --games-per-shard 2"
REVIEW = "mj-review excerpts --seat 0 --model start.safetensors --out reviews --seconds 0"
EVALUATE = (  # with a column of each table
    "mj-eval data/runs/s --split all --where 'turn < 3 and not hanchan and honba >= 0 "
    "and not discard.dealt_in and win.han is null'"
)
READ_SHARDS = ["mj-inspect summary", "mj-inspect verify", EVALUATE]
INDEX = [f"data/shards/index/{table}/*.parquet" for table in TABLES]

READERS = {
    "data/logs.sqlite": [f"{BUILD} --shards anew", "mj-convert --to mjai --out converted"],
    "data/builds/*.sqlite": [BUILD],
    "data/builds/*.sha256": [BUILD],
    "data/shards/manifest.json": READ_SHARDS,
    "data/shards/train/*.tar": READ_SHARDS,
    **dict.fromkeys(INDEX, READ_SHARDS),
    "data/runs/s/model.safetensors": [EVALUATE, TRAIN],
    **{
        f"data/runs/s/{name}": [TRAIN]
        for name in ("state.*", "previous-*", "config.json", "manifest.json", "metrics.jsonl")
    },
    "data/runs/r/pool/step-*0.safetensors": [SELF_PLAY],
    "data/runs/r/pool/step-*1.safetensors": [SELF_PLAY],
    "data/runs/r/best.safetensors": [SELF_PLAY],
    "reviews/review-*.html": [REVIEW],
}


_options, _parse = {}, tyro.cli


def parsed_once(declared, *, prog, args, **rest):
    """The same few lines are run hundreds of times, and parsing them takes longer than most."""
    if (prog, *args) not in _options:
        _options[prog, *args] = _parse(declared, prog=prog, args=args, **rest)
    return deepcopy(_options[prog, *args])


def call(line):
    """A command's exit code and JSON, and what it said. A traceback fails the test."""
    name, *flags = shlex.split(line)
    with (
        contextlib.redirect_stdout(io.StringIO()) as output,
        contextlib.redirect_stderr(io.StringIO()) as said,
        short_trials(),
        mock.patch.object(tyro, "cli", parsed_once),
    ):
        code = COMMANDS[name].load()([*flags, "--json"])
    return code, json.loads(output.getvalue()), said.getvalue()


def essence(result):
    if "index" in result:  # of reviews, whose pages must all be whole again
        return [page.read_bytes() for page in sorted(Path("reviews").glob("review-*"))]
    return {key: result.get(key) for key in ("games", "decisions", "discard", "steps", "failed")}


@pytest.fixture(scope="module")
def sound(tmp_path_factory):
    """A folder with every kind of file, a copy of it, and the right result of each command."""
    folder = tmp_path_factory.mktemp("damage") / "work"
    games = played_games(3, rules=Rules(hanchan=False))
    write_logs(folder / "logs", [named(game, number) for number, game in enumerate(games)])
    (folder / "excerpts").mkdir()
    for log in sorted((folder / "logs").iterdir())[:2]:  # a round is enough for a page
        first_round = b"<INIT".join(log.read_bytes().split(b"<INIT")[:2])
        (folder / "excerpts" / log.name).write_bytes(first_round + b"</mjloggm>")
    with contextlib.chdir(folder):
        for line in f"{BUILD} logs", TRAIN:
            code, _, said = call(line)
            assert code == 0, said
        shutil.copy("data/runs/s/model.safetensors", "start.safetensors")
        for line in SELF_PLAY, REVIEW:
            code, _, said = call(line)
            assert code == 0, said
        shutil.copytree(folder, copy := folder.with_name("copy"))
        lines = dict.fromkeys(line for each in READERS.values() for line in each)
        return folder, copy, {line: essence(call(line)[1]) for line in lines}


@pytest.fixture
def work(sound, monkeypatch):
    folder, copy, _ = sound
    shutil.rmtree(folder)
    monkeypatch.chdir(shutil.copytree(copy, folder))


def change_a_byte(path, at=0.9):
    data = bytearray(path.read_bytes())
    filled = np.flatnonzero(list(data))  # not padding
    data[filled[int(len(filled) * at)]] ^= 4
    path.write_bytes(data)


DAMAGE = {
    "cut short": lambda path: path.write_bytes(path.read_bytes()[: path.stat().st_size * 3 // 4]),
    "a byte changed": change_a_byte,
    "deleted": Path.unlink,
    "emptied": lambda path: path.write_bytes(b""),
}
# One function checks every table, so they share the ways out.
CASES = [
    *product((each for each in READERS if each not in INDEX), DAMAGE),
    *zip(INDEX, cycle(DAMAGE)),
]


def remedies(message):
    """The commands that a message asks for."""
    if command := re.search(r"(?:run:|Repair it with) (mj-.*)", message):
        again = ["mj-import logs"] if "--salvage" in command[1] else []  # as salvage goes on to say
        return [command[1] + " --workers 1" * ("build" in command[1]), *again]
    known = {
        "Import it again": ["mj-import logs"],
        "with mj-import or mj-crawl": ["mj-import logs"],
        "mj-inspect verify and then mj-build-shards": ["mj-inspect verify", BUILD],
        "Run mj-inspect verify": ["mj-inspect verify", BUILD],
        "mj-build-shards --rebuild": [f"{BUILD} --rebuild"],
        "Make one with mj-build-shards": [BUILD, f"{BUILD} --rebuild"],  # as the first then says
        "the command that trained it": [TRAIN],
    }
    return next(lines for words, lines in known.items() if words in message)


@pytest.mark.parametrize(("pattern", "way"), CASES)
def test_damage_gives_the_right_result_or_a_remedy_that_works(sound, work, pattern, way):
    _, copy, expected = sound
    for line in READERS[pattern]:
        path = min(Path().glob(pattern))
        DAMAGE[way](path)
        code, result, said = call(line)
        if code or result.get("failed"):
            assert path.name in said or "stored log" in said
            for remedy in remedies(said):
                call(remedy)
            code, result, said = call(line)
        elif line in READ_SHARDS:  # it did not need that part of the file, but the next one may
            shutil.copy(copy / path, path)
        assert (code, essence(result)) == (0, expected[line]), said
    assert contents(Path("data/shards")) == contents(copy / "data/shards")
    for model in "s/model", "r/model", "r/best":
        path = Path(f"data/runs/{model}.safetensors")
        if path.read_bytes() != (copy / path).read_bytes():
            assert weights_digest(path) == weights_digest(copy / path)


def test_a_run_goes_back_to_the_checkpoint_before_and_ends_as_it_would_have(work):
    longer = TRAIN.replace("--name s --steps 2", "--name t --steps 4")
    call(longer)
    unbroken = weights_digest("data/runs/t")
    shutil.rmtree("data/runs/t")
    with pytest.MonkeyPatch.context() as patch:  # as if it had been killed after its third step
        save = RunFolder.save
        patch.setattr(RunFolder, "save", lambda *given: given[1].progress.steps > 3 or save(*given))
        call(longer)
    change_a_byte(Path("data/runs/t/state.safetensors"))
    code, _, said = call(longer)
    assert code == 0 and "Going back to the checkpoint before, of step 2" in said
    assert weights_digest("data/runs/t") == unbroken

    for name in "state", "previous-state":
        change_a_byte(Path(f"data/runs/t/{name}.safetensors"))
    assert "--init data/runs/t to go on" in call(longer)[1]["error"]
    assert call(f"mj-train all --name u --init data/runs/t --steps 1 {TINY}")[0] == 0


def test_no_flipped_bit_of_a_checkpoint_goes_unnoticed(work):

    data, path = Path("start.safetensors").read_bytes(), Path("flipped.safetensors")
    header = len(data[: 8 + int.from_bytes(data[:8], "little")].rstrip())
    random = np.random.default_rng(0)
    for at in [*random.integers(header, size=150), *random.integers(header + 8, len(data), 50)]:
        path.write_bytes(data[:at] + bytes([data[at] ^ 1 << random.integers(8)]) + data[at + 1 :])
        with pytest.raises(MjError, match="flipped"):
            load_model(path)


def test_a_changed_input_is_named(work, monkeypatch):
    shutil.copy("data/runs/r/model.safetensors", "teacher.safetensors")
    Path("plugin.py").write_text("")
    monkeypatch.setenv("MJ_PLUGINS", "plugin.py")
    taught = "mj-train all --name t --init start.safetensors --teacher teacher.safetensors"
    taught += f" --steps 1 {TINY}"
    call(taught)
    Path("plugin.py").write_text("# Edited.")
    assert "the plug-in plugin.py has changed" in call(taught)[2]
    shutil.copy("start.safetensors", "teacher.safetensors")
    assert "--teacher teacher.safetensors does not hold the weights" in call(taught)[1]["error"]
    shutil.copy("data/runs/t/model.safetensors", "start.safetensors")
    assert "--init start.safetensors does not hold the weights" in call(SELF_PLAY)[1]["error"]


@pytest.mark.parametrize("flags", ["--player 'nobody at all'", "--players 3"])
def test_a_build_of_no_games_leaves_the_dataset_as_it_was(work, flags):
    before = contents(Path("data/shards"))
    code, result, _ = call(f"{BUILD} {flags} --rebuild --prune")
    assert code == 1 and "would hold no game" in result["error"]
    assert contents(Path("data/shards")) == before and Dataset("data/shards").manifest.games() == 3


def test_a_rebuild_from_a_damaged_store_leaves_the_dataset_as_it_was(work):
    before = contents(Path("data/shards"))
    with contextlib.closing(sqlite3.connect("data/logs.sqlite")) as store, store:
        store.execute("UPDATE logs SET packed = x'00' WHERE sequence > 1")
    code, result, said = call(f"{BUILD} --rebuild --prune")
    assert code == 1 and "2 in all" in result["error"]
    assert before.items() <= contents(Path("data/shards")).items()  # beside what it staged
    call(*remedies(said))
    call(f"{BUILD} --rebuild --prune")
    assert contents(Path("data/shards")) == before


def test_a_lost_manifest_does_not_turn_a_dataset_into_another(work):
    line = f"{BUILD} --shards some --lean --until 2024-01-02"
    call(line)
    before = contents(Path("some"))
    Path("some/manifest.json").unlink()
    code, result, _ = call(f"{BUILD} --shards some")
    assert code == 1 and "--rebuild, and the filters" in result["error"]
    card = Path("some/README.md").read_text()
    assert "2024-01-02" in card and "lean" in card
    call(f"{line} --rebuild")
    assert contents(Path("some")) == before


def test_index_only_takes_no_filter(work):
    assert call("mj-build-shards --index-only --player nobody")[0] == 2


@pytest.mark.parametrize(
    "change", ["packed = x'00'", "game_id = 'x'", "format = 'mjai'", "source = 7"]
)
def test_importing_its_log_again_mends_a_row(work, change):
    with contextlib.closing(sqlite3.connect("data/logs.sqlite")) as store, store:
        store.execute(f"UPDATE logs SET {change} WHERE sequence = 2")
    _, result, said = call(f"{BUILD} --shards anew")
    assert (result["games"], result["failed"]) == (2, 1) and "Import it again" in said
    assert call("mj-import logs")[1]["mended"] == 1
    call(f"{BUILD} --shards anew")
    assert contents(Path("anew")) == contents(Path("data/shards"))


def test_a_store_that_lost_its_last_tenth_gives_back_the_rest(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    path, games = Path("data/logs.sqlite"), [write_game(each, "mjlog") for each in played_games(8)]
    logs = [
        Log(f"2024010112gm-00a9-0000-{n:08x}", f"{n}.xml", "mjlog", games[n % 8] + b"<!--%d-->" % n)
        for n in range(1000)
    ]
    with LogStore(path, write=True) as store, store.transaction():
        for log in logs:
            sql = (
                "INSERT INTO downloads (game_id, state, players, hanchan) VALUES (?, 'done', 4, 1)"
            )
            store.query(sql, [log.game_id])
        for log in logs:
            store.add(log)
    path.write_bytes(damaged := path.read_bytes()[: path.stat().st_size * 9 // 10])
    elsewhere = call(f"mj-import {path} --data other")[1]
    (remedy, _) = remedies(call(BUILD)[2])
    result = call(remedy)[1]
    assert result["salvaged"] >= 850 and result["salvaged"] + result["lost"] == 1000
    assert (elsewhere["added"], elsewhere["rejected"]) == (result["salvaged"], result["lost"])
    assert Path(result["damaged_store"]).read_bytes() == damaged
    with LogStore(path) as store:
        saved = [Log(log.game_id, log.source, log.format, log.data) for log in store.read()]
        ids = {log.game_id for log in saved}
        assert saved == [log for log in logs if log.game_id in ids]
        assert (
            store.value("SELECT count(*) FROM downloads WHERE state = 'pending'") == result["lost"]
        )


def test_no_changed_byte_of_a_store_gives_a_wrong_log_or_a_traceback(work):

    path, random = Path("data/logs.sqlite"), np.random.default_rng(0)
    data = path.read_bytes()
    with LogStore(path) as store:
        expected = [(log.game_id, log.source, log.format, log.data) for log in store.read()]
    starts = [at for at in range(len(data)) if data[at] and (at % 4096 < 24 or at < 4096)]
    for at in [*random.choice(starts, 150), *random.choice(np.flatnonzero(list(data)), 100)]:
        path.write_bytes(data[:at] + bytes([data[at] ^ 1 << random.integers(8)]) + data[at + 1 :])
        try:
            with LogStore(path) as store:
                assert [(x.game_id, x.source, x.format, x.data) for x in store.read()] == expected
        except MjError as error:
            assert "--salvage" in str(error), at


@pytest.mark.parametrize("column", ["game_id", "source", "format", "digest"])
def test_a_flipped_bit_in_a_label_loses_no_log(work, column):
    path = Path("data/logs.sqlite")
    with LogStore(path) as store:
        (log,) = store.read(1, 2)
    data, labels = bytearray(path.read_bytes()), f"{log.game_id}{log.source}{log.format}".encode()
    places = {"game_id": 9, "source": len(log.game_id), "format": len(labels) - 1}
    # Some builds of SQLite leave old copies of a row in the free space of its pages.
    for copy in re.finditer(re.escape(labels + log.digest), bytes(data)):
        data[copy.start() + places.get(column, len(labels))] ^= 1
    assert data != path.read_bytes()
    path.write_bytes(data)
    result = call("mj-import --salvage")[1]
    assert (result["lost"], result["without_ids"]) == (0, column == "game_id")
    path.write_bytes(data)
    code, _, said = call("mj-import logs")
    for remedy in remedies(said) if code else ():
        call(remedy)
    call(f"{BUILD} --shards anew")
    assert contents(Path("anew")) == contents(Path("data/shards"))


def test_a_finished_runs_model_is_written_anew_though_its_dataset_has_changed(work):
    whole = weights_digest("data/runs/s")
    call(f"{BUILD} --until 2024-01-02 --rebuild")
    change_a_byte(Path("data/runs/s/model.safetensors"))
    assert "the dataset has changed" in call(TRAIN)[1]["error"]
    assert weights_digest("data/runs/s") == whole

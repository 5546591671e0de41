"""What mj-build-shards puts into a dataset, and what it keeps out."""

import json
import shutil
import subprocess
import sys
from dataclasses import replace
from itertools import pairwise

import numpy as np
import polars as pl
import pytest

from mj_datasets.loading.stream import Stream
from mj_datasets.shards.dataset import DamagedShard, Dataset
from mj_datasets.store.logs import Log, LogStore
from mj_engine import Rules
from mj_engine.drivers.replay import replay_game
from mj_engine.features.declarations import FEATURES
from mj_engine.hand.tiles import FIRST_RED_FIVE, RANKS, TILE_NAMES, format_tiles
from mj_engine.rules.decisions import Choice
from mj_engine.rules.events import EventType
from mj_etl.formats import write_game
from tests.built import (
    PLAYERS,
    SPLIT_SIZES,
    build,
    contents,
    named,
    sample_games,
    small_data,
    write_logs,
)
from tests.games import played_games


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return small_data(tmp_path_factory)


@pytest.fixture
def copy(data, tmp_path):
    return shutil.copytree(data, tmp_path / "data")


def table(shards, name):
    return pl.read_parquet(shards / "index" / name / "*.parquet")


def report(shards):
    return [json.loads(line) for line in (shards / "report.jsonl").read_text().splitlines()]


def test_shards_hold_what_replay_gives(data):
    dataset = Dataset(data / "shards")
    assert {split: dataset.manifest.games(split) for split in SPLIT_SIZES} == SPLIT_SIZES
    games = {game.game_id: game for game in sample_games()}
    for shard in dataset.manifest.shards:
        for sample in dataset.samples(shard):
            original = games.pop(sample.game_id)
            assert sample.game().players == original.players
            for game in (original, sample.game()):
                for name, rows in vars(replay_game(game).decisions).items():
                    assert np.array_equal(getattr(sample.decisions(), name), rows), name
    assert not games


def test_the_decisions_table_describes_each_row(data):
    game = sample_games()[3]
    played = replay_game(game)
    rows = table(data / "shards", "decisions").filter(game_id=game.game_id).to_dicts()
    assert len(rows) == len(played.decisions)
    for place, row in enumerate(rows):
        action, features = played.decisions.actions[place], played.decisions.features[place]
        hand = np.repeat(np.arange(34), FEATURES.unpack(features, "hand")).tolist()
        for five in np.flatnonzero(FEATURES.unpack(features, "red_five")):
            hand[hand.index(five)] = FIRST_RED_FIVE + five // RANKS
        offered = np.flatnonzero(FEATURES.unpack(features, "offered"))
        expected = {
            "row": place,
            "event": played.event_index[place],
            **{name: action[name] for name in ("round", "seat", "turn")},
            "choice": Choice(action["choice"]).name.lower(),
            "tile": TILE_NAMES[action["tile"]] if action["tile"] >= 0 else None,
            "offered": TILE_NAMES[offered[0]] if len(offered) else None,
            "hand": format_tiles(hand),
            "shanten": FEATURES.unpack(features, "shanten"),
            "can_pon": bool(action["legal_choices"] >> Choice.PON & 1),
        }
        assert {name: row[name] for name in expected} == expected


def test_the_rounds_table_agrees_with_the_events(data):
    rounds, games = (table(data / "shards", name) for name in ("rounds", "games"))
    for game in sample_games():
        starts = np.flatnonzero(game.events["type"] == EventType.ROUND)
        rows = rounds.filter(game_id=game.game_id).to_dicts()
        for number, (events, row) in enumerate(
            zip(np.split(game.events, starts[1:]), rows, strict=True)
        ):
            wins = events[events["type"] == EventType.WIN]
            rons = wins[wins["seat"] != wins["value"]]
            assert (row["round"], row["draw"]) == (number, not len(wins))
            assert row["won"] == [seat in wins["seat"] for seat in range(4)]
            assert row["dealt_in"] == [seat in rons["value"] for seat in range(4)]
            assert bool(row["yaku"]) == bool(len(wins))
        for row, following in pairwise(rows):
            assert np.add(row["score"], row["change"]).tolist() == following["score"]
        whole = games.filter(game_id=game.game_id).row(0, named=True)
        assert whole["final_score"] == list(game.final_scores)
        assert whole["dan"] == [player.dan - 9 for player in game.players]
        assert whole["date"].strftime("%Y%m%d%H") == game.game_id[:10]


def test_bad_logs_are_counted_and_named(tmp_path):
    good, cut, cheat, garbled = sample_games()[:4]
    whole = write_game(cut, "mjlog")
    logs = [
        Log(good.game_id, "good", "mjlog", write_game(good, "mjlog")),
        Log(cut.game_id, "cut", "mjlog", whole[: whole.rindex(b"<INIT")] + b"</mjloggm>"),
        Log(
            cheat.game_id,
            "cheat",
            "mjlog",
            write_game(cheat, "mjlog").replace(b"<E", b"<F", 1),
        ),
        Log(
            garbled.game_id,
            "\x1b[2J",
            "mjlog",
            write_game(garbled, "mjlog").replace(b'hai0="', b'hai0="x'),
        ),
        Log(None, "sanma", "mjlog", whole.replace(b'type="169"', b'type="185"')),
        Log(None, "again", "mjai", write_game(good, "mjai")),
    ]
    with LogStore(tmp_path / "logs.sqlite", write=True) as store:
        for log in logs:
            store.add(log)
    result = build(tmp_path)
    assert (result["games"], result["failed"]) == (1, 2)
    assert result["skipped"] == {"unfinished": 1, "three players": 1, "duplicate": 1}
    cheated, unreadable, *skipped = report(tmp_path / "shards")
    assert (cheated["game_id"], cheated["reason"]) == (cheat.game_id, "against the rules")
    assert cheated["round"] == 0 and cheated["event"] > 0
    assert (unreadable["source"], unreadable["reason"]) == ("\x1b[2J", "unreadable")
    assert [line["source"] for line in skipped] == ["cut", "sanma", "again"]
    assert build(tmp_path) == result | {"added": 0, "shards_written": 0}


def test_any_worker_count_gives_the_same_bytes(data, tmp_path):
    build(data, "--shards", tmp_path / "other", "--games-per-shard", 4, "--workers", 2)
    assert contents(tmp_path / "other") == contents(data / "shards")


def test_daily_builds_give_the_bytes_of_one_build(data, tmp_path):
    games = sample_games()
    for start in range(0, len(games), 3):
        logs = write_logs(tmp_path / f"day-{start}", games[start : start + 3])
        result = build(tmp_path, logs, *(["--games-per-shard", 4] if start == 0 else []))
        assert result["added"] == len(games[start : start + 3])
        assert result["shards_written"] <= 3
    assert contents(tmp_path / "shards") == contents(data / "shards")


def test_a_lost_ledger_costs_no_shard(copy):
    before = contents(copy / "shards")
    shutil.rmtree(copy / "builds")
    assert build(copy)["shards_written"] == 0
    assert contents(copy / "shards") == before


@pytest.mark.parametrize("flags", [[], ["--test-from", "2024-01-05"]])
def test_the_richest_copy_wins_even_if_it_comes_later(tmp_path, flags):
    games, flags = sample_games()[:10], [*flags, "--games-per-shard", 3]
    anonymous = [replace(game, game_id=None) for game in games]
    build(tmp_path, write_logs(tmp_path / "poor", anonymous, "mjai", ids=False), *flags)
    assert table(tmp_path / "shards", "games")["game_id"].str.starts_with("moves-").all()
    result = build(tmp_path, write_logs(tmp_path / "rich", games), *flags)
    assert (result["games"], result["skipped"]) == (10, {"duplicate": 10})
    kept = table(tmp_path / "shards", "games")
    assert sorted(kept["game_id"]) == [game.game_id for game in games]
    assert all("poor" in line["source"] for line in report(tmp_path / "shards"))
    build(tmp_path, "--shards", tmp_path / "fresh", *flags)
    assert contents(tmp_path / "fresh") == contents(tmp_path / "shards")


def test_an_id_that_comes_later_reaches_the_dataset(tmp_path):
    games = sample_games()[:2]
    build(tmp_path, write_logs(tmp_path / "nameless", games, ids=False))
    build(tmp_path, write_logs(tmp_path / "named", games))
    assert sorted(table(tmp_path / "shards", "games")["game_id"]) == [g.game_id for g in games]


def test_a_pinned_run_reads_retired_shards_until_they_are_pruned(tmp_path):
    games = sample_games()
    build(tmp_path, write_logs(tmp_path / "first", games[:3]))
    pinned = Dataset(tmp_path / "shards").manifest
    build(tmp_path, write_logs(tmp_path / "second", games[3:6]))
    assert pl.read_parquet(tmp_path / "shards/**/games/*.parquet").height == 6
    assert len(list((tmp_path / "shards").rglob("*.parquet"))) == 5 * len(
        Dataset(tmp_path / "shards").manifest.shards
    )

    def rows():
        stream = Stream(Dataset(tmp_path / "shards", pinned), "all", where="turn > 0")
        return sum(batch.weights.sum() for batch in stream)

    (run := tmp_path / "runs" / "just-begun").mkdir(parents=True)
    pinned.save(run / "manifest.json")
    assert build(tmp_path, "--prune")["pruned_bytes"] == 0
    assert rows() == pinned.decisions()
    (run / "manifest.json").unlink()
    assert build(tmp_path, "--prune")["pruned_bytes"] > 0
    assert not (tmp_path / "shards" / "retired").exists()
    with pytest.raises(DamagedShard, match="is missing"):
        rows()


@pytest.mark.parametrize(
    ("flags", "days"),
    [
        (["--since", "2024-02-07"], [37, 38, 39]),
        (["--since", "2024/1/2", "--until", "20240103"], [1, 2]),
        (["--room", "upper", "--room", "phoenix", "--until", "2024-01-01"], [0]),
        (["--room", "upper"], []),
    ],
)
def test_filters_choose_games(data, tmp_path, flags, days):
    result = build(data, "--shards", tmp_path, *flags)
    assert result["skipped"] == {"filtered out": 40 - len(days)}
    kept = sorted(table(tmp_path, "games")["game_id"]) if result["games"] else []
    assert kept == [sample_games()[day].game_id for day in days]


def test_length_filter(tmp_path):
    east = named(played_games(1, rules=Rules(hanchan=False))[0], 50)
    build(tmp_path, write_logs(tmp_path / "logs", [sample_games()[0], east]), "--length", "east")
    assert table(tmp_path / "shards", "games")["game_id"].to_list() == [east.game_id]


@pytest.mark.parametrize(
    ("flags", "players"),
    [
        (["--player", PLAYERS[2].name], [2]),
        (["--min-dan", 8], [4, 5]),
        (["--min-rating", 1900, "--max-dan", 6], [1, 2]),
    ],
)
def test_seat_filters_keep_those_decisions_alone(data, tmp_path, flags, players):
    build(data, "--shards", tmp_path, *flags)
    names = [PLAYERS[player].name for player in players]
    seats = table(data / "shards", "games").explode("seat", "player")
    seats = seats.filter(pl.col("player").is_in(names))
    expected = table(data / "shards", "decisions").join(seats, on=["game_id", "seat"], how="semi")
    built, expected = (
        rows.drop("shard", "row").sort("game_id", "event", "seat")
        for rows in (table(tmp_path, "decisions"), expected)
    )
    assert built.height and built.equals(expected)
    assert sum(batch.weights.sum() for batch in Stream(tmp_path, "all")) == built.height


def test_test_from_holds_out_the_latest_games(data, tmp_path):
    build(data, "--shards", tmp_path, "--test-from", "2024-01-11")
    games = table(tmp_path, "games").sort("date")
    assert (games["split"] == "test").to_list() == [False] * 10 + [True] * 30


@pytest.mark.parametrize("flags", [["--min-dan", "7"], ["--test-from", "2024-02-01"]])
def test_changed_filters_never_mix(copy, flags):
    before = contents(copy / "shards")
    assert " ".join(flags) in build(copy, *flags, code=1)["error"]
    assert contents(copy / "shards") == before
    build(copy, *flags, "--rebuild")
    build(copy, *flags, "--shards", copy / "fresh")
    assert contents(copy / "shards") == contents(copy / "fresh")
    assert "no filters" in build(copy, code=1)["error"]


def test_changed_features_never_mix(copy):
    path = copy / "shards" / "manifest.json"
    manifest = Dataset(path.parent).manifest
    replace(manifest, features=manifest.features[:-1]).save(path)
    assert "other features" in build(copy, code=1)["error"]


def test_another_store_does_not_take_a_dataset_over(copy, tmp_path):
    logs = write_logs(tmp_path / "logs", sample_games()[:2])
    result = build(tmp_path / "other", logs, "--shards", copy / "shards", code=1)
    assert "another log store" in result["error"]


def test_a_filter_that_left_nothing_may_be_corrected(data, tmp_path):
    assert build(data, "--shards", tmp_path, "--player", "nobody")["games"] == 0
    assert build(data, "--shards", tmp_path, "--until", "2024-01-01")["games"] == 1


@pytest.mark.parametrize(
    "flags",
    [
        ["--since", "1/2/2024"],
        ["--test-from", "2024-02-30"],
        ["--since", "2024-02-01", "--until", "2024-01-01"],
        ["--min-dan", "16"],
        ["--min-rating", "nan"],
        ["--workers", "0"],
        ["--games-per-shard", "0"],
        ["--shards", "ftp://127.0.0.1/shards"],
        ["--shards", "http://127.0.0.1/shards"],
    ],
)
def test_wrong_usage_is_explained(data, flags):
    assert build(data, *flags, code=2)["error"]


def test_no_logs_is_explained(tmp_path):
    assert "mj-import" in build(tmp_path, code=1)["error"]


def test_help_loads_nothing_heavy():
    script = (
        "import sys; from mj_etl.commands.build_shards import main; main(['--help']);"
        "assert not {'numpy', 'numba', 'torch', 'polars', 'pyarrow'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True, capture_output=True)

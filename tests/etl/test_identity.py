"""One game is one game, in one split, and keeps what is known of it through a conversion."""

import json
import random
from dataclasses import replace
from datetime import datetime

import pytest

from mj_common.tenhou_id import JAPAN
from mj_datasets import Index
from mj_engine import RULESETS, Rules
from mj_engine.rules.game import PlayerInfo
from mj_etl.commands import convert
from mj_etl.formats import Skipped, deal_hash, moves_hash, read_game, recognise, write_game
from tests.built import build, named
from tests.etl.majsoul import UUID, as_majsoul
from tests.etl.test_formats import as_tenhou6
from tests.etl.test_rules_of_logs import MAJSOUL, messages, read
from tests.games import played_games
from tests.test_real_games import logs_in

POINTS = (-26.6, -47.7, 14.5, 59.8)


def with_another_draw(game, dice):
    """As bare mjai, from a converter that calls any of a dealer's 14 tiles drawn."""
    log = messages(game)
    for deal, draw, move in zip(log, log[1:], log[2:], strict=False):
        if deal["type"] == "start_kyoku" and move["type"] != "hora":
            hand, at = deal["tehais"][deal["oya"]], dice.randrange(13)
            hand[at], draw["pai"] = draw["pai"], hand[at]
            move["tsumogiri"] = False
    return json.dumps(log).encode()


def as_league_log(game, disp="League ", points=POINTS, **keys):
    finals = [value for pair in zip(game.final_scores, points, strict=False) for value in pair]
    disp += "南" if game.rules.hanchan else "東"
    log = json.loads(as_tenhou6(game)) | {"rule": {"disp": disp}, "sc": finals}
    return json.dumps(log | keys).encode()


def copies_of(game, dice):
    return [
        *(write_game(game, format) for format in ("mjlog", "mjai")),
        *(as_league_log(game, disp) for disp in ("League ", "玉の間")),
        as_majsoul(game),
        with_another_draw(game, dice),
    ]


def folder_of(path, logs):
    path.mkdir()
    for number, log in enumerate(logs):
        (path / f"{number}.log").write_bytes(log)
    return path


def games_in(data):
    return Index(data / "shards").games.collect()


@pytest.mark.parametrize("name", RULESETS)
def test_every_copy_under_every_guess_is_the_same_game(name):
    truth, dice, guesses = RULESETS[name], random.Random(0), set()
    presets = [None, *(each for each in RULESETS.values() if each.players == truth.players)]
    for game in played_games(2, rules=replace(truth, hanchan=False)):
        found = set()
        for log in copies_of(game, dice):
            for preset in presets:
                try:
                    again = read_game(log, recognise(log), rules=preset)
                except Skipped as skipped:
                    assert preset and skipped.reason == "other rules"
                    continue
                found.add((moves_hash(again), deal_hash(again)))
                if not preset:
                    converted = read_game(write_game(again, "mjlog"), "mjlog", partial=True)
                    found.add((moves_hash(converted), deal_hash(converted)))
                guesses.add(again.rules.dealer_gets_fourteen)
        assert found == {(moves_hash(game), deal_hash(game))}
    assert guesses == {True, False}


def test_different_games_stay_apart():
    games = played_games(60)
    assert len(set(map(moves_hash, games))) == len(set(map(deal_hash, games))) == 60


def test_a_tenhou_game_keeps_the_hash_that_release_0_2_gave_it(real_data):
    log = logs_in(real_data, "phoenix-2009")[0]
    game = read_game(log.data, log.format)
    bare = json.dumps(messages(game)).encode()
    copies = [
        read_game(write_game(game, "mjai"), "mjai"),
        read_game(write_game(game, "mjlog"), "mjlog"),
        read_game(bare, "mjai", "2009010112gm-00a9-0000-0123abcd"),
    ]
    assert set(map(deal_hash, [game, *copies])) == {"806adda817d1d65b49856757ea68eb24"}


def test_a_build_takes_the_copy_that_knows_where_it_is_from(tmp_path):
    soul, tenhou = played_games(1, 1, MAJSOUL)[0], named(played_games(1)[0], 0)
    logs = [*copies_of(soul, random.Random(0)), as_league_log(tenhou), write_game(tenhou, "mjai")]
    assert build(tmp_path, folder_of(tmp_path / "logs", logs))["skipped"] == {"duplicate": 6}
    assert set(games_in(tmp_path)["game_id"]) == {UUID, tenhou.game_id}


@pytest.mark.parametrize("folder", ["two-splits", "soul-game-twice"])
def test_a_real_game_in_two_formats(real_data, folder):
    logs = [log for log in logs_in(real_data, "faults") if f"/{folder}/" in log.source]
    games = [read_game(log.data, log.format) for log in logs]
    assert len(games) == 2 and len({(moves_hash(g), deal_hash(g)) for g in games}) == 1


@pytest.mark.parametrize("format", ["mjlog", "mjai"])
def test_a_conversion_keeps_what_is_known_and_invents_nothing(format):
    game = played_games(1, 1, MAJSOUL)[0]
    tenhou = named(replace(played_games(1)[0], final_points=POINTS), 3)
    for log in [*copies_of(game, random.Random(0)), write_game(tenhou, "mjlog")]:
        first = read(log, decisions=False)[0]
        again = read(write_game(first, format), decisions=False)[0]
        for name in "game_id", "date", "room", "lobby", "players", "rules", "final_points":
            assert getattr(again, name) == getattr(first, name), name
    assert (again.game_id, again.room, again.players) == (tenhou.game_id, "phoenix", tenhou.players)
    assert read(write_game(read(as_majsoul(game))[0], format))[0].players[0] == PlayerInfo("seat 0")


@pytest.mark.parametrize("format", ["mjlog", "mjai"])
def test_a_league_game_keeps_its_id_date_and_points_in_the_index(tmp_path, run, format):
    game = played_games(1, 1, MAJSOUL)[0]
    logs = folder_of(tmp_path / "logs", [as_league_log(game), as_league_log(game, ref=UUID)])
    assert run(convert.main, logs, "--to", format, "--out", tmp_path / "out")["games"] == 1
    (file,) = (tmp_path / "out").iterdir()
    build(tmp_path, file.rename(tmp_path / "renamed"))
    row = games_in(tmp_path).select("game_id", "date", "final_points").row(0)
    assert (file.stem, *row) == (UUID, UUID, datetime(2024, 1, 2), list(POINTS))


def test_a_real_league_game_has_the_points_that_it_states(real_data):
    (log,) = (log for log in logs_in(real_data, "faults") if "/league-points/" in log.source)
    assert read_game(log.data, log.format).final_points == POINTS


def test_final_points_are_stated_or_given_by_the_rules_or_else_null(tmp_path):
    game = played_games(1)[0]
    build(tmp_path, folder_of(tmp_path / "logs", [json.dumps(messages(game)).encode()]))
    assert games_in(tmp_path)["final_points"].to_list() == [[None] * 4]
    build(tmp_path, "--rebuild", "--rules", "tenhou@uma=[0,0,0,0]@oka=false")
    expected = [(score - 25_000) / 1000 for score in game.final_scores]
    assert games_in(tmp_path)["final_points"].to_list() == [pytest.approx(expected)]

    record = json.loads(as_majsoul(played_games(1, 1, MAJSOUL)[0]))
    for seat, points in zip(record["head"]["result"]["players"], POINTS, strict=True):
        seat["total_point"] = round(points * 1000)
    record["head"]["result"]["players"].reverse()
    assert read(record)[0].final_points == POINTS
    assert read(as_league_log(game), rules=Rules())[0].final_points == POINTS


@pytest.mark.parametrize("time", [1704197700, 1704197700_123, "1704197700123", 1704197700.5])
def test_a_start_time_in_any_unit_gives_the_same_hour(time):
    game = played_games(1, 1, MAJSOUL)[0]
    record = json.loads(as_majsoul(game))
    record["head"]["start_time"] = time
    converted = [{"type": "start_game", "majsoul": {"start_time": time}}, *messages(game)[1:]]
    for log in record, converted:
        assert read(log, decisions=False)[0].date == datetime(2024, 1, 2, 21, tzinfo=JAPAN)

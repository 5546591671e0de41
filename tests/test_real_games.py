"""Real games through the readers, the writers, replay and the simulator.

Every twentieth game by default; all of them with MJ_ALL_GAMES=1, which takes some minutes.
"""

import os
from collections import Counter, defaultdict
from dataclasses import replace
from functools import cache, lru_cache

import numpy as np
import pytest
from riichienv import MjaiReplay

from mj_datasets.store.logs import Log
from mj_engine import EventType, ReplayError, replay_game
from mj_engine.rules.ruleset import nearest_preset
from mj_etl.formats import Skipped, Unreadable, moves_hash, read_game, replay_log, write_game
from mj_etl.importing import find_logs
from tests.engine.walls import simulated, without_connections

SETS = {
    "phoenix-2009": 701,
    "phoenix-2018": 3792,
    "phoenix-2022": 1586,
    "suphx": 2830,
    "luckyj": 955,
    "sanma": 200,
    "sanma-more": 1426,
}
LARGE_SETS = {"phoenix-2024": 4986, "phoenix-east-2023": 25579, "phoenix-east-2024": 9964}
STEP = 1 if os.environ.get("MJ_ALL_GAMES") else 20


@lru_cache(maxsize=4)
def logs_in(real_data, name):
    return [log for log in find_logs([real_data / f"{name}.tar.xz"]) if isinstance(log, Log)]


@pytest.fixture(scope="module", params=SETS)
def games(request, real_data):
    logs = logs_in(real_data, request.param)
    assert len(logs) == SETS[request.param]
    return [replay_log(log.data, log.format, log.game_id, decisions=False) for log in logs[::STEP]]


def rules_as_played(game):
    """Early games played on where today's stop, and a log does not say which rule it had."""
    for tenpai_stop, short_extension in (True, True), (False, True), (True, False), (False, False):
        rules = replace(game.rules, tenpai_stop=tenpai_stop, short_extension=short_extension)
        try:
            replay_game(replace(game, rules=rules), decisions=False)
        except ReplayError:
            continue
        assert (tenpai_stop and short_extension) or game.date.year <= 2010
        return rules
    raise AssertionError(f"{game.game_id} keeps to neither era's rules")


def test_the_simulator_plays_them_again(games):
    by_rules = defaultdict(list)
    for game, played in games:
        rules = rules_as_played(game)
        by_rules[rules].append((replace(game, rules=rules), played))
    for group in by_rules.values():
        for (game, played), again in zip(group, simulated([g for g, _ in group]), strict=True):
            assert again.events.tolist() == without_connections(game.events).tolist(), game.game_id
            assert again.claims.tobytes() == played.results.tobytes(), game.game_id
            assert again.final_scores == game.final_scores, game.game_id


def test_mjai_keeps_every_decision_and_riichienv_reads_it(games, tmp_path):
    for game, played in games:
        (tmp_path / "game.json").write_bytes(data := write_game(game, "mjai", played))
        again, through_mjai = replay_log(data, "mjai")
        direct = replay_game(replace(game, events=without_connections(game.events)))
        for name, values in vars(direct.decisions).items():
            assert getattr(through_mjai.decisions, name).tobytes() == values.tobytes(), game.game_id
        assert (through_mjai.scores, moves_hash(again)) == (game.final_scores, moves_hash(game))
        rounds = np.count_nonzero(game.events["type"] == EventType.ROUND)
        assert MjaiReplay.from_jsonl(str(tmp_path / "game.json")).num_rounds() == rounds


def test_mjlog_written_anew_is_the_same_game(games):
    for game, played in games:
        again, _ = replay_log(write_game(game, "mjlog", played), "mjlog", decisions=False)
        assert (
            without_connections(again.events).tolist() == without_connections(game.events).tolist()
        )
        assert (again.players, again.rules, again.room) == (game.players, game.rules, game.room)


def reading(log):
    """What became of it, and the rules of a whole game."""
    try:
        return "whole", replay_log(log.data, log.format, log.game_id, decisions=False)[0].rules
    except Skipped as skipped:
        return skipped.reason, None
    except (Unreadable, ReplayError) as error:
        return "Unreadable" if isinstance(error, Unreadable) else "ReplayError", None


def fate(log):
    return reading(log)[0]


@cache
def readings_in(real_data, name):
    return [(log.format, *reading(log)) for log in logs_in(real_data, name)]


@pytest.mark.parametrize(
    ("name", "fates"),
    [
        ("majsoul", {"whole": 515, "ReplayError": 1}),
        (
            "odd",
            {"whole": 263, "unfinished": 22, "custom rules": 5, "ReplayError": 3}
            | {"parlour rules": 2, "one-hand rules": 2},
        ),
        ("mjai", {"whole": 3}),
        ("tenhou6", {"whole": 18, "unfinished": 21, "ReplayError": 1}),
    ],
)
def test_the_fate_of_the_other_files(real_data, name, fates):
    assert Counter(fate for _, fate, _ in readings_in(real_data, name)) == fates


def test_excerpts_are_legal_as_far_as_they_go(real_data):
    excerpts = [log for log in logs_in(real_data, "tenhou6") if fate(log) == "unfinished"]
    (edited,) = [log for log in excerpts if log.source.endswith("confusing_nakis_1.json")]
    with pytest.raises(ReplayError, match="1600"):  # its winner is not paid the riichi stick
        replay_game(read_game(edited.data, edited.format, partial=True))
    excerpts.remove(edited)
    rows = [
        len(replay_game(read_game(log.data, log.format, partial=True)).decisions)
        for log in excerpts
    ]
    assert len(rows) == 20 and all(rows)


@pytest.mark.skipif(STEP > 1, reason="it takes minutes; set MJ_ALL_GAMES=1")
@pytest.mark.parametrize("name", LARGE_SETS)
def test_the_large_sets_replay(real_data, name):
    assert Counter(map(fate, find_logs([real_data / f"{name}.tar.xz"]))) == {
        "whole": LARGE_SETS[name]
    }


def test_the_league_games_show_their_rules(real_data):
    named = Counter()
    for format, _, rules in readings_in(real_data, "majsoul"):
        if rules:
            name, changes = nearest_preset(rules)
            named.update([(format, name), *changes])
    assert (named["majsoul", "majsoul"], named["majsoul", "majsoul3"]) == (25, 5)
    assert named["kiriage=true"] > 300 and named["tsumo_loss=false"] == 1


@pytest.fixture(scope="module")
def awkward(real_data):
    found = find_logs([real_data / "awkward.tar.xz"])
    return {each.source.rpartition("/")[2]: each for each in found}


@pytest.mark.parametrize(
    "name",
    [
        *("browser-banner.xml", "declares-utf-16.xml", "editor-urls.txt", "editor-urls-quoted.txt"),
        *("round-per-line.json", "deposits-in-draws.mjson", "no-ura-markers.mjson"),
        "tsumogiri-after-call.mjson",
    ],
)
def test_an_awkward_file_gives_its_clean_twins_decisions(awkward, name):
    twin = awkward["clean.json" if awkward[name].format == "tenhou6" else "clean.xml"]
    own, clean = (replay_log(log.data, log.format)[1] for log in (awkward[name], twin))
    for part, values in vars(clean.decisions).items():
        assert getattr(own.decisions, part).tobytes() == values.tobytes(), part


def test_the_other_awkward_files_get_their_cause_and_remedy(awkward):
    assert "zstd -d --long=31" in awkward["long-window.xml.zst"].detail
    with pytest.raises(Unreadable, match="Shift JIS; save it again as UTF-8"):
        read_game(awkward["shift-jis.json"].data, "tenhou6")
    assert fate(awkward["one-seat.mjson"]) == "hidden hands"

"""Logs from leagues, editors, converters and reviewers."""

import json
from collections import Counter
from dataclasses import replace
from itertools import cycle

import pytest

from mj_agent.review.source import Subject
from mj_common.errors import MjError
from mj_datasets.store.logs import Log
from mj_engine import RULESETS, EventType, ReplayError, Rules, Yaku, replay_game
from mj_engine.drivers.one_seat import replay_seat
from mj_etl.formats import Skipped, recognise
from mj_etl.formats.tenhou6.results import _YAKU_NAMES
from tests.agent.reviews import one_seats_view
from tests.etl.test_formats import as_tenhou6
from tests.etl.test_rules_of_logs import messages, read, rows
from tests.games import played_games
from tests.test_real_games import logs_in


def editors(game):
    return json.loads(as_tenhou6(game)) | {"rule": {"disp": "", "aka": 1}}


def wins_of(log):
    return [detail for *_, result in log["log"] for detail in result[2::2]]


def subject(log, seat=None):
    data = log if isinstance(log, bytes) else json.dumps(log).encode()
    return Subject(Log(None, "log", recognise(data), data), seat)


def features_of(subject):
    """Of the seat's decisions, as the review gets them."""
    game, seat = subject.game, subject.seat
    played = replay_game(game) if subject.shows_other_hands else replay_seat(game, seat)
    return played.decisions.features[played.decisions.actions["seat"] == seat].tolist()


@pytest.mark.parametrize("dropped", ["ippatsu", "kan_dora", "ippatsu kan_dora ura_dora"])
def test_a_leagues_rules_are_fitted(dropped):
    truth, found = Rules(hanchan=False, **dict.fromkeys(dropped.split(), False)), Counter()
    for game, saved in zip(played_games(8, rules=truth), cycle([messages, editors])):
        again, played = read(saved(game), decisions=False)
        changes = again.rules.changes_from(Rules(hanchan=again.rules.hanchan))
        assert played.scores == game.final_scores and changes.items() <= vars(truth).items()
        assert "ura_dora" not in changes or EventType.URA not in again.events["type"]
        found.update(changes.keys())
    assert found.keys() == set(dropped.split())


def test_ura_and_red_fives_may_be_listed_as_dora_but_must_add_up():
    game = next(game for game in played_games(30) if game.claims["yaku"][:, Yaku.URA].any())
    log = editors(game)
    for detail, win in zip(wins_of(log), game.claims[game.claims["winner"] >= 0], strict=True):
        names = (_YAKU_NAMES[min(yaku, Yaku.DORA)] for yaku in win["yaku"].nonzero()[0])
        hans = win["yaku"][win["yaku"] > 0]
        detail += ["", *(f"{name}({han}飜)" for name, han in zip(names, hans, strict=True))]
    assert rows(read(log)[1]) == rows(read(editors(game))[1])
    wins_of(log)[-1].append("ドラ(1飜)")
    with pytest.raises(ReplayError, match="in the log"):
        read(log)


@pytest.mark.parametrize("payments", [None, [], [0] * 4])
def test_a_win_may_name_only_two_seats_and_no_payments(payments):
    game = played_games(1)[0]
    log = editors(game)
    for detail in wins_of(log):
        del detail[2:]
    for *_, result in log["log"]:
        if payments is not None and result[0] == "和了":
            result[1] = payments
    assert read(log)[1].scores == game.final_scores


@pytest.mark.parametrize("filler", [11, 47, 0])
@pytest.mark.parametrize("known", [[0], [3], [1, 2]])
def test_an_editors_position_is_reviewed_for_the_seats_that_are_known(filler, known):
    game = played_games(1)[0]
    log, hidden = editors(game), set(range(4)) - set(known)
    for round in log["log"]:
        for seat in hidden:
            deal, takes, discards = round[4 + 3 * seat : 7 + 3 * seat]
            deal[:] = [filler] * 13
            for at, take in enumerate(takes):
                if type(take) is int and discards[at : at + 1] not in ([60], ["r60"]):
                    takes[at] = filler
    for seat in known:
        own = subject(log, None if len(known) == 1 else str(seat))
        assert features_of(own) == features_of(subject(editors(game), str(seat)))
    with pytest.raises(MjError, match=f"Give --seat {' or '.join(map(str, known))}"):
        subject(log, str(min(hidden)))
    with pytest.raises(Skipped, match="hidden hands"):
        read(log)


def test_a_reviewers_report_holds_the_game_and_names_its_seat():
    game = played_games(1)[0]
    log = editors(game)
    report = {"player_id": 2, "split_logs": [log | {"log": [each]} for each in log["log"]]}
    assert rows(read(report)[1]) == rows(read(log)[1])
    report["mjai_log"] = messages(game)
    assert rows(read(report)[1]) == rows(replay_game(game)) and subject(report).seat == 2


@pytest.mark.parametrize("score", [25_000, 30_000, 35_000, 40_000, 50_000])
def test_three_players_padded_to_four_seats(score):
    game = played_games(1, rules=replace(RULESETS["tenhou3"], starting_score=score))[0]
    log = [{"type": "start_game"}, *map(json.loads, one_seats_view(game, 1).splitlines()[1:])]
    for message in log:
        for key, blank in ("tehais", ["?"] * 13), ("scores", 0), ("deltas", 0):
            message.get(key, []).append(blank)
    own = subject(log)
    assert (own.game.rules.players, own.game.rules.starting_score) == (3, score)
    assert features_of(own) == features_of(subject(messages(game), "1"))


@pytest.mark.parametrize("scores", [[50_000, 25_000, 25_000, 0], [40_000, 40_000, 40_000, 0]])
def test_a_fourth_player_with_no_points_is_still_there(scores):
    hand = [*"EEESSSWWWNNN", "9m" if scores[0] == 50_000 else "5mr"]
    deal = {"type": "start_kyoku", "kyoku": 2, "oya": 1, "dora_marker": "P", "scores": scores}
    assert subject([deal | {"tehais": [hand, *[["?"] * 13] * 3]}]).game.rules.players == 4


@pytest.mark.parametrize(
    ("name", "changes", "points"),
    [
        ("no-ippatsu.json", {"ippatsu": False, "ura_dora": False}, [2900]),
        ("no-kan-dora.json", {"kan_dora": False}, [3400]),
        ("ura-written-as-dora.json", {}, [12000]),
        ("win-names-two-seats.json", {}, [12000]),
    ],
)
def test_a_real_excerpt_is_scored_as_it_says(real_data, name, changes, points):
    (log,) = (log for log in logs_in(real_data, "faults") if log.source.endswith(name))
    game = subject(log.data, "0").game
    assert replace(game.rules, red_fives=True) == Rules(**changes)
    assert replay_game(game).results["points"].tolist() == points


@pytest.mark.parametrize(
    ("name", "twin"),
    [
        ("editor-filler-hands.json", "ok-editor.json"),
        ("reviewer-report.json", "soul-game-twice/game.mjson"),
    ],
)
def test_a_real_file_gives_its_twins_decisions(real_data, name, twin):
    own, other = (
        next(log.data for log in logs_in(real_data, "faults") if log.source.endswith(each))
        for each in (name, twin)
    )
    assert features_of(subject(own)) == features_of(subject(other, "0"))

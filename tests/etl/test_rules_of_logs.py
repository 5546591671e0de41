"""Logs that do not state their rules, come from Mahjong Soul, or were saved awkwardly."""

import json
import random
from collections import Counter
from dataclasses import replace
from functools import cache
from itertools import islice
from urllib.parse import quote

import numpy as np
import pytest

from mj_common.errors import UsageError
from mj_datasets import Index, Stream
from mj_datasets.commands import inspect
from mj_engine import FEATURES, RULESETS, TSUMOGIRI, EventType, ReplayError, Rules, replay_game
from mj_engine.rules.events import CALLS, DECLARES_RIICHI, event_array
from mj_engine.rules.game import Game
from mj_etl import load_rules
from mj_etl.formats import Skipped, Unreadable, moves_hash, read_game, recognise, replay_log
from mj_etl.formats import write_game as write
from mj_etl.formats.mjai.writer import write_mjai
from mj_etl.formats.mjlog.writer import write_mjlog
from tests.built import build
from tests.engine.script import Round
from tests.etl.majsoul import UUID, WRAPPINGS, as_majsoul
from tests.etl.test_formats import as_tenhou6
from tests.games import played_games

MAJSOUL, MLEAGUE = RULESETS["majsoul"], RULESETS["mleague"]
TENHOU_ID = "2024010112gm-00a9-0000-0123abcd"


def messages(game):
    """As mjai, with nothing said about the rules."""
    _, *lines = write(game, "mjai").splitlines()
    return [{"type": "start_game"}, *json.loads(b"[%s]" % b",".join(lines))]


def read(log, **options):
    data = log if isinstance(log, bytes) else json.dumps(log).encode()
    return replay_log(data, recognise(data), **options)


def rows(played):
    return [values.tobytes() for values in vars(played.decisions).values()]


def with_kiriage():
    """A game in which it makes a difference."""
    games = played_games(16, rules=Rules(kiriage=True))
    return next(g for g in games if ((g.claims["han"] == 4) & (g.claims["fu"] == 30)).any())


@pytest.mark.parametrize("name", RULESETS)
def test_only_the_rules_that_the_play_proves_are_changed(name):
    truth, found = RULESETS[name], Counter()
    has_rare_changes = name in ("mleague", "ema")
    for game in played_games(24 if has_rare_changes else 8, rules=truth):
        again, played = read(messages(game), decisions=False)
        assert played.scores == game.final_scores
        usual = RULESETS["tenhou3" if truth.players == 3 else "tenhou"]
        changes = again.rules.changes_from(usual)
        assert changes.items() <= vars(truth).items()
        found.update(changes.keys())
    assert not has_rare_changes or {"abortive_draws", "extension"} & found.keys()


def test_a_rule_holds_for_the_whole_game():
    games = played_games(16, rules=Rules(kiriage=True))
    nearly = [
        (g.claims["han"] == 4) & (g.claims["fu"] == 30) & (g.claims["winner"] != g.claims["source"])
        for g in games
    ]
    game, wins = next((g, n) for g, n in zip(games, nearly, strict=True) if n.sum() > 1)
    last, log = game.claims[wins][-1], messages(game)
    win = [each for each in log if "deltas" in each][np.flatnonzero(wins)[-1]]
    rounding = 400 if last["winner"] == last["dealer"] else 300
    win["deltas"][win["actor"]] -= rounding
    win["deltas"][win["target"]] += rounding
    with pytest.raises(ReplayError, match="is not settled as the rules settle it"):
        read(log)


def test_a_tenhou_log_is_held_to_tenhous_rules():
    game = with_kiriage()
    assert read(messages(game))[0].rules == Rules(kiriage=True)
    bare = write_mjlog(replace(game, rules=Rules()), game.claims, game.final_scores, [1, 2, 3, 4])
    for log, game_id in (bare, None), (as_tenhou6(game), None), (messages(game), TENHOU_ID):
        with pytest.raises(ReplayError, match="in the log"):
            read(log, game_id=game_id, rules=MLEAGUE)


def test_given_rules_hold_and_what_a_game_needs_is_named():
    log = messages(with_kiriage())
    assert read(log, rules=Rules(kiriage=True, oka=False))[0].rules.oka is False
    with pytest.raises(Skipped, match="other rules: the game needs kiriage=true"):
        read(log, rules=Rules())
    with pytest.raises(Skipped, match="needs kiriage=true"):
        read_game(json.dumps(log).encode(), "mjai", partial=True, rules=Rules())
    with pytest.raises(Skipped, match="four players"):
        read(log, rules=RULESETS["tenhou3"])


def test_no_rule_is_changed_to_end_a_log_that_may_be_cut_short():
    game = next(g for g in played_games(30) if g.claims["number"][-1] > 7)
    log = json.loads(as_tenhou6(game)) | {"rule": {"disp": "South", "aka": 1}}
    log["log"] = [round for round in log["log"] if round[0][0] <= 7]
    with pytest.raises(Skipped, match="unfinished"):
        read(log)


def test_half_a_hanchan_is_no_east_game_without_an_extension():
    def second_wind(game):
        return game.claims[game.claims["number"] == 4][:1]

    game = next(g for g in played_games(30) if 0 < second_wind(g)["scores"].max(initial=0) < 29000)
    log = messages(game)
    end = next(at for at, each in enumerate(log) if each.get("bakaze") == "S")
    with pytest.raises(Skipped, match="unfinished"):
        read([*log[:end], {"type": "end_game"}])


@pytest.mark.parametrize("wrapping", WRAPPINGS)
@pytest.mark.parametrize("name", ["majsoul", "majsoul3"])
def test_a_record_gives_the_games_decisions(name, wrapping):
    for game in played_games(8, rules=RULESETS[name])[WRAPPINGS.index(wrapping) % 2 :: 2]:
        again, played = read(as_majsoul(game, wrapping))
        assert (again.rules, again.game_id, again.date.isoformat()) == (
            game.rules,
            UUID,
            "2024-01-02T21:00:00+09:00",
        )
        assert rows(played) == rows(replay_game(game))
        assert moves_hash(again) == moves_hash(game)


def test_a_computer_players_moves_are_no_rows():
    _, played = read(as_majsoul(played_games(8, rules=MAJSOUL)[0], computers=[0, 2]))
    assert set(played.decisions.actions["seat"].tolist()) == {1, 3}


def test_a_dealers_first_turn_teaches_no_tsumogiri():
    """An exporter calls one of the 14 tiles drawn, and its discard tsumogiri."""
    for game in played_games(12):
        log = json.loads(as_tenhou6(game)) | {"rule": {"disp": "玉の間南喰赤", "aka": 1}}
        again, played = read(log)
        features, actions = played.decisions.features, played.decisions.actions
        is_first = FEATURES.unpack(features, "wall") == 69
        is_first &= (actions["turn"] == 1) & (FEATURES.unpack(features, "moment") == 0)
        assert is_first.any() and not FEATURES.unpack(features[is_first], "drawn").any()
        starts = np.flatnonzero(again.events["type"] == EventType.ROUND)
        assert not (again.events["flags"][starts + 61] & TSUMOGIRI).any()


def test_a_converted_record_deals_fourteen_and_names_the_caller_as_the_target():
    for game in played_games(6, rules=MAJSOUL):
        log = [{"type": "start_game", "majsoul": {"game_length": "south", "uuid": UUID}}]
        for message in messages(game)[1:]:
            if log[-1]["type"] == "start_kyoku" and len(log[-1]["tehais"][log[-1]["oya"]]) == 13:
                log[-1]["tehais"][message["actor"]].insert(5, message["pai"])
            else:
                log.append(
                    message | ({"target": message["actor"]} if "consumed" in message else {})
                )
        again, played = read(log)
        assert (again.rules, rows(played)) == (MAJSOUL, rows(replay_game(game)))


def round_by_round(game):
    log = json.loads(as_tenhou6(game))
    return [json.dumps(log | {"log": [round]}, ensure_ascii=False) for round in log["log"]]


def changed(game, change):
    log, riichi, last = messages(game), set(), {}
    for message in log:
        riichi = set() if message["type"] == "start_kyoku" else riichi
        riichi |= {message["actor"]} if message["type"] == "reach_accepted" else set()
        change(message, last, riichi)
        last = message | {"declares": message["type"] == "dahai" and last["type"] == "reach"}
    return json.dumps(log).encode()


def deposits_in_draws(message, last, riichi):
    for seat in riichi if message["type"] == "ryukyoku" else ():
        message["deltas"][seat] -= 1000


def ronned_stick(message, last, riichi):
    if message["type"] == "hora" and last["declares"]:
        message["deltas"][message["actor"]] += 1000


def tsumogiri_after_calls(message, last, riichi):
    if last.get("type") in ("chi", "pon"):
        message["tsumogiri"] = True


URL = "https://tenhou.net/6/#json="
WRAPPED = {
    "URLs": lambda game: "\r\n".join(
        ["My game", *(URL + r for r in round_by_round(game))]
    ).encode(),
    "quoted URLs": lambda game: "\n\n".join(
        f"{URL}{quote(r)}&ts=0" for r in round_by_round(game)
    ).encode("utf-16"),
    "URLs in a list": lambda game: json.dumps(
        [URL + quote(r) for r in round_by_round(game)]
    ).encode(),
    "rounds in a list": lambda game: f"[{','.join(round_by_round(game))}]".encode(),
    "a round a line": lambda game: "\n".join(round_by_round(game)).encode(),
    "a browser's sentence": lambda game: b"This XML has no style.\r\n" + write(game, "mjlog"),
    "a wrong encoding": lambda game: (
        b'<?xml version="1.0" encoding="UTF-16"?>' + write(game, "mjlog")
    ),
}
MISSTATED = {
    "deposits in draws": deposits_in_draws,
    "a ronned riichi's stick": ronned_stick,
    "tsumogiri after calls": tsumogiri_after_calls,
    "no ura": lambda message, *_: message.pop("ura_markers", None),
}


@cache
def clean_rows(game, is_tenhou6):
    return rows(read(as_tenhou6(game) if is_tenhou6 else messages(game))[1])


@pytest.mark.parametrize("way", WRAPPED)
def test_a_game_in_an_awkward_wrapping_gives_the_same_decisions(way):
    for game in played_games(3):
        data = WRAPPED[way](game)
        assert rows(read(data)[1]) == clean_rows(game, recognise(data) == "tenhou6")


@pytest.mark.parametrize("way", MISSTATED)
def test_a_game_that_its_exporter_misstates_gives_the_same_decisions(way):
    logs = ((game, changed(game, MISSTATED[way])) for game in played_games(30))
    misstated = list(islice(((g, data) for g, data in logs if json.loads(data) != messages(g)), 6))
    assert misstated
    for game, data in misstated:
        assert rows(read(data)[1]) == clean_rows(game, False)


def test_a_payment_that_no_ura_could_give_is_refused():
    round = Round({1: "234567m23456p88s"}, "dora=1z .5 9s* . 1p ura=1z 1:ron")
    log = messages(Game(event_array(round.events), round.rules))
    (win,) = (message for message in log if message.pop("ura_markers", None))
    for points, is_possible in (3900, True), (7700, True), (8000, True), (12000, False):
        win["deltas"] = [0, points + 1000, 0, -points]
        game = read_game(json.dumps(log).encode(), "mjai", partial=True)
        if is_possible:
            assert replay_game(game).results["points"] == points
        else:
            with pytest.raises(ReplayError, match="12000"):
                replay_game(game)


def test_honba_that_is_stated_for_both_winners_is_paid_once():
    hands = {1: "234567m23456p88s", 2: "23p123m456m789s99m"}
    round = Round(hands, "dora=1z 1p 1:ron 2:ron", honba=2)
    log = messages(Game(event_array(round.events), round.rules))
    [each for each in log if each["type"] == "hora"][1]["deltas"] = [-1600, 0, 1600, 0]
    game = read_game(json.dumps(log).encode(), "mjai", partial=True)
    assert replay_game(game).results["changes"].sum(0).tolist() == [-2600, 1600, 1000, 0]


def test_shift_jis_is_named():
    with pytest.raises(Unreadable, match="Shift JIS"):
        read(as_tenhou6(played_games(1)[0]).decode().encode("shift_jis"))


def test_a_liable_seat_that_also_dealt_in_goes_unnamed():
    hands, feed = {1: "556677z123m9p178s"}, "5z 1:pon >9p 6z 1:pon >8s . 7z 1:pon >7s"
    for end, is_named in (". 1s", False), ("1s", True):
        round = Round(hands, f"{feed} {end} 1:ron")
        log = write(Game(event_array(round.events), round.rules), "mjlog")
        assert (b'paoWho="3"' in log) == is_named
        assert replay_game(read_game(log, "mjlog", partial=True)).results["liable"] == 3
    with pytest.raises(ReplayError, match="liable nobody in the log, seat 3 by the rules"):
        replay_game(read_game(log.replace(b' paoWho="3"', b""), "mjlog", partial=True))


def altered(game, dice):
    """With a discard's tile changed, a payment changed, or a move dropped."""
    events, claims = game.events.copy(), game.claims.copy()
    discards = np.flatnonzero(
        (events["type"] == EventType.DISCARD) & (events["flags"] & DECLARES_RIICHI == 0)
    )
    how = dice.choice(["tile", "payment", "drop"])
    if how == "tile":  # for one that no hand has held in this round
        at = dice.choice(discards)
        start = np.flatnonzero(events["type"][:at] == EventType.ROUND)[-1]
        events[at]["tile"] = dice.choice(
            sorted(
                set(range(34))
                - set(
                    events["tile"][start:at][
                        events["seat"][start:at] == events["seat"][at]
                    ].tolist()
                )
            )
        )
        events[at]["flags"] = 0
    elif how == "drop":
        moves = np.isin(events["type"], (EventType.DRAW, EventType.DISCARD, *CALLS))
        events = np.delete(
            events,
            dice.choice(np.flatnonzero(moves & (np.roll(events["type"], 1) != EventType.DORA))),
        )
    else:
        wins = np.flatnonzero(claims["winner"] >= 0)
        claims["changes"][dice.choice(wins), dice.randrange(game.rules.players)] += dice.choice(
            [-300, 100, 400, 2000]
        )
    return replace(game, events=events, claims=claims)


UNSTATED_RULES = {
    "mjai": lambda game: write_mjai(replace(game, rules=Rules()), game.claims, finished=True),
    "tenhou6": lambda game: as_tenhou6(game).replace("鳳南喰赤".encode(), b"South"),
    "majsoul": as_majsoul,
}


@pytest.mark.parametrize("format", UNSTATED_RULES)
def test_no_ruleset_makes_an_altered_game_legal(format):
    dice, rules = random.Random(0), replace(MAJSOUL, kiriage=True, bankruptcy=False)
    for game in played_games(24, rules=rules)[list(UNSTATED_RULES).index(format) :: 3]:
        assert read(UNSTATED_RULES[format](game), decisions=False)[1].scores == game.final_scores
        with pytest.raises((Unreadable, ReplayError)):
            read(UNSTATED_RULES[format](altered(game, dice)))


def test_a_toml_file_alters_a_preset(tmp_path):
    file = tmp_path / "club.toml"
    file.write_bytes('\ufeff# Our club\r\n\r\nPreset = "MLeague"\r\nred-fives = false\r\n'.encode())
    assert load_rules(file) == replace(MLEAGUE, red_fives=False)
    for text, fault in ("kiriaje = true", "Did you mean kiriage"), ("kiriage = 3", "true or false"):
        file.write_text(text)
        with pytest.raises(UsageError, match=f"club.toml: .*{fault}"):
            load_rules(file)


def test_the_index_names_rulesets_and_filters_choose_by_them(tmp_path, run):
    (logs := tmp_path / "logs").mkdir()
    (logs / "league.json").write_text(json.dumps(messages(with_kiriage())))
    (logs / "tenhou.xml").write_bytes(write(played_games(1, seed=1)[0], "mjlog"))
    (logs / "record.json").write_bytes(as_majsoul(played_games(1, 2, MAJSOUL)[0]))
    (logs / "three.xml").write_bytes(write(played_games(1, 3, RULESETS["tenhou3"])[0], "mjlog"))
    assert build(tmp_path, logs)["skipped"] == {"three players": 1}
    games = Index(tmp_path / "shards").games.select("ruleset", "rule_changes").collect()
    assert sorted(games.rows()) == [("majsoul", []), ("tenhou", []), ("tenhou", ["kiriage=true"])]
    summary = run(inspect.main, "--data", tmp_path)
    assert (summary["rulesets"], summary["rule_changes"]) == (
        {"tenhou": 2, "majsoul": 1},
        {"kiriage=true": 1},
    )
    chosen = Stream(tmp_path / "shards", "all", 64, where="ruleset = 'majsoul' AND seat = 1")
    assert 0 < chosen.rows < summary["decisions"] / 4
    for flags, count in {"--ruleset tenhou": 2, "--with-rule Kiriage=True": 1}.items():
        assert build(tmp_path, *flags.split(), "--rebuild")["games"] == count
    three = build(tmp_path, "--players", 3, "--rebuild")
    assert (three["games"], three["skipped"]) == (1, {"four players": 3})
    assert run(inspect.main, "verify", "--data", tmp_path)["ok"]
    assert set(Index(tmp_path / "shards").rounds.collect()["seat"].list.len()) == {3}
    build(tmp_path, "--players", 4, "--rules", "tenhou3", code=2)
    assert "majsoul3" in build(tmp_path, "--players", 3, "--ruleset", "majsoul", code=2)["error"]

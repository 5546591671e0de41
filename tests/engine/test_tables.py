"""The tables in lock step, without the simulator's face on them."""

import numpy as np
import pytest

from mj_engine import (
    FEATURES,
    HIDDEN,
    RULESETS,
    Choice,
    Ending,
    EventType,
    Game,
    IllegalAction,
    Simulator,
    replay_game,
)
from mj_engine.drivers.simulator.stepping import Pause
from mj_engine.drivers.simulator.tables import Tables, position_after
from mj_engine.features.facts import FACTS
from mj_engine.rules.events import KANS
from tests.engine.walls import answer, walls_of
from tests.games import answers, play_out, played_games

THREE = RULESETS["tenhou3"]


def started(count, rules=RULESETS["tenhou"], **ways):
    tables = Tables(count, rules, **ways)
    tables.seat_games(100 + tables.all, tables.all, stride=count)
    tables.step()
    return tables


def step(tables, which=None):
    tables.step(*answers(tables.pending(tables.all if which is None else which)), which=which)


@pytest.mark.parametrize("rules", RULESETS.values(), ids=RULESETS)
def test_games_that_end_and_begin_inside_a_step_are_those_that_replay(rules):
    tables, rounds = started(3, rules), {game: [] for game in range(6)}
    while tables.news["game"].min() < 6:
        games = tables.news["game"].copy()
        step(tables)
        for table in np.flatnonzero((tables.news["ends_round"] > 0) & (games < 6)):
            rounds[games[table]].append(tables.news[table].copy())
    logs = play_out(Simulator(range(100, 106), rules=rules, record=True))
    for told, log in zip(rounds.values(), logs, strict=True):
        played, seats = replay_game(log, decisions=False), range(rules.players)
        assert played.finished and played.scores == log.final_scores
        assert [each["ends_game"] for each in told] == [0] * (len(told) - 1) + [1]
        assert told[-1]["ranks"][: rules.players].tolist() == list(played.ranks)
        assert len(told) == played.results["round"].max() + 1
        for number, each in enumerate(told):
            results = played.results[played.results["round"] == number]
            change = results["changes"].sum(0) - 1000 * results["sticks_paid"][0].astype(int)
            assert (each["after"]["scores"] - each["before"]["scores"] == change).all()
            assert all(each["before"][name] == results[name][0] for name in ("number", "honba"))
            assert each["before"] == told[number - 1]["after"] or not number
            rons = results[results["ending"] == Ending.RON]
            for name, who in ("won", results["winner"]), ("dealt_in", rons["source"]):
                assert [each[name][seat] for seat in seats] == [seat in who for seat in seats]


def test_the_same_seeds_give_the_same_rows_on_any_number_of_threads():
    one, three = (started(200, threads=n, luck=True, facts=True) for n in (1, 3))
    for _ in range(150):
        step(one)
        three.begin_step(*answers(three.pending(three.all)))
        three.wait()
        for name, buffer in one.buffers.items():
            assert np.array_equal(buffer, three.buffers[name]), name
    assert (one.rows.actions["round"] > 0).mean() > 0.9


def test_an_illegal_answer_changes_no_table():
    tables = started(2)
    before, (choices, tiles) = tables.copies(tables.all), answers(tables.pending(tables.all))
    with pytest.raises(IllegalAction, match="row 1"):
        tables.step([choices[0], Choice.PON], tiles)
    assert np.array_equal(tables.copies(tables.all), before)


def cuts(rules):
    """Games, each with places within its rounds: after a draw or a discard, and around kans."""
    for game in played_games(4, rules=rules):
        types = game.events["type"]
        usual = np.flatnonzero(np.isin(types, (EventType.DRAW, EventType.DISCARD)))[::97]
        kans = np.flatnonzero(np.isin(types, (*KANS, EventType.KITA)))[::3]
        yield from ((game, at + 1) for at in (*usual, *kans))


def round_of(tables):
    return tables.matches["events"][0, : tables.matches["event_count"][0]]


@pytest.mark.parametrize("rules", [RULESETS["tenhou"], THREE], ids=["four", "three"])
def test_a_position_with_its_wall_goes_on_as_its_game_did(rules):
    tables = Tables(1, rules, pause=Pause.AFTER_ROUND)
    for game, at in cuts(rules):
        start = np.flatnonzero(game.events["type"][:at] == EventType.ROUND)[-1]
        script = game.events[start:].tolist()
        tables.seat_positions(position_after(game.events[:at], rules))
        tables.give_walls(walls_of(game)[script[0][-1], script[1][-1]][None])
        tables.step()
        while len(tables.asked(tables.all)):
            tables.step(*answer(script, len(round_of(tables)), tables.rows.actions["seat"][0]))
        assert round_of(tables).tolist() == script[: len(round_of(tables))]
        assert len(round_of(tables)) > at - start and tables.news["ends_round"]


@pytest.mark.parametrize("rules", [RULESETS["tenhou"], THREE], ids=["four", "three"])
def test_a_position_with_a_seed_goes_on_with_the_tiles_that_were_left(rules):
    tables, others = Tables(1, rules, pause=Pause.AFTER_ROUND), 0
    for seed, (game, at) in enumerate(cuts(rules)):
        start = np.flatnonzero(game.events["type"][:at] == EventType.ROUND)[-1]
        tables.seat_positions(position_after(game.events[:at], rules), seeds=seed)
        tables.step()
        while len(tables.asked(tables.all)):
            step(tables)
        events = np.concatenate([game.events[:start], round_of(tables)])
        replay_game(Game(events, rules), decisions=False)
        others += events.tolist() != game.events[: len(events)].tolist()
    assert others > 0.8 * seed


def test_the_critics_facts_are_those_of_the_hands():
    tables, parts = started(32, facts=True), []
    for _ in range(80):
        step(tables)
        parts.append([tables.buffers[name].copy() for name in ("features", "hidden", "facts")])
    features, hidden, facts = map(np.concatenate, zip(*parts, strict=True))
    each, own, by_discard = (facts.view(FACTS)[:, 0][name] for name in FACTS.names)

    def seen(name):
        return FEATURES.unpack(features, name).astype(int)

    hands, reds, waits = (
        HIDDEN.unpack(hidden, f"opponent_{name}").astype(int)
        for name in ("hand", "red_five", "waits")
    )
    wall, hand = seen("unseen") - hands.sum(1), seen("hand")
    deadly, suits = (
        waits * (seen("safe") < 2) * (hand > 0)[:, None],
        hands[..., :27].reshape(-1, 3, 3, 9),
    )
    han = seen("seat_wind") + seen("round_wind") + (np.arange(34) >= 31)
    keeps = seen("keeps_shanten")[:, None]
    for found, expected in [
        (each["dora"], (hands * seen("dora")[:, None] + reds).sum(2)),
        (each["live_waits"], (waits * wall[:, None]).sum(2)),
        (each["waits_held_by_others"], (waits * (hands.sum(1, keepdims=True) - hands)).sum(2)),
        (each["dangerous_kinds"], deadly.sum(2)),
        (each["dangerous_keepers"], 240 * (deadly * keeps).sum(2) // keeps.sum(2).clip(1)),
        (each["genbutsu"], ((seen("safe") == 2) * hand[:, None]).sum(2)),
        (each["holds_accepted"], (hands * seen("accepted")[:, None]).sum(2)),
        (each["dragon_pairs"], (hands[..., 31:] == 2).sum(2)),
        (each["orphans"], suits[..., ::8].sum((2, 3)) + hands[..., 27:].sum(2)),
        (each["off_suit"], suits.sum((2, 3)) - suits.sum(3).max(2)),
        (own["live_accepted"], (seen("accepted") * wall).sum(1)),
        (own["live_winners"], ((seen("wait_han") > 1) * wall).sum(1)),
        (own["live_dora"], (seen("accepted") * wall * seen("dora")).sum(1)),
        (own["value_pairs"], (han * (hand == 2)).sum(1)),
        (by_discard[:, :3], deadly),
        (by_discard[:, 4], seen("acceptance")),
    ]:
        assert expected.any() and np.array_equal(found, expected)

"""Replay as a judge of logs, and as the source of labels."""

from dataclasses import replace

import numpy as np
import pytest

from mj_engine import Choice, EventType, ReplayError, replay_game
from mj_engine.rules.events import event
from tests.engine.script import Round
from tests.games import played_games

CHI = "23m147p147s12345z"
PON = "11m258p258s12345z"


def labels(round):
    actions = round.replay().decisions.actions
    return [
        (seat, Choice(choice).name.lower()) for seat, choice in actions[["seat", "choice"]].tolist()
    ]


def test_a_declined_call_is_a_pass():
    assert labels(Round({1: CHI, 2: PON}, "1m 7z>")) == [(0, "discard"), (1, "pass"), (2, "pass")]
    assert labels(Round({1: CHI, 2: PON}, "1m 1:chi_low")) == [
        (0, "discard"),
        (1, "chi_low"),
        (2, "pass"),
    ]


def test_a_stronger_call_hides_what_another_seat_chose():
    assert labels(Round({1: CHI, 2: PON}, "1m 2:pon")) == [(0, "discard"), (2, "pon")]


def test_a_forced_discard_is_no_decision():
    rows = labels(Round({0: "234567m23456p88s"}, "9s* .7"))
    assert [choice for seat, choice in rows if seat == 0] == ["riichi"]


def test_a_disconnected_seat_makes_no_rows_until_it_returns():
    round = Round({0: CHI}, ".12")
    round.events.insert(-24, event(EventType.LEAVE, 0))
    round.events.insert(-8, event(EventType.RETURN, 0))
    actions = round.replay().decisions.actions
    assert actions["turn"][(actions["seat"] == 0) & (actions["choice"] == 0)].tolist() == [3]


def test_outcomes_are_those_of_the_round_and_game():
    for game in played_games(6):
        played = replay_game(game)
        starts = game.events["value"][game.events["type"] == EventType.SCORE].reshape(-1, 4)
        actions, outcomes = played.decisions.actions, played.decisions.outcomes
        order = (actions["seat"][:, None] + np.arange(4)) % 4
        inner = actions["round"] < len(starts) - 1
        changes = np.diff(starts, axis=0)[actions["round"][inner, None], order[inner]]
        assert (outcomes["round_change"][inner] * 100.0 == changes).all()
        assert (outcomes["final_rank"] == np.array(played.ranks)[order]).all()
        assert outcomes["won"][actions["choice"] == Choice.WIN].mean() > 0.9  # triple rons aside


@pytest.mark.parametrize("field", ["changes", "points", "han", "fu", "yaku"])
def test_a_wrong_claim_is_named(field):
    game = played_games(1)[0]
    claims, index = game.claims.copy(), np.flatnonzero(game.claims["winner"] >= 0)[0]
    claims[field][index] += 10
    with pytest.raises(ReplayError, match=f"{field} .* in the log") as caught:
        replay_game(replace(game, claims=claims))
    assert caught.value.round == claims["round"][index]
    assert game.events["type"][caught.value.event] == EventType.WIN


def test_wrong_final_scores_and_wrong_starts_are_refused():
    game = played_games(1)[0]
    with pytest.raises(ReplayError, match="the log ends the game"):
        replay_game(replace(game, final_scores=(25000,) * 4))
    for type in EventType.ROUND, EventType.HONBA, EventType.STICKS, EventType.SCORE:
        events = game.events.copy()
        events["value"][np.flatnonzero(events["type"] == type)[-1]] += 1
        with pytest.raises(ReplayError, match="does not follow from the round before"):
            replay_game(replace(game, events=events))


def test_no_damage_to_the_events_gets_past_the_checks():
    """Bounds checks are on in the tests, so a stray index would be an IndexError."""
    random, game, refused = np.random.default_rng(0), played_games(1)[0], 0
    for _ in range(1500):
        events = game.events[:700].copy()
        at, other = random.integers(len(events), size=2)
        field = random.choice(["type", "seat", "tile", "flags", "value", "swap", "drop"])
        if field == "swap":
            events[[at, other]] = events[[other, at]]
        elif field == "drop":
            events = np.delete(events, at)
        else:
            events[field][at] = random.choice([random.integers(-128, 128), random.integers(20)])
        try:
            replay_game(replace(game, events=events, final_scores=None))
        except ReplayError as error:
            refused += 1
            assert 0 <= error.event < len(events)
    assert refused > 750

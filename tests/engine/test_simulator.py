import itertools

import numpy as np
import pytest

from mj_engine import FEATURES, Choice, EventType, IllegalAction, Rules, Simulator, replay_game
from mj_engine.drivers.simulator.walls import tile_set
from tests.engine.walls import simulated
from tests.games import answers, play_out, played_games


def as_bytes(games):
    return [(game.events.tobytes(), game.final_scores) for game in games]


@pytest.mark.parametrize(("tables", "threads"), [(1, 1), (7, 1), (200, 3)])
def test_a_seed_gives_one_game_at_any_batch_size_and_thread_count(tables, threads):
    games = play_out(
        Simulator(range(max(tables, 3) + 2), tables=tables, threads=threads, record=True)
    )
    assert as_bytes(games) == as_bytes(played_games(len(games)))


def test_walls_depend_on_seed_round_and_honba_alone():
    def deals(game):
        starts = np.flatnonzero(game.events["type"] == EventType.ROUND)
        return {
            tuple(game.events["value"][at : at + 2]): game.events["tile"][at : at + 60].tobytes()
            for at in starts
        }

    first, second = (
        deals(play_out(Simulator([5], record=True), seed=style)[0]) for style in (1, 2)
    )
    shared = first.keys() & second.keys()
    assert first.keys() != second.keys() and len(shared) > 2
    assert all(first[key] == second[key] for key in shared)
    assert len({*first.values(), *deals(played_games(1)[0]).values()}) > len(first) + 3


def test_every_tile_is_as_likely_to_be_dealt():
    hands = FEATURES.unpack(Simulator(range(4000), tables=4000).pending.features, "hand").sum(0)
    expected = 4000 * 14 / 34
    assert ((hands - expected) ** 2 / expected).sum() < 64  # chi-squared, 33 degrees, p = 0.001


@pytest.mark.parametrize(
    "rules", [Rules(), Rules(red_fives=False, open_tanyao=False, hanchan=False)]
)
@pytest.mark.parametrize("sense", [0, 1])
def test_games_conserve_points_and_satisfy_replay(rules, sense):
    for game in play_out(Simulator(range(60), rules=rules, record=True), sense=sense):
        played = replay_game(game, decisions=False)  # which also counts every tile
        assert played.finished and sum(played.scores) == 100_000
        assert played.scores == game.final_scores


def test_given_walls_and_moves_give_the_same_game():
    assert as_bytes(simulated(played_games(12))) == as_bytes(played_games(12))


def test_single_rounds_and_restarts():
    simulator, finished = Simulator(itertools.count(), tables=8, rounds=1), []
    while len(finished) < 30:
        assert set(simulator.pending.table) == set(range(8))
        assert not simulator.pending.actions["round"].any()
        finished += simulator.step(*answers(simulator.pending)).games["seed"].tolist()
    assert len(set(finished)) == len(finished)


@pytest.mark.parametrize(
    ("choice", "tile", "flags"),
    [
        (Choice.PON, 0, -1),
        (Choice.PASS, 0, -1),
        (99, 0, -1),
        (-1, 0, -1),
        (0, 37, -1),
        (0, -5, -1),
        (0, None, -1),
        (0, "held", 64),
    ],
)
def test_an_illegal_action_names_its_row_and_changes_nothing(choice, tile, flags):
    simulator = Simulator(range(4), record=True)
    choices, tiles = answers(simulator.pending)
    if tile is None:
        tile = next(
            k for k in range(34) if not simulator.pending.actions["legal_discards"][2] >> k & 1
        )
    choices[2], tiles[2] = choice, tiles[2] if tile == "held" else tile
    with pytest.raises(
        IllegalAction, match=r"row 2 \(game 2, round 0, seat 0\).*is not legal"
    ) as caught:
        simulator.step(choices, tiles, np.array([-1, -1, flags, -1]))
    assert caught.value.row == 2
    assert as_bytes(play_out(simulator)) == as_bytes(played_games(4))


def test_wrong_arguments_are_refused():
    with pytest.raises(ValueError, match="2 integers"):
        Simulator(range(2)).step([0], [0])
    with pytest.raises(ValueError, match="orders of the 136 tiles"):
        Simulator([0], walls=lambda *_: [np.sort(tile_set(Rules()))[::-1] * 0])
    with pytest.raises(ValueError, match="a seed must be"):
        Simulator([-1])

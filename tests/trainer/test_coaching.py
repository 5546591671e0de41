"""Playouts, and the coach that is made from them."""

import numpy as np
import pytest
import torch

from benchmarks import costs
from mj_agent import load_model
from mj_agent.coach.coach import load_coach
from mj_agent.coach.playouts import Positions, play_out
from mj_agent.commands import ask
from mj_agent.model.moves import MOVES, move_numbers
from mj_agent.players.model import ModelPlayer
from mj_agent.players.player import Questions
from mj_engine import RULESETS, Choice, Rules, Simulator
from mj_trainer.coaching.__main__ import main
from mj_trainer.coaching.fitting import Samples, fit


@pytest.mark.parametrize("rules", [Rules(hanchan=False), RULESETS["tenhou3"]])
def test_a_playout_of_the_players_own_move_ends_as_its_game_did(rules):
    model = load_coach("coach" if rules.players == 4 else "coach3").player
    player, simulator = ModelPlayer([model]), Simulator(range(8), tables=8, rules=rules)
    for _ in range(30):
        simulator.step(*player.decide(Questions.of(simulator.pending)))
    pending = simulator.pending
    assert len(pending) == 8  # no table asks two seats at once
    tables, seats = simulator._tables.copies(pending.table), pending.actions["seat"]
    choices, tiles, _ = player.decide(Questions.of(pending))
    positions = Positions(rules, tables, pending.features, pending.actions, pending.game)
    moves = move_numbers(choices, tiles)[:, None]
    whole, short = (
        play_out(model, positions, moves, whole_game=way)[:, 0] for way in (True, False)
    )

    ranks, winners = np.zeros((8, 4), int), {}
    while len(simulator.pending):
        ended = simulator.step(*player.decide(Questions.of(simulator.pending)))
        ranks[ended.games["game"]] = ended.games["ranks"]
        for game in ended.result_games:
            winners.setdefault(game, ended.results["winner"][ended.result_games == game])
    assert whole["final_place"].tolist() == ranks[pending.game, seats].tolist()
    assert short["won"].tolist() == [
        s in winners[g] for g, s in zip(pending.game, seats, strict=True)
    ]
    assert short["won"].any() and (short["points"][short["won"] > 0] > 0).all()
    assert short["place"] == pytest.approx(whole["place"], abs=1e-4)
    assert short["place"][short["won"] > 0].mean() < short["place"][short["won"] == 0].mean()


def test_fitting_finds_a_cost_under_noise_and_luck():
    torch.manual_seed(0)
    count = 20_000
    situations, moves = torch.randn(count, 3), torch.randn(count, 4, 3)
    luck = torch.randn(count, 4, 24)
    place = 0.3 * moves[..., 0] + luck[..., 5] + 5 * torch.randn(count, 1) + torch.randn(count, 4)
    outcomes = torch.cat([place[..., None], torch.randn(count, 4, 3)], -1)
    tried, games = torch.ones(count, 4), torch.arange(count) // 10
    samples = Samples(situations, moves, tried, outcomes, luck, torch.zeros(count), games)
    _, scores = fit(samples, epochs=20)
    assert scores["slope"] == pytest.approx(1, abs=0.3)
    assert scores["explained"] == pytest.approx(0.09 / 1.09, abs=0.04)
    assert scores["luck"] == pytest.approx(1 / 2.09, abs=0.06)


def test_a_coach_is_made_and_used(run, tmp_path):
    flags = "--games", 12, "--epochs", 1, "--workers", 1, "--data", tmp_path
    made = run(main, "starter3", *flags)
    (part,) = (tmp_path / "runs/coach/playouts").iterdir()
    written = part.stat().st_mtime_ns
    assert run(main, "starter3", *flags)["positions"] == made["positions"] > 200
    assert part.stat().st_mtime_ns == written
    assert "another player" in run(main, "starter", *flags, code=1)["error"]
    question = "1199m23445p4567s4z", "--coach", made["coach"]
    assert len(run(ask.main, *question, "--players", 3)["moves"]) == 12
    assert "a coach for 3 players" in run(ask.main, *question, code=1)["error"]
    assert (
        "not an mjforge coach"
        in run(ask.main, *question[:2], tmp_path / "runs/coach/player.safetensors", code=1)["error"]
    )
    assert load_model(tmp_path / "runs/coach/player.safetensors").players == 3


@pytest.mark.parametrize("name", ["coach", "coach3"])
def test_the_costs_that_we_ship_are_borne_out_by_play(name):
    rows = costs.measure(load_coach(name), range(10**8, 10**8 + 60), 300, whole_game=False)
    small, large = rows[rows["places"] < 0.03], rows[rows["places"] >= 0.06]
    for band in small, large:
        margin = 3 * band["round"].std() / len(band) ** 0.5
        assert band["round"].mean() == pytest.approx(band["places"].mean(), abs=margin)
    assert large["round"].mean() > small["round"].mean() + 0.05


def test_every_move_has_its_number():
    assert [move_numbers(*move) for move in MOVES] == list(range(len(MOVES)))
    assert move_numbers(Choice.PON, 5) == move_numbers(Choice.PON, -1)

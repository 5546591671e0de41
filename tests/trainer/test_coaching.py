"""Making a coach, and opening those of earlier releases."""

import pytest
import torch

from mj_agent import load_model
from mj_agent.commands import ask
from mj_agent.model import checkpoint
from mj_agent.model.moves import MOVES, move_numbers
from mj_agent.search.coach import load_coach
from mj_agent.search.estimate import HARMS
from mj_agent.search.hands.model import HandModel
from mj_agent.search.playouts import LUCKS
from mj_datasets import Dataset
from mj_engine import RULESETS, Choice
from mj_etl.formats import write_game
from mj_trainer.coaching.__main__ import main
from mj_trainer.coaching.estimates import fit
from mj_trainer.coaching.hands import learn_hands
from tests.built import build
from tests.games import played_games


@pytest.fixture(scope="module")
def shards(tmp_path_factory):
    (logs := (folder := tmp_path_factory.mktemp("three")) / "logs").mkdir()
    for number, game in enumerate(played_games(6, rules=RULESETS["tenhou3"])):
        (logs / f"{number}.xml").write_bytes(write_game(game, "mjlog"))
    build(folder, logs, "--players", 3)
    return folder / "shards"


def test_fitting_finds_a_cost_and_its_spread_under_noise_and_luck():
    torch.manual_seed(0)
    traits = torch.zeros(4000, 13)
    traits[:, 0], traits[::2, 1] = 1, 1
    harms = torch.tensor(HARMS).float()[torch.randint(len(HARMS), (4000,))]
    true = (0.02 + 0.04 * traits[:, 1]) * harms + 0.05 * torch.randn(4000)
    luck = torch.randn(4000, 32, LUCKS)
    lost = true[:, None] + 0.3 * luck[..., 2] + 0.2 * torch.randn(4000, 32)
    estimate = fit({"traits": traits, "lost": lost, "luck": luck})
    guesses, doubts = estimate(traits[:2]).tolist()
    assert guesses == pytest.approx([0.06, 0.02], abs=0.005)
    assert doubts == pytest.approx([0.05, 0.05], abs=0.005)
    assert estimate.luck_worth.tolist() == pytest.approx(0.3 * torch.eye(LUCKS)[2], abs=0.01)


def test_the_hand_model_learns_and_a_finished_job_is_not_done_again(shards, tmp_path):
    def learned(epochs):
        torch.manual_seed(0)
        return learn_hands(
            model := HandModel(3), Dataset(shards), epochs, tmp_path / "state"
        ), model

    (first, _), (later, model) = learned(0.1), learned(6)
    written = (tmp_path / "state").stat().st_mtime_ns
    assert later < first - 0.5 and torch.equal(learned(6)[1].affinity, model.affinity)
    assert (tmp_path / "state").stat().st_mtime_ns == written


def test_a_coach_is_made_and_used(run, shards, tmp_path):
    flags = "--games", 9, "--shards", shards, "--workers", 1, "--data", tmp_path
    made = run(main, "starter3", *flags)
    (part,) = (tmp_path / "runs/coach/playouts").iterdir()
    written = part.stat().st_mtime_ns
    assert run(main, "starter3", *flags)["playouts"] == made["playouts"] > 500
    assert part.stat().st_mtime_ns == written
    assert "Use starter3" in run(main, "starter", *flags, code=1)["error"]
    question = "1199m23445p4567s4z", "--playouts", 200, "--coach", made["coach"]
    assert len(run(ask.main, *question, "--players", 3)["moves"]) == 12
    assert "a coach for 3 players" in run(ask.main, *question, code=1)["error"]
    other = tmp_path / "runs/coach/hands.safetensors"
    assert "not an mjforge coach" in run(ask.main, *question[:-1], other, code=1)["error"]


@pytest.mark.parametrize("version", [1, 2])
def test_a_coach_with_a_network_of_costs_opens_with_its_own_player(run, tmp_path, version):
    player = load_model("starter1")
    weights = {f"player.{name}": each for name, each in player.network.state_dict().items()}
    weights["costs.usual_stakes"] = torch.zeros(6)
    described = {"player": checkpoint.describe(player), "costs": [9, 9, 6, 8], "history": {"a": 1}}
    checkpoint.write_tensors(
        tmp_path / "old", weights, "mjforge.coach", described | {"version": version}
    )
    coach = load_coach(tmp_path / "old")
    assert coach.history == {"a": 1} and coach.player.settings == player.settings
    asked = "123456789m12355p", "--turn", 17, "--playouts", 400, "--coach", tmp_path / "old"
    assert run(ask.main, *asked)["moves"][0]["playouts"]


def test_every_move_has_its_number():
    assert [move_numbers(*move) for move in MOVES] == list(range(len(MOVES)))
    assert move_numbers(Choice.PON, 5) == move_numbers(Choice.PON, -1)

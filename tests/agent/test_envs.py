from dataclasses import replace

import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from gymnasium.wrappers.vector import RecordEpisodeStatistics
from pettingzoo.test import api_test, seed_test

from examples import maskable_ppo
from mj_agent import load_model
from mj_agent.envs import MOVES, SeatEnv, SeatVectorEnv, TableEnv
from mj_common.errors import MjError
from mj_engine import RULESETS, Choice, Rules
from mj_engine.rules.decisions import ACTION

EAST_ONLY = Rules(hanchan=False)


@pytest.mark.filterwarnings("ignore::UserWarning")  # it advises against any dictionary of spaces
@pytest.mark.parametrize("rules", ["tenhou", "majsoul3"])
def test_pettingzoos_own_tests(rules):
    api_test(TableEnv(rules=rules), num_cycles=400)
    seed_test(lambda: TableEnv(rules=rules, packed=True), num_cycles=100)


def test_gymnasiums_own_test():
    check_env(SeatEnv(), skip_render_check=True)


@pytest.mark.parametrize("reward", ["place", "points"])
def test_a_tables_rewards_add_up_to_the_result(reward):
    table, random = TableEnv(rules=EAST_ONLY, reward=reward, packed=True), np.random.default_rng(0)
    table.reset(seed=1)
    with pytest.raises(ValueError, match="seat_0 may take one of"):
        table.step(MOVES.index((Choice.PASS, -1)))
    earned, results = dict.fromkeys(table.agents, 0), {}
    for agent in table.agent_iter():
        seen, gain, is_over, _, results[agent] = table.last()
        earned[agent] += gain
        legal = np.flatnonzero(seen["action_mask"])
        table.step(None if is_over else max(random.choice(legal, 3)))
    assert sorted(result["place"] for result in results.values()) == [1, 2, 3, 4]
    for agent, result in results.items():
        due = 2.5 - result["place"] if reward == "place" else (result["score"] - 25_000) / 10_000
        assert earned[agent] == pytest.approx(due)


@pytest.mark.parametrize("reward", ["place", "points"])
def test_a_model_beats_random_players_through_the_vector_environment(reward):
    rules, model = replace(RULESETS["tenhou3"], hanchan=False), load_model("starter3")
    tables = RecordEpisodeStatistics(
        SeatVectorEnv(8, "random", rules=rules, reward=reward, packed=True)
    )
    anything = np.zeros(8, ACTION)
    for name in "legal_choices", "legal_discards", "legal_riichis", "legal_kans":
        anything[name] = -1
    (rows, info), places = tables.reset(seed=0), []
    while len(places) < 20:
        logs = model.predict(rows, anything, forecasts=False).log_policy()
        rows, _, is_over, _, info = tables.step(
            np.where(info["action_mask"], logs, -np.inf).argmax(1)
        )
        assert rows in tables.observation_space and not info["illegal"].any()
        assert rows.any(1).tolist() == (~is_over).tolist()
        if is_over.any():
            places += info["place"][is_over].tolist()
            due = 2 - info["place"] if reward == "place" else (info["score"] - 35_000) / 10_000
            assert info["episode"]["r"][is_over] == pytest.approx(due[is_over])
    assert np.mean(places) < 1.4


def test_what_cannot_be_is_said():
    seat = SeatEnv()
    seat.reset(seed=0)
    assert seat.step(int(seat.action_masks().argmin()))[-1]["illegal"]
    with pytest.raises(ValueError, match="from 0 to 108"):
        seat.step(109)
    with pytest.raises(MjError, match="Use starter3"):
        SeatEnv("starter", rules="tenhou3")
    with pytest.raises(ValueError, match="'place' or 'points'"):
        TableEnv(reward="rank")


def test_another_librarys_ppo_trains():
    agent = maskable_ppo.train(1024)
    assert agent.num_timesteps == 1024 and len(agent.ep_info_buffer) > 0
    assert 0 < agent.logger.name_to_value["train/approx_kl"] < 1

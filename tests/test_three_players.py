"""Three players, through each command."""

import json
import subprocess
from functools import partial
from pathlib import Path

import pytest

from mj_agent import ask, load_model
from mj_agent.arena import match
from mj_agent.commands import arena
from mj_agent.commands import ask as ask_command
from mj_datasets import Index
from mj_datasets.commands import inspect
from mj_engine import RULESETS, EventType, Simulator
from mj_etl.formats import replay_log
from mj_trainer.commands import evaluate, rl, train
from tests.built import build, small_data, write_logs
from tests.games import played_games
from tests.hosts import MJ_BOT, BotProcess, play_in_riichienv

THREE = RULESETS["tenhou3"]
HAND = "19m23406p3458s114z"


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("three")
    build(
        folder,
        write_logs(folder / "logs", played_games(24, rules=THREE), ids=False),
        "--players",
        3,
    )
    return folder


def test_a_dataset_is_shown_and_trained_on(data, run):
    kita = (
        Index(data / "shards")
        .decisions.filter(choice="kan", tile="4z")
        .collect()
        .row(0, named=True)
    )
    place = [kita[name] for name in ("game_id", "round", "seat", "turn")]
    shown = run(inspect.main, "show", *place, "--data", data)
    assert len(shown["table"]["players"]) == 3 and "Across" not in shown["said"]
    card = run(inspect.main, "report", "--data", data)
    assert card["ok"] and b"from three-player riichi" in Path(card["report"]).read_bytes()
    model = run(train.main, "all", "--steps", 30, "--batch-size", 256, "--data", data)["run"]
    assert load_model(model).players == 3
    scores = run(evaluate.main, model, "--split", "all", "--data", data)
    assert scores["discard"]["top1"] > 0.25 and scores["chi"]["n"] == 0
    assert scores["tenpai"]["n"] == 2 * scores["value"]["n"]


def test_a_model_refuses_the_other_number_and_says_which_to_use(data, run, tmp_path_factory):
    four = small_data(tmp_path_factory)
    for main, arguments, remedy in [
        (evaluate.main, ["starter", "--data", data], "starter3"),
        (evaluate.main, ["starter3", "--data", four], "starter"),
        (train.main, ["all", "--init", "starter", "--data", data], "starter3"),
        (train.main, ["all", "--teacher", "starter", "--data", data], "starter3"),
        (rl.main, ["ppo", "--init", "starter", "--rules", "majsoul3", "--data", data], "starter3"),
        (arena.main, ["starter", "rule", "--rules", "tenhou3", "--data", data], "starter3"),
        (arena.main, ["starter", "starter3", "--data", data], "starter"),
        (ask_command.main, [HAND, "--model", "starter", "--players", 3], "starter3"),
    ]:
        assert f"Use {remedy}, or" in run(main, *arguments, code=1)["error"], arguments


def test_the_arena_plays_each_seed_three_times_and_2_is_even(run, tmp_path):
    flags = "--games", 10, "--data", tmp_path
    even = run(arena.main, "rule", "rule", "--rules", "majsoul3", *flags, "--save", tmp_path / "g")
    assert (even["games"], even["mean_rank"], len(even["placements"])) == (12, 2, 3)
    games = [replay_log(file.read_bytes(), "mjlog")[0] for file in (tmp_path / "g").iterdir()]
    assert {game.rules for game in games} == {RULESETS["majsoul3"]} and len(games) == 12
    assert all(EventType.KITA in game.events["type"] for game in games)
    uneven = run(
        arena.main, "starter3", "random", "--until-sure", "--games", 300, "--data", tmp_path
    )
    assert (uneven["rules"], uneven["verdict"]) == ("tenhou3", "stronger") and uneven[
        "mean_rank"
    ] < 1.2


def test_self_play_takes_starter3_and_keeps_its_rules(run, tmp_path, monkeypatch):
    monkeypatch.setattr(match, "Simulator", partial(Simulator, rounds=1))
    (file := tmp_path / "club.toml").write_text('preset = "majsoul3"\ntsumo_loss = false\n')
    flags = "--steps", 3, "--rollout", 512, "--batch-size", 256, "--actors", 0, "--trial-games", 9
    result = run(rl.main, "ppo", "--rules", file, *flags, "--iterations", 1, "--data", tmp_path)
    model = load_model(result["run"])
    assert (model.players, model.history[-1]["settings"]["rules"]) == (
        3,
        "majsoul3@tsumo_loss=false",
    )
    assert result["best"]["games"] == 18 and result["best"]["high"] <= 3


def test_a_question(run):
    given = run(
        ask_command.main,
        HAND,
        "--rules",
        "tenhou3",
        "--indicator",
        "1m",
        "--kita",
        "left:1",
        "--playouts",
        200,
    )
    assert given["dora"] == ["9m"] and given["kita"] > 0.5
    assert not {f"{rank}m" for rank in range(2, 9)} & {
        t for d in given["discards"] for t in d["accepted"]
    }
    assert (
        "no 5m"
        in run(ask_command.main, HAND.replace("19m", "15m"), "--players", 3, code=2)["error"]
    )
    values = [
        ask("234567s23456p88s1z", dora="5z", turn=5, rules=THREE, kita={"self": norths}, seconds=0)
        .discards[0]
        .waits[0]
        .han
        for norths in (0, 2)
    ]
    assert values == [1, 3]


def test_the_bot_plays_three_in_riichienv_without_being_told():
    with (
        BotProcess() as first,
        BotProcess("--model", "rule") as second,
        BotProcess("--rules", "tenhou3") as third,
    ):
        logs = [play_in_riichienv([first, second, third], seed) for seed in range(2)]
    assert {event["actor"] for log in logs for event in log if event["type"] == "kita"} == {0, 1, 2}


def test_the_bot_makes_the_same_moves_as_a_guest(run, tmp_path):
    flags = "--rules", "majsoul3", "--length", "east", "--games", 3, "--data", tmp_path
    assert run(arena.main, f"mjai:{MJ_BOT} --model rule", "rule", *flags)["mean_rank"] == 2


def test_a_bot_for_four_says_which_model_to_use():
    deal = {"type": "start_kyoku", "bakaze": "E", "kyoku": 1, "honba": 0, "oya": 0}
    deal |= {"dora_marker": "1p", "tehais": [["?"] * 13] * 3}
    done = subprocess.run(
        [MJ_BOT, "--model", "starter", "0"], input=json.dumps(deal), text=True, capture_output=True
    )
    assert done.returncode == 1 and "Use starter3" in done.stderr


def test_the_bot_sees_through_a_hidden_hand_in_the_empty_seat():
    hand = [*"NEE", "1p", "2p", "3p", "5p", "6p", "7p", "2s", "3s", "5s", "6s"]
    deal = {"type": "start_kyoku", "bakaze": "E", "kyoku": 1, "honba": 0, "oya": 0}
    deal |= {"dora_marker": "1p", "scores": [35000] * 3 + [0], "tehais": [hand, *[["?"] * 13] * 3]}
    with BotProcess("--model", "rule") as bot:
        reply = bot.ask([deal, {"type": "tsumo", "actor": 0, "pai": "9s"}])
    assert reply["type"] == "kita"

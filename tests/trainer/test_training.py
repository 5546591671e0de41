import json
import re
from pathlib import Path

import polars as pl
import pytest
from matplotlib.image import imread
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from mj_agent import Head, load_model
from mj_datasets import Stream, Tensors
from mj_engine import FEATURES, HIDDEN
from mj_trainer.commands import rl, train
from mj_trainer.losses import ForecastLosses, MoveLosses, summed
from tests.trainer.conftest import build
from tests.trainer.processes import finish


def decisions(shards, split):
    table = pl.read_parquet(shards / "index" / "decisions" / "*.parquet")
    return table.filter(split=split)


def metrics(run):
    return [json.loads(line) for line in (Path(run) / "metrics.jsonl").read_text().splitlines()]


@pytest.mark.plots
def test_a_discard_model_learns_and_leaves_its_records(mj, shards):
    barely = mj.train("discard", "--steps", 1, "--learning-rate", 1e-9, "--name", "barely")
    result = mj.train("discard", "--steps", 120)
    before, after = barely["validation"]["discard"], result["validation"]["discard"]
    assert after["top1"] > before["top1"] + 0.2
    assert after["log_loss"] < before["log_loss"] - 0.5
    assert after["n"] == decisions(shards, "val")["free_discard"].sum()

    run = mj.runs / "discard"
    assert (result["steps"], result["checkpoint"]) == (120, str(run / "model.safetensors"))
    model = load_model(run)
    assert model.heads == {Head.DISCARD}
    assert model.history[-1]["data"]["games"] == 23
    assert imread(run / "curves.png").std() > 0
    board = EventAccumulator(str(run / "tensorboard")).Reload()
    assert [event.step for event in board.Scalars("validation_accuracy/discard")] == [100, 120]
    assert 0 <= board.Scalars("time_share/waiting_for_data")[-1].value < 1
    assert board.Scalars("speed/samples_per_second")[-1].value > 0
    assert mj.evaluate(run)["discard"]["top1"] == pytest.approx(after["top1"])


def test_all_trains_every_head_and_fine_tuning_starts_from_it(mj, shards):
    result = mj.train("all", "--steps", 120, "--log-steps", 10)
    assert load_model(result["checkpoint"]).heads == set(Head)
    lines = [line for line in metrics(result["run"]) if "training_loss/total" in line]
    # On the same rows, since how many rows have a choice varies more than the loss on them falls.
    batch = Tensors.of(next(iter(Stream(shards, "train", 4096, hidden=True))))
    before, after = (
        summed(MoveLosses(model)(out, batch) | ForecastLosses(model, HIDDEN)(out, batch), batch)
        for model in map(load_model, (mj.train("all", "--steps", 1)["run"], result["run"]))
        for out in [model.network(model.reader()(batch.features))]
    )
    for name in ("tile", "choice", "hidden", "value", "rank"):
        assert after[name] < before[name] and lines[-1][f"training_loss/{name}"] > 0, name
    assert result["validation"]["win"]["top1"] > 0.9

    tuned = mj.train("discard", "--init", result["run"], "--steps", 2, "--where", "seat = 0")
    model = load_model(tuned["checkpoint"])
    assert model.heads == {Head.DISCARD, Head.HIDDEN}
    assert [record["steps"] for record in model.history] == [120, 2]
    assert tuned["validation"]["discard"]["top1"] > result["validation"]["discard"]["top1"] - 0.1
    refused = mj.train("all", "--init", result["run"], "--width", 32, code=2)
    assert "--init sets the network's shape" in refused["error"]


@pytest.mark.parametrize("head", ["chi", "pon", "riichi", "kan"])
def test_an_epoch_of_one_choice_is_the_rows_where_it_was_legal(mj, shards, head):
    result = mj.train(head, "--epochs", 1)
    assert result["samples"] == decisions(shards, "train")[f"can_{head}"].sum()
    assert result["validation"][head]["n"] == decisions(shards, "val")[f"can_{head}"].sum()
    assert "discard" not in result["validation"]
    assert load_model(result["checkpoint"]).heads == {head}


def test_the_rate_follows_the_clock_in_a_run_of_minutes(mj):
    result = mj.train("discard", "--minutes", 0.02, "--log-steps", 1, "--learning-rate", 0.001)
    rates = [line.get("learning_rate/rate") for line in metrics(result["run"])][:-1]
    rates = [rate for rate in rates if rate is not None]
    assert result["seconds"] >= 1.2
    assert len(rates) == result["steps"]
    assert rates[0] == 0 and rates[-1] < max(rates) <= 0.001


def test_defaults_work_with_no_validation_games(games, tmp_path, capsys):
    build(tmp_path, games["train"][:1])
    assert train.main(["discard", "--data", str(tmp_path), "--epochs", "1"]) == 0
    output, said = capsys.readouterr()
    assert "no validation" in said
    assert f"mj-eval {tmp_path}/runs/discard --data {tmp_path} --split all" in output


def test_flags_take_precedence_over_a_settings_file(mj, tmp_path):
    file = tmp_path / "settings.toml"
    file.write_bytes(
        b'\xef\xbb\xbfEpochs = 3\r\nwidth = 32\r\nweight-decay = 0\r\noptimizer = "AdamW"'
    )
    result = mj.train("discard", "--config", file, "--steps", 2)
    config = json.loads((Path(result["run"]) / "config.json").read_text())
    assert (result["steps"], config["network"]["width"]) == (2, 16)
    assert (config["weight_decay"], config["optimizer"]) == (0, "adamw")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("learning_rat = 1", "Did you mean learning_rate"),
        ('steps = "many"', "steps must be a whole number"),
        ("steps = true", "steps must be a whole number"),
        ('preset = "huge"', "one of tiny, small"),
        ("[network]\nwidth = 8", "remove the [network] line"),
        ("steps = ", "not TOML"),
        ("warmup = 2", "--warmup must be at least 0 and at most 1"),
        ("steps = 1\nminutes = 1", "only one of"),
    ],
)
def test_a_bad_settings_file_is_refused_before_any_work(mj, tmp_path, text, message):
    (tmp_path / "bad.toml").write_text(text)
    assert message in mj.train("discard", "--config", tmp_path / "bad.toml", code=2)["error"]
    assert not mj.runs.exists()


@pytest.mark.parametrize(
    ("flags", "code", "message"),
    [
        (["--steps", 0], 2, "--steps must be at least 1"),
        (["--minutes", "nan"], 2, "--minutes must be above 0"),
        (["--attention-heads", 3], 2, "must divide width"),
        (["--name", "../up"], 2, "--name"),
        (["--device", "abacus"], 2, "abacus"),
        (["--where", "colour = 1"], 2, "colour"),
        (["--player", "nobody' OR 1=1"], 1, "has no discard decisions"),
        (["--init", "absent"], 1, "no model at absent"),
        (["--shards", "absent"], 1, "mj-build-shards"),
    ],
)
def test_bad_flags_get_a_sentence(mj, flags, code, message):
    assert message in mj.train("discard", *flags, code=code)["error"]


def test_a_network_can_do_without_features(mj):
    result = mj.train("discard", "--steps", 1, "--without", "Acceptance, safe")
    assert set(FEATURES.names) - set(load_model(result["checkpoint"]).features) == {
        "acceptance",
        "safe",
    }
    assert "no feature named luck" in mj.train("discard", "--without", "luck", code=2)["error"]


def test_a_second_player_is_refused_rather_than_dropped(mj):
    assert "only once" in mj.train("discard", "--player", "a", "--player=b", code=2)["error"]


@pytest.mark.parametrize("command", [train, rl])
def test_help_shows_the_usual_flags_and_help_all_every_one(command, capsys):
    def flags(asked):
        assert command.main([asked]) == 0
        return set(re.findall(r"(?m)^\W{0,4}(--\w[\w-]+)", capsys.readouterr().out)) - {
            "--help-all"
        }

    usual, every = flags("--help"), flags("--help-all")
    assert {"--init", "--minutes"} < usual < every and len(usual) <= 15
    assert "--clip" in every - usual


@pytest.mark.parametrize(
    ("flags", "network", "width"),
    [
        ([], "quick", 64),
        (["--preset", "wide"], "quick", 192),
        (["--network", "quick@width=24"], "quick", 24),
        (["--residual-blocks", 0], "resnet", 64),
        (["--network", "resnet@width=8"], "resnet", 8),
    ],
)
def test_a_cpu_takes_quick_unless_a_flag_asks_for_another(
    run, games, tmp_path, flags, network, width
):
    build(tmp_path, games["train"][:1])
    flags = [*flags, "--steps", 1, "--batch-size", 8, "--device", "cpu", "--data", tmp_path]
    model = load_model(run(train.main, "discard", *flags)["run"])
    assert (model.network_name, model.settings.width) == (network, width)


def test_metrics_also_go_to_weights_and_biases(mj, monkeypatch):
    for name, value in {"MODE": "offline", "ERROR_REPORTING": "false"}.items():
        monkeypatch.setenv(f"WANDB_{name}", value)
    for name in "CACHE", "CONFIG", "DATA":
        monkeypatch.setenv(f"WANDB_{name}_DIR", str(mj.runs.parent / name))
    process = mj.start("discard", "--steps", 4, "--log-steps", 2, "--wandb", "mahjong")
    run = Path(json.loads(finish(process)[0])["run"])
    (file,) = run.glob("wandb/offline-run-*/*.wandb")
    stored, lines = file.read_bytes(), (run / "metrics.jsonl").read_text().splitlines()
    losses = [json.loads(line).get("training_loss/total") for line in lines]
    assert len(losses := list(filter(None, losses))) == 2 and b"mahjong" in stored
    assert all(repr(loss).encode() in stored for loss in losses)
    assert (run / "wandb/id").read_text() in file.name

import json
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file

from mj_agent import load_model
from tests.trainer.conftest import EXAMPLES, SMALL
from tests.trainer.processes import PROBE, Forked, finish, ranks, started
from tests.trainer.test_resuming import assert_same_weights
from tests.trainer.test_training import decisions


def flat(model):
    return torch.nn.utils.parameters_to_vector(load_model(model).network.parameters()).detach()


def test_two_ranks_take_the_steps_of_one_rank_given_the_same_rows(mj, shards, port):
    rows = len(decisions(shards, "train").filter(round=0, turn=2))
    batch = -(-rows // 4)  # so that each step takes every selected row, however they are dealt
    flags = ["all", "--where", "round = 0 AND turn = 2", "--steps", 3, "--average", 0]
    rendezvous = "--master-addr", "127.0.0.1", "--local-addr", "127.0.0.1", "--master-port", port
    torchrun = "-m", "torch.distributed.run", *rendezvous, "--nproc-per-node", 2, "-m", "mj_trainer"
    process = started(
        *torchrun, *SMALL, *mj.flags, *flags, "--batch-size", batch, "--accumulate", 2
    )
    two = json.loads(finish(process)[0])
    one = mj.train(*flags, "--batch-size", 4 * batch, "--name", "one")
    start = mj.train(*flags, "--learning-rate", 1e-12, "--name", "start")

    assert one["samples"] == two["samples"] == 3 * rows
    step = flat(one["run"]) - flat(start["run"])
    assert (flat(two["run"]) - flat(one["run"])).norm() < 0.01 * step.norm()
    refused = mj.train(*flags, "--batch-size", batch, "--accumulate", 2, "--name", "all", code=1)
    assert "the number of processes was 2 and is now 1" in refused["error"]


def test_two_nodes_train_the_examples_keep_equal_weights_and_validate_each_row_once(
    mj, shards, port, tmp_path, monkeypatch, example
):
    """The network and the objective, which has layers of its own, are both from plug-ins."""
    monkeypatch.setenv("MJ_PLUGINS", f"{EXAMPLES / 'plugin.py'},{EXAMPLES / 'objective.py'}")
    plugged = "--network", "example@width=16", "--objective", "lucky@floor=0.3", "--device", "cpu"
    monkeypatch.setenv("WEIGHTS", str(tmp_path / "rank"))
    command = PROBE, "mj-train", "discard", *plugged, "--epochs", 1, *mj.flags
    nodes = [
        Forked(*command, "--data", tmp_path / f"node{node}", **variables)
        for node, variables in enumerate(ranks(port, nodes=2))
    ]
    first, second = finish(*nodes)
    result = json.loads(first)
    assert second == "" and not (tmp_path / "node1").exists()
    weights = load_file(tmp_path / "rank0")
    assert "weights/embed.weight" in weights and weights["objective/baseline.last.weight"].any()
    assert json.loads(Path(result["run"], "config.json").read_text())["batch_size"] == 512
    assert_same_weights(tmp_path / "rank0", tmp_path / "rank1")

    # Five training shards, one of them short, and one validation shard, between two ranks.
    assert result["samples"] == decisions(shards, "train")["free_discard"].sum()
    monkeypatch.delenv("MJ_PLUGINS")  # this process has the network already
    shared, alone = result["validation"]["discard"], mj.evaluate(result["run"])["discard"]
    assert shared["n"] == alone["n"] == decisions(shards, "val")["free_discard"].sum()
    for figure in ("top1", "log_loss", "ci95"):
        assert shared[figure] == pytest.approx(alone[figure], abs=1e-3)

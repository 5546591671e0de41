"""Heads that a researcher adds, as docs/training.md tells."""

import numpy as np
import pytest
from torch.nn.functional import binary_cross_entropy_with_logits

from mj_agent import load_model
from mj_agent.networks.heads import EXTRA_HEADS, ExtraHead
from mj_agent.players.memories import predict_in_order
from mj_common.errors import MjError
from mj_engine import FEATURES, Simulator
from mj_engine.features.symmetry import byte_sources, kind_images
from mj_trainer.losses import EXTRA_LOSSES
from tests.trainer.rl.conftest import small_model


@pytest.fixture
def declared(monkeypatch):
    def declare(name, head):
        def loss(logits, batch, truth):
            labels = truth(f"opponent_{name}")
            losses = binary_cross_entropy_with_logits(logits, labels, reduction="none")
            return losses.flatten(1).mean(1)

        monkeypatch.setitem(EXTRA_HEADS, name, head)
        monkeypatch.setitem(EXTRA_LOSSES, name, loss)

    declare("furiten", ExtraHead(3))
    declare("red_five", ExtraHead(3, by_kind=True))


@pytest.mark.usefixtures("even_trials")
def test_an_older_model_gains_heads_that_learn_and_survive_self_play(declared, mj, self_play):
    assert load_model(self_play.init).extras == ()
    flags = "--init", self_play.init, "--width", 8, "--steps", 30, "--learning-rate", 0.03
    trained = mj.train("all", *flags)["run"]
    played = self_play("ppo", "--init", trained, "--steps", 2, "--actors", 0, "--memory", 4)["run"]

    pending = Simulator(range(2)).pending
    rows = pending.features, pending.actions
    first, last = (predict_in_order(load_model(x), *rows, 1).extras for x in (trained, played))
    assert (last["furiten"].shape, last["red_five"].shape) == ((2, 3), (2, 3, 34))
    assert all((logits < -2).all() for logits in first.values())  # both are rare
    assert (first["furiten"] != last["furiten"]).all()

    del EXTRA_HEADS["furiten"]
    with pytest.raises(MjError, match="furiten"):
        load_model(trained)


def test_a_head_by_kind_is_averaged_over_symmetries_by_kind(declared):
    model, pending = small_model(), Simulator(range(2)).pending
    model.network.use_heads(model.heads, ["red_five"])
    plain, moved = (
        model.predict(rows, pending.actions, symmetries=12).extras["red_five"]
        for rows in (pending.features, pending.features[:, byte_sources(FEATURES)[7]])
    )
    np.testing.assert_allclose(moved[..., kind_images()[7]], plain, atol=1e-5)
    assert not np.allclose(moved, plain, atol=1e-5)

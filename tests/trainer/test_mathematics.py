import math

import pytest
import torch

from mj_agent import Head, Model, NetworkSettings
from mj_agent.networks.contract import Outputs
from mj_datasets.loading.tensors import Tensors
from mj_engine.rules.decisions import Choice
from mj_trainer.losses import MoveLosses, summed, weighted_bce
from mj_trainer.run.optimizer import Optimizer, average_decay, schedule, update_average
from mj_trainer.run.world import World


def test_muon_agrees_with_torchs():
    torch.manual_seed(0)
    start = [torch.randn(shape) for shape in ((16, 48), (16, 48), (40, 20))]
    ours, theirs = (torch.nn.ParameterList(each.clone() for each in start) for _ in range(2))
    own = Optimizer(ours, World(torch.device("cpu")), weight_decay=0.1, clip=math.inf)
    torchs = torch.optim.Muon(theirs, 0.01, weight_decay=0.1, adjust_lr_fn="match_rms_adamw")
    for _ in range(3):
        for one, other in zip(ours, theirs, strict=True):
            one.grad = torch.randn_like(one)
            other.grad = one.grad.clone()
        own.step(torch.tensor(0.01))
        torchs.step()
    for before, one, other in zip(start, ours, theirs, strict=True):
        assert (one - other).norm() < 0.03 * (other - before).norm()  # theirs is in bfloat16


def test_the_schedule_rises_holds_and_falls():
    heights = [schedule(progress, 0.1, 0.8) for progress in (0, 0.05, 0.15, 0.6, 1, 1.1)]
    assert heights == pytest.approx([0, 0.5, 1, 0.5, 0, 0])
    assert schedule(0, 0, 0) == schedule(1, 0, 0) == 1


def test_the_average_forgets_the_first_weights_and_then_moves_slowly():
    average, network = (torch.nn.Linear(1, 1, bias=False) for _ in range(2))
    for step, weight in ((0, 1), (1000, 11)):
        torch.nn.init.constant_(network.weight, weight)
        update_average(average, network, torch.tensor(average_decay(0.9, step)))
    assert average.weight.item() == pytest.approx(2)


def test_the_weighted_loss_is_least_at_the_true_chance():
    logit = torch.tensor(0.03).logit().requires_grad_()
    labels = (torch.arange(100) < 3).float()
    weighted_bce(logit.expand(100), labels, 8).sum().backward()
    assert logit.grad.item() == pytest.approx(0, abs=1e-4)


def losses_of(heads, choice, legal, weight=1.0):
    """For a row with four kinds to discard, two with riichi, under logits of 0 and log 3."""
    kinds = torch.arange(34)[None]
    batch = Tensors(
        features=torch.zeros(1),
        legal_choices=torch.tensor([[each in legal for each in Choice]]),
        legal_discards=kinds < 4,
        legal_riichis=kinds < 2,
        legal_kans=kinds < 0,
        choice=torch.tensor([choice]),
        tile=torch.tensor([1 if choice <= Choice.RIICHI else -1]),
        weights=torch.tensor([weight]),
        games=torch.zeros(1),
    )
    choices = torch.tensor([[0, *[math.log(3)] * 8, 0]])
    losses = MoveLosses(Model(NetworkSettings(8, 0, 0, 1), heads))
    named = summed(losses(Outputs(choices, torch.zeros(1, 3, 34)), batch), batch)
    return pytest.approx({name: math.exp(-loss) for name, loss in named.items()})


def test_each_head_learns_from_its_own_rows_under_its_own_mask():
    riichi, call = {Choice.DISCARD, Choice.RIICHI}, {Choice.CHI_LOW, Choice.PON, Choice.PASS}
    both = {Head.DISCARD, Head.RIICHI}
    assert losses_of({Head.DISCARD}, Choice.RIICHI, riichi) == {"tile": 1 / 4}
    assert losses_of(both, Choice.RIICHI, riichi) == {"tile": 1 / 2, "choice": 3 / 4}
    assert losses_of(both, Choice.DISCARD, riichi) == {"tile": 1 / 4, "choice": 1 / 4}
    assert losses_of({Head.RIICHI}, Choice.DISCARD, riichi) == {"tile": 1, "choice": 1 / 4}
    assert losses_of({Head.PON}, Choice.CHI_LOW, call) == {"tile": 1, "choice": 1 / 4}
    assert losses_of({Head.PON, Head.CHI}, Choice.CHI_LOW, call) == {"tile": 1, "choice": 3 / 7}
    assert losses_of(both, Choice.RIICHI, riichi, weight=0.0) == {"tile": 1, "choice": 1}

import numpy as np
import pytest
import torch

from mj_agent import PRESETS, Head, Model, NetworkSettings
from mj_agent.model.policy import MASKED, Prediction, placements
from mj_agent.networks.resnet.blocks import TOKEN_KINDS, SuitConvolution
from mj_engine.features.declarations import FEATURES
from mj_engine.features.symmetry import byte_sources, choice_images, kind_images
from mj_engine.rules.decisions import Choice
from mj_trainer.losses import order_of
from mj_trainer.run.optimizer import freeze_unreached


def test_the_suit_convolution_and_its_gradients_equal_torchs_convolution():
    layer = SuitConvolution(5).double()
    by_kind = torch.randn(34, 3, 5, dtype=torch.float64, requires_grad=True)
    onto = torch.randn_like(by_kind, requires_grad=True)
    ours = layer(by_kind[TOKEN_KINDS], onto)

    kernel = layer.weight.view(5, 3, 5).transpose(1, 2)
    lines = by_kind.permute(1, 2, 0).split([9, 9, 9, *[1] * 7], dim=2)
    theirs = torch.cat([torch.conv1d(line, kernel, padding=1) for line in lines], dim=2)
    theirs = theirs.permute(2, 0, 1)[TOKEN_KINDS] + onto

    torch.testing.assert_close(ours, theirs)
    upstream, inputs = torch.randn_like(ours), (by_kind, layer.weight, onto)
    torch.testing.assert_close(
        torch.autograd.grad(ours, inputs, upstream), torch.autograd.grad(theirs, inputs, upstream)
    )


@pytest.mark.parametrize("preset", PRESETS)
def test_every_preset_answers(preset, random_rows):
    features, actions = random_rows
    prediction = Model(PRESETS[preset], Head).predict(features[:2], actions[:2])
    answers = dict(vars(prediction))
    assert answers.pop("memory") is answers.pop("extras") is None  # no preset has them
    assert all(np.isfinite(values).all() for values in answers.values())
    assert prediction.waits.shape == prediction.tile_logits.shape == (2, 3, 34)


@pytest.mark.parametrize(
    "heads",
    [{Head.DISCARD}, {Head.PON}, {Head.DISCARD, Head.HIDDEN}, {Head.KAN, Head.HIDDEN}, set(Head)],
)
@pytest.mark.parametrize("bf16", [False, True])
def test_exactly_the_unfrozen_parameters_get_gradients(heads, bf16, random_model, random_rows):
    model = random_model(heads)
    freeze_unreached(model, model.forecasts)
    with torch.autocast("cpu", torch.bfloat16, enabled=bf16):
        outputs = model.network(model.reader()(random_rows[0][:4]))
    assert not outputs.embedding.requires_grad
    outputs = [output for output in outputs._replace(embedding=None) if output is not None]
    assert {output.dtype for output in outputs} == {torch.float32}
    sum(output.square().sum() for output in outputs).backward()
    for name, parameter in model.network.named_parameters():
        assert (parameter.grad is not None) == parameter.requires_grad, name
    for head, layers in (Head.VALUE, "value_head"), (Head.RANK, "rank_head"):
        weights = model.network.get_submodule(layers).parameters()
        assert {weight.requires_grad for weight in weights} == {head in heads}


def test_illegal_and_untrained_moves_are_masked(random_model, random_rows):
    features, actions = random_rows
    prediction = random_model({Head.PON}).predict(features, actions)
    open_choices = prediction.choice_logits > MASKED
    assert set(np.flatnonzero(open_choices.any(0))) == {Choice.DISCARD, Choice.PON}
    assert (open_choices[:, Choice.PON] == (actions["legal_choices"] >> Choice.PON & 1)).all()
    assert (prediction.choice_logits[:, Choice.DISCARD] == 0).all()
    for row, name in enumerate(("legal_discards", "legal_riichis", "legal_kans")):
        legal = actions[name][:, None] >> np.arange(34) & 1
        assert (prediction.tile_logits[:, row] == np.where(legal, 0, np.float32(MASKED))).all()
    assert prediction.waits is prediction.value is prediction.placements is None


def test_an_answer_depends_on_neither_the_move_made_nor_other_rows(random_model, random_rows):
    features, actions = random_rows
    model = random_model()
    whole = model.predict(features, actions)
    told = actions[-3:].copy()
    told["choice"], told["tile"] = Choice.RIICHI, 5
    answers = dict(vars(model.predict(features[-3:], told)))
    assert answers.pop("memory") is answers.pop("extras") is None
    for name, values in answers.items():
        np.testing.assert_allclose(values, getattr(whole, name)[-3:], rtol=1e-3, atol=1e-4)
    assert model.predict(features[:0], actions[:0]).tile_logits.shape == (0, 3, 34)


def test_a_tiles_chance_is_summed_over_discard_and_riichi():
    choices = np.full((1, 10), MASKED, np.float32)
    choices[0, [Choice.DISCARD, Choice.RIICHI, Choice.WIN]] = np.log([1, 3, 50])
    tiles = np.full((1, 3, 34), MASKED, np.float32)
    tiles[0, 0, :2], tiles[0, 1, 1] = np.log([0.8, 0.2]), 0
    chances = Prediction(choices, tiles).discard_probabilities()[0]
    np.testing.assert_allclose(chances, [0.2, 0.8, *[0] * 32], atol=1e-6)


@pytest.mark.parametrize("symmetry", [3, 10])
def test_averaging_over_all_symmetries_makes_a_model_symmetric(symmetry, random_model, random_rows):
    features, actions = (rows[:5] for rows in random_rows)
    for name in ("legal_discards", "legal_riichis", "legal_kans", "legal_choices"):
        actions[name] = -1
    model, image = random_model(), features[:, byte_sources(FEATURES)[symmetry]]
    kinds, choices = kind_images()[symmetry], choice_images()[symmetry]
    plain, moved = (model.predict(rows, actions, symmetries=12) for rows in (features, image))
    np.testing.assert_allclose(moved.tile_logits[..., kinds], plain.tile_logits, atol=1e-4)
    np.testing.assert_allclose(moved.waits[..., kinds], plain.waits, atol=1e-4)
    np.testing.assert_allclose(moved.choice_logits[:, choices], plain.choice_logits, atol=1e-4)
    assert not np.allclose(
        model.predict(features, actions).tile_logits, plain.tile_logits, atol=0.01
    )


def test_the_hidden_head_feeds_the_actions_but_is_not_trained_by_them(random_model, random_rows):
    model = random_model()
    inputs, head = model.reader()(random_rows[0][:8]), model.network.hidden_head
    before = model.network(inputs)
    (before.tiles.sum() + before.choices.sum()).backward()
    assert head.waits.weight.grad is None and head.tenpai.weight.grad is None
    with torch.no_grad():
        head.tenpai.bias += 3
    after = model.network(inputs)
    assert not torch.allclose(after.tiles, before.tiles, atol=1e-3)
    assert not torch.allclose(after.choices, before.choices, atol=1e-3)


def test_placements_add_up_by_seat_and_by_place(random_model, random_rows):
    model = random_model()
    found = model.predict(*random_rows).placements
    np.testing.assert_allclose([found.sum(1), found.sum(2)], 1, atol=1e-5)
    certain = 50.0 * torch.nn.functional.one_hot(order_of(torch.tensor([[2, 3, 1, 4]])), 24)
    assert (placements(certain).argmax(-1) + 1).tolist() == [[2, 3, 1, 4]]


def test_settings_check_themselves():
    with pytest.raises(ValueError, match="must divide width"):
        NetworkSettings(64, 1, 1, attention_heads=3)
    with pytest.raises(ValueError, match="residual_blocks"):
        NetworkSettings(64, -1, 1, 2)

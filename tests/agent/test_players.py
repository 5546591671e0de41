import numpy as np
import pytest

from mj_agent import Head, Questions, load_player, save_model
from mj_agent.players.model import ModelPlayer
from mj_agent.players.player import streams
from mj_agent.players.rule import RulePlayer
from mj_common.errors import MjError
from mj_engine import TILE_NAMES, Choice, replay_game
from tests.engine.script import Round
from tests.games import bits, played_games


def questions_of(rows):
    count = len(rows.actions)
    zeros = np.zeros(count, int)
    return Questions(rows.features, rows.actions, zeros, streams(0, zeros, 0), np.arange(count))


@pytest.fixture(scope="module")
def questions():
    return questions_of(replay_game(played_games(2)[1]).decisions)


def rules_move(round, seat):
    (choice,), (tile,), _ = RulePlayer().decide(questions_of(round.row(seat)))
    name = Choice(choice).name.lower()
    return f"{name} {TILE_NAMES[tile]}" if choice <= Choice.RIICHI else name


TENPAI = "234567m23456p88s"


@pytest.mark.parametrize(
    ("hands", "script", "seat", "move"),
    [
        ({0: "234567m2356p88s3z"}, "dora=1z 7s>", 0, "discard 3z"),
        ({0: TENPAI}, "dora=1z 9s>", 0, "riichi 9s"),
        ({1: TENPAI}, "1p", 1, "win"),
        ({1: "234m2358p889s55z1z"}, "5z", 1, "pon"),
        ({1: "123m1359p889s33z1z"}, "3z", 1, "pass"),  # no yaku would come of it
        ({1: "123m1359p889s33z1z"}, "2p", 1, "pass"),
        ({0: TENPAI, 1: "24m2457p2358s123z"}, "dora=4z 4m* 9p>", 1, "discard 4m"),
    ],
)
def test_rule_plays_as_it_is_described(hands, script, seat, move):
    assert rules_move(Round(hands, script), seat) == move


def players(random_model):
    return [
        load_player("random"),
        load_player("rule@noise=3"),
        load_player("30%random,70%rule", mix_per="round"),
        ModelPlayer([random_model()], temperature=1, noise=0.5),
        *(
            ModelPlayer([random_model([head])])
            for head in (Head.DISCARD, Head.RIICHI, Head.PON, Head.KAN)
        ),
    ]


def test_every_player_is_legal_and_ignores_the_other_rows(random_model, questions):
    actions, some = questions.actions, np.arange(3, len(questions), 5)
    for player in players(random_model):
        choices, tiles, _ = player.decide(questions)
        assert (actions["legal_choices"] >> choices & 1).all()
        for choice in Choice.DISCARD, Choice.RIICHI, Choice.KAN:
            rows = choices == choice
            assert (actions[f"legal_{choice.name.lower()}s"][rows] >> tiles[rows] & 1).all()
        alone = player.decide(questions.take(some))
        assert (alone.choices == choices[some]).all()
        assert (alone.tiles == tiles[some])[alone.choices <= Choice.RIICHI].all()


def test_a_model_leaves_to_rule_what_it_was_not_trained_on(random_model, questions):
    model, rule = random_model([Head.DISCARD]), RulePlayer().decide(questions)
    own = ModelPlayer([model]).decide(questions)
    on_turn = own.choices <= Choice.RIICHI
    best = model.predict(questions.features, questions.actions).tile_logits[:, 0].argmax(1)
    assert (own.tiles == best)[on_turn].all() and (own.tiles != rule.tiles)[on_turn].any()
    assert (own.choices == rule.choices)[rule.choices != Choice.RIICHI].all()
    assert Choice.WIN in own.choices and Choice.PON in own.choices


def test_several_checkpoints_play_as_one(random_model, questions, tmp_path):
    models = {head: random_model([head], seed=n) for n, head in enumerate([Head.DISCARD, Head.PON])}
    for head, model in models.items():
        save_model(model, tmp_path / head)
    joint = load_player(f"{tmp_path}/discard+{tmp_path}/pon").judge(questions, 1)
    discard, pon = (
        model.predict(questions.features, questions.actions) for model in models.values()
    )
    assert (joint.tile_logits[:, 0] == discard.tile_logits[:, 0]).all()
    assert (joint.choice_logits[:, Choice.PON] == pon.choice_logits[:, Choice.PON]).all()
    assert (pon.choice_logits[:, Choice.PON] > -100).any()


def test_sampling_follows_the_policy(random_model, questions):
    one = questions.take(np.array([0]))
    many = Questions(
        *(column.repeat(4000, axis=0) for column in list(vars(one).values())[:4]), np.arange(4000)
    )
    player = ModelPlayer([random_model()], temperature=1)
    shares = np.bincount(player.decide(many).tiles, minlength=34) / 4000
    assert np.abs(shares - player.judge(one, 1).discard_probabilities()[0]).max() < 0.03
    assert (shares > 0).sum() > 3 and not shares[~bits(one.actions["legal_discards"], 34)[0]].any()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("15%rule,15%random", "add up to 30%"),
        ("50%rule,50%rule", "each variant once"),
        ("rule@temperature=1", "no setting temperature"),
        ("starter@noise=lots", "must be a number"),
        ("starter@symmetries=5", "1, 6 or 12"),
        ("rlue", "no model at rlue"),
        ("mjai:", "Give a command"),
    ],
)
def test_a_bad_player_is_explained(text, cause):
    with pytest.raises(MjError, match=cause):
        load_player(text)

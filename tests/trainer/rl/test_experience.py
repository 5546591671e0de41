"""What actors record, and what a learner sees in it."""

import math
from functools import cache
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from mj_agent import Outputs
from mj_agent.model.checkpoint import Snapshot
from mj_agent.model.moves import CHOICE_OF, MOVES, legal_mask
from mj_agent.model.policy import legal_masks, policy_of
from mj_agent.networks.ragged.quick import Quick
from mj_agent.search.coach import load_coach
from mj_datasets.loading.packed import action_fields
from mj_engine import FEATURES, RULESETS, Choice, Rules
from mj_engine.drivers.simulator.reports import NEWS
from mj_engine.features.facts import BY_DISCARD, FACTS, SIZES
from mj_engine.rules.decisions import ACTION
from mj_trainer.rl import mathematics
from mj_trainer.rl.actor import Actor, ActorPlan, Role
from mj_trainer.rl.critic import critic_facts
from mj_trainer.rl.experience import Rollout, flat, labels, news_fields
from mj_trainer.rl.learner import Learner
from mj_trainer.rl.rewards import Judge, rewards_of
from mj_trainer.rl.settings import RlSettings
from mj_trainer.run.optimizer import Optimizer
from mj_trainer.run.world import World
from tests.trainer.rl.conftest import small_model

CPU, EAST_ONLY = World(torch.device("cpu")), Rules(hanchan=False)
NO_BONUS, USUAL = torch.zeros(4), RlSettings("ppo", {})


def play(model, tables=6, steps=48, count=3, weights=None, **ways):
    actor = Actor(ActorPlan(tables, steps, 0.5, EAST_ONLY, **ways), 0)
    return actor.collect(count, weights or {Role.LEARNER: Snapshot.of(model, 0)})


@cache
def _games():
    """Of a player that wins and deals in, unlike a small model. It has `quick`'s usual shape."""
    return play(load_coach("coach").player, 8, 400, 3)


@cache
def _played(network, memory):
    return play(small_model(memory, network))


def fresh(rollouts):
    return [Rollout(dict(each.arrays), 0, 0, 0) for each in rollouts]


def learner_of(model, method="ppo", **given):
    settings = RlSettings(method, {"rollout": 1, "batch_size": 1, "precision": "fp32"} | given)
    return Learner(model, settings, CPU, EAST_ONLY)


def learn(learner, rollouts, rate=0.01):
    return learner.learn([fresh(rollouts)], rate, 0.05, NO_BONUS)


def targets(rollouts, **given):
    learner = learner_of(load_coach("coach").player, **given)
    if learner.critic:
        torch.nn.init.normal_(learner.critic.luck_worth.weight)
    window = [learner._appraised(each) for each in fresh(rollouts)]
    whole = {name: torch.cat([each[name] for each in window]).numpy() for name in window[0]}
    whole["news"], whole["actions"] = whole["news"].view(NEWS), whole["actions"].view(ACTION)
    return {name: each.numpy() for name, each in learner._targets(window, 1).items()}, whole


def episodes(whole, end="ends_round"):
    """The plain way: each seat's times in each episode of the first rollout, and when it ended."""
    news, seats = whole["news"][..., 0], whole["actions"]["seat"][..., 0]
    for table in range(news.shape[1]):
        ends = np.flatnonzero(news[end][:, table])
        for start, stop in zip([0, *ends], ends, strict=False):
            for seat in range(4):
                times = start + np.flatnonzero(seats[start:stop, table] == seat)
                if len(times) and times[0] < 400:
                    yield table, seat, times, stop, news[stop, table]


def test_a_rounds_points_and_its_outcome_reach_each_of_a_seats_decisions():
    found, whole = targets(_games(), reward="points", win_bonus=700, deal_in_penalty=300)
    sorts = set()
    for table, seat, times, _, told in episodes(whole):
        change, cells = (
            (told["after"]["scores"] - told["before"]["scores"]) / 100,
            (times[times < 400], table),
        )
        won, dealt_in = told["won"][seat], told["dealt_in"][seat]
        assert found["returns"][cells] == pytest.approx(
            change[seat] + 7 * won - 3 * dealt_in, abs=1e-3
        )
        assert (found["round_change"][cells] == np.roll(change, -seat)).all()
        assert (found["won"][cells] == won).all() and (found["dealt_in"][cells] == dealt_in).all()
        sorts.add((np.sign(change[seat]), won, dealt_in))
    assert sorts >= {(1, 1, 0), (-1, 0, 1), (-1, 0, 0)}


def test_placement_is_paid_at_the_end_of_a_game_to_all_its_decisions():
    found, whole = targets(_games(), reward="placement", places="9000 4500 0 -13500")
    games = list(episodes(whole, "ends_game"))
    for table, seat, times, _, told in games:
        due = [90, 45, 0, -135][told["ranks"][seat] - 1]
        assert found["returns"][times[times < 400], table] == pytest.approx(due, abs=1e-3)
    assert len(games) >= 32


def test_changes_of_the_judges_worth_add_up_to_the_final_place():
    news = torch.cat([each.arrays["news"] for each in _games()])
    judge, told = Judge(EAST_ONLY, USUAL.place_values(4)), news_fields(news)
    torch.nn.init.normal_(judge.layers[-1].weight)
    earned, first_prospects = rewards_of(news, judge, USUAL), []
    for table, end in enumerate(told["ends_game"].argmax(0)):
        places = torch.tensor([150, 50, -50, -150])[told["ranks"][end, table].long() - 1]
        first_prospects.append(places - earned[: end + 1, table].sum(0))
    assert (torch.stack(first_prospects) - first_prospects[0]).abs().max() < 0.01
    assert earned.sum(2).abs().max() < 0.01 < earned.std()


@pytest.mark.parametrize("rules", [EAST_ONLY, RULESETS["tenhou3"]], ids=["four", "three"])
def test_the_judge_learns_what_the_gaps_alone_cannot_tell(rules):
    """Here the dealer of the last round always comes first, though the scores are level."""
    news, players = np.zeros(64, NEWS), rules.players
    news["before"]["number"] = 4 * rules.hanchan + players - 1
    news["ends_round"], news["ends_game"] = 1, 1
    news["ranks"][:, :players] = np.roll(np.arange(players) + 1, -1)
    rounds = torch.from_numpy(news.view(np.uint8).reshape(64, -1))
    torch.manual_seed(0)
    judge = Judge(rules, USUAL.place_values(players))
    optimizer, (first, final) = Optimizer(judge, CPU), judge.of_rounds(rounds)
    for _ in range(60):
        judge.fit(rounds, optimizer)
    assert final[0, players - 1] == 1 and not first.any()
    worth = judge.of_rounds(rounds)[0][0, :players]
    assert worth.argsort().equal(final[0, :players].argsort()) and worth[-1] > 0.1


def test_advantages_follow_each_seats_own_decisions_without_their_luck():
    found, whole = targets(_games(), reward="points", scale_returns="off", shanten_bonus=200)
    luck, checked = whole["news"]["luck"][:, :, 0].astype(float), 0
    for table, seat, times, stop, told in episodes(whole):
        advantage, later = 0, (told["after"]["scores"] - told["before"]["scores"])[seat] / 100
        for time, then in reversed(list(zip(times, [*times[1:], stop], strict=True))):
            drawn = np.roll(luck[time + 1 : then + 1, table].sum(0), -seat, axis=0)
            drawn[:, :4] = np.roll(drawn[:, :4], -seat, axis=1)
            closer = (
                0 if then == stop else whole["shanten"][time, table] - whole["shanten"][then, table]
            )
            value, lucky = whole["value"][time, table], whole["worth"][time, table] @ drawn.ravel()
            advantage, later = 2 * closer + later - lucky - value + 0.9 * advantage, value
            if time < 400:
                assert found["gain"][time, table] == pytest.approx(advantage, abs=0.01)
                assert found["target"][time, table] == pytest.approx(
                    value + lucky + advantage, abs=0.01
                )
                checked += 1
    assert checked == 8 * 400


def test_satori_weights_each_discard_by_the_discounted_points():
    found, whole = targets(_games(), preset="satori", discount=0.5)
    legal = whole["actions"]["legal_discards"][..., 0]
    is_discard = (CHOICE_OF[whole["move"]] == Choice.DISCARD) & (np.bitwise_count(legal) > 1)
    assert np.array_equal(found["teaches"], is_discard[:400]) and found["gain"].any()
    for table, seat, times, _, told in episodes(whole):
        change = (told["after"]["scores"] - told["before"]["scores"])[seat] / 100
        for back, time in enumerate(times[is_discard[times, table]][::-1]):
            assert time >= 400 or found["gain"][time, table] == pytest.approx(0.5**back * change)


def test_the_rates_of_play_count_each_round_once():
    sums = learn(learner_of(load_coach("coach").player), _games(), rate=0)
    _, whole = targets(_games())
    choices, expected = CHOICE_OF[whole["move"]], np.zeros(3)
    for table, seat, times, _, told in episodes(whole):
        calls = np.isin(choices[times[times < 400], table], range(Choice.CHI_LOW, Choice.KAN))
        expected += times[-1] < 400, times[-1] < 400 and told["won"][seat], calls.any()
    names = "count/rounds", "rates_of_play/win", "rates_of_play/call"
    assert expected.all() and [sums[name] for name in names] == pytest.approx(expected, abs=1)


@pytest.mark.parametrize("network", ["resnet", "quick"])
@pytest.mark.parametrize("memory", [0, 4])
def test_fresh_samples_have_a_ratio_of_one(network, memory):
    learner, rollouts = learner_of(small_model(memory, network)), _played(network, memory)
    first, stale = (learn(learner, rollouts[1:]) for _ in "12")  # these begin within a round
    assert first["policy_change/log_ratio"] / first["count/rows"] < 1e-5
    assert stale["policy_change/log_ratio"] / stale["count/rows"] > 1e-2


def test_a_memory_learns_through_the_seats_earlier_decisions():
    learner = learner_of(model := small_model(4, "quick"))
    cells = learner._targets([learner._appraised(each) for each in fresh(_played("quick", 4))], 1)
    (batch,) = learner._policy_batches(cells)
    gradients = []
    model.network.memory.register_forward_hook(
        lambda _, inputs, __: inputs[0].register_hook(gradients.append) and None
    )
    outputs, _ = learner._policy(model, batch, legal_masks(action_fields(batch["actions"])))
    outputs.memory[3].sum().backward()  # the first seat's fourth decision
    assert sum(bool(each.any()) for each in gradients) == 4


@pytest.mark.parametrize("memory", [0, 4])
def test_only_the_learners_seats_teach(memory):
    model, other = small_model(memory), small_model(memory)
    other.network.tile_head.weight.data *= -5
    weights = dict.fromkeys(Role, Snapshot.of(other, 0)) | {Role.LEARNER: Snapshot.of(model, 1)}
    rollouts = play(model, 8, weights=weights, shares=(0.25, 0.5))
    shares = rollouts[0].arrays["learns"].float().mean(0).view(2, 4)
    assert (shares[:, :3] - 0.5).abs().max() < 0.2 and (shares[:, 3] == 1).all()
    sums = learn(learner_of(model), rollouts)
    assert sums["policy_change/log_ratio"] / sums["count/rows"] < 1e-5
    assert sums["count/decisions"] == rollouts[0].arrays["learns"].sum()


def test_moves_do_not_depend_on_the_hidden_hands(monkeypatch):
    act = Actor._act

    def lie(self, rows):
        return act(self, rows | {name: ~rows[name] for name in ("hidden", "facts")})

    honest = _played("resnet", 0)[0].arrays
    monkeypatch.setattr(Actor, "_act", lie)
    fooled = play(small_model(), count=1)[0].arrays
    assert not torch.equal(fooled["facts"], honest["facts"])
    assert all(torch.equal(fooled[name], honest[name]) for name in ("move", "log_probs"))


@pytest.mark.parametrize("critic", ["facts", "tiles"])
def test_the_critic_sees_the_hidden_hands_and_the_policy_does_not(critic):
    sums = []
    for change in torch.clone, torch.flipud:
        learner, rollouts = learner_of(small_model(), critic=critic), fresh(_played("resnet", 0))
        learn(learner, rollouts, rate=0)  # the critic begins by answering 0
        rollouts[0].arrays["hidden"] = change(rollouts[0].arrays["hidden"])
        sums.append(learn(learner, rollouts))
    true, swapped = sums
    assert true["critic_loss/critic"] != swapped["critic_loss/critic"]
    for name in "policy_change/log_ratio", "entropy/choice", "entropy/discard":
        assert true[name] == swapped[name]


@pytest.mark.parametrize("critic", ["facts", "tiles"])
def test_the_critic_warms_up_without_touching_the_policy(critic, monkeypatch):
    def one_each(news, *_):
        return 20.0 * news_fields(news)["ends_round"][..., None].expand(-1, -1, 4)

    monkeypatch.setattr("mj_trainer.rl.learner.rewards_of", one_each)
    learner = learner_of(model := small_model(), trace=1, critic=critic)
    before = Snapshot.of(model, 0).weights
    losses = [learn(learner, _played("resnet", 0), rate=0)["critic_loss/critic"] for _ in range(20)]
    assert losses[-1] < losses[0] / 5 and Snapshot.of(model, 0).weights == before
    assert all(parameter.grad is None for parameter in model.network.parameters())


def some_rows():
    rows = flat(_games()[0].arrays)
    return rows, legal_masks(action_fields(rows["actions"]))


def test_a_tile_head_learns_only_where_its_choice_was_made():
    rows, legal = some_rows()
    logits = [torch.zeros(each.shape, requires_grad=True) for each in legal]
    sum(policy_of(*logits, legal).of(rows["move"])).sum().backward()
    learns, choices = logits[1].grad.any(-1).numpy(), CHOICE_OF[rows["move"]]
    for head, choice in enumerate([Choice.DISCARD, Choice.RIICHI, Choice.KAN]):
        assert not learns[choices != choice, head].any()
    assert learns[choices == Choice.DISCARD, 0].mean() > 0.9
    assert logits[0].grad.any(-1)[choices == Choice.PASS].all()


def test_moves_are_sampled_from_the_policy():
    rows, legal = some_rows()
    some = torch.cat([legal[0][:, c].nonzero()[:4, 0] for c in range(len(Choice))])
    torch.manual_seed(0)
    logits = [2 * torch.randn(each[some].shape) for each in legal]
    policy = policy_of(*logits, [each[some] for each in legal], temperature=2)
    draws = torch.stack([policy.sample(torch.rand(len(some), 44)) for _ in range(2000)])
    shares = torch.nn.functional.one_hot(draws, len(MOVES)).float().mean(0)
    allowed = legal_mask(rows["actions"][some].numpy().view(ACTION)[:, 0])
    assert (shares - policy.moves().exp()).abs().max() < 0.05 and not shares[~allowed].any()
    torch.testing.assert_close(
        sum(policy.of(draws[0])), policy.moves().gather(1, draws[:1].T)[:, 0]
    )
    for extreme in 0.0, 1 - 2**-24:
        assert allowed[range(len(some)), policy.sample(torch.full((len(some), 44), extreme))].all()


@pytest.mark.parametrize("method", ["ppo", "impala", "value"])
def test_a_rewarded_move_becomes_likelier(method, monkeypatch):
    model, rollouts = small_model(), _played("resnet", 0)
    choices = CHOICE_OF[torch.cat([each.arrays["move"] for each in rollouts])]
    is_call = np.isin(choices, [Choice.PON, Choice.CHI_LOW])
    earned = 20 * torch.from_numpy(is_call).float()
    monkeypatch.setattr("mj_trainer.rl.experience.Timeline.earned", lambda *_: earned)
    rows, calls = flat(rollouts[0].arrays), is_call[:48].ravel()

    def chances():
        actions = rows["actions"].numpy().view(ACTION)[:, 0]
        found = model.predict(rows["features"].numpy(), actions).choice_probabilities()
        return found[calls, choices[:48].ravel()[calls]]

    before = chances()
    learn(learner_of(model, method, discount=0, teacher_weight=0), rollouts)
    assert (chances() - before).mean() > 0.01


def test_values_settle_between_the_advantages_and_the_anchor():
    """One position with two discards, of which the first is worth 90 points more."""
    rows, legal = some_rows()
    row = int(((legal[0].sum(1) == 1) & (legal[1][:, 0].sum(1) > 1)).nonzero()[0])
    kinds = legal[1][row, 0].nonzero()[:2, 0]
    batch = {name: rows[name][[row] * 8] for name in ("features", "actions")}
    action_fields(batch["actions"])["legal_discards"][:] = (1 << kinds).sum()
    batch |= {"move": kinds.repeat(4), "bonuses": NO_BONUS}

    def gap(anchor):
        learner = learner_of(small_model(network="quick"), "value", teacher_weight=anchor)
        logits = torch.zeros(3, 34, requires_grad=True)
        for model, own in (learner.model, logits), (learner.teacher, logits.detach().clone()):
            model.network.forward = lambda seen, own=own: Outputs(
                torch.zeros(len(seen), 10), own.expand(len(seen), 3, 34)
            )
        for _ in range(100):
            chances = (2 * logits[0, kinds].detach()).softmax(0)
            gains = torch.tensor([3.0, 0]) - 3 * chances[0]  # in logits of 30 points
            taught = {"gain": gains.repeat(4), "weights": chances.repeat(4)}
            taught["old"] = chances.log().repeat(4)  # the moves are the learner's own
            (slope,) = torch.autograd.grad(learner._policy_loss(batch | taught)[0], logits)
            logits.data -= slope / (2 * chances.prod() + 4 * anchor)
        return (logits[0, kinds[0]] - logits[0, kinds[1]]).item()

    assert gap(0) == pytest.approx(3, abs=0.01) and 0.2 < gap(0.5) < 1.5


def test_the_pull_to_the_teacher_is_that_of_all_rows_however_they_are_thinned():
    def pull(certainty):
        learner = learner_of(load_coach("coach").player, certainty=certainty)
        learner.teacher.network.choice_head[-1].bias.data[Choice.PON] += 3
        cells = learner._targets([learner._appraised(each) for each in fresh(_games())], 1)
        # As if the policy had been sure wherever it could call, and so those rows are thinned.
        can_pon = action_fields(cells["actions"])["legal_choices"] >> Choice.PON & 1 == 1
        cells["old"] = torch.where(can_pon, math.log(0.98), -1.0)
        batches = [next(learner._policy_batches(cells)) for _ in range(60 if certainty < 1 else 10)]
        with torch.no_grad():
            sums = [learner._policy_loss(each | {"bonuses": NO_BONUS})[1] for each in batches]
        return np.mean([each["training_loss/teacher"] / each["count/rows"] for each in sums])

    assert pull(0.9) == pytest.approx(pull(1), rel=0.25)


def test_thinning_adds_no_bias():
    torch.manual_seed(0)
    chances = torch.tensor([0.2, 0.9, 0.95, 0.99, 1, 0.2]).repeat_interleave(100_000)
    counts = torch.arange(600_000) < 500_000
    picked, weights = mathematics.thinned(chances, counts, 0.9, 262_000)
    kept, weighed = (torch.bincount(picked // 100_000, each, 6) for each in (None, weights))
    np.testing.assert_allclose(kept / 100_000, [1, 1, 0.5, 0.1, 0.02, 0], atol=0.01)
    np.testing.assert_allclose(weighed / 100_000, [1, 1, 1, 1, 1, 0], atol=0.05)
    _, weights = mathematics.thinned(chances, counts | True, 1, len(chances))
    np.testing.assert_allclose(weights, 1, atol=1e-3)


def test_a_slower_network_takes_smaller_batches_at_a_lower_rate():
    def sizes(cpu_rows, on_gpu=False, **given):
        model = SimpleNamespace(network=SimpleNamespace(cpu_rows=cpu_rows))
        return tuple(RlSettings("ppo", given).sizes(model, on_gpu).values())

    assert sizes(Quick.cpu_rows) == (65536, 8192, 4e-4)
    assert sizes(128) == (8192, 1024, pytest.approx(4e-4 / 8**0.5))
    assert sizes(128, rollout=512, learning_rate=1) == (512, 512, 1)
    assert sizes(Quick.cpu_rows, on_gpu=True) == (16 * 65536, 65536, 4e-4)


def test_the_luck_of_the_draws_averages_to_nothing_and_tells_who_won():
    found, whole = targets(_games())
    luck = whole["news"]["luck"].reshape(-1, 4, 6)
    assert luck.any(0).all()
    assert (np.abs(luck.sum(0)) < 4 * np.sqrt(np.square(luck).sum(0))).all()
    # The viewer drew a tile that completes its own hand, so at its next decision it may win.
    moments, lucky = FEATURES.unpack(whole["features"], "moment"), {True: [], False: []}
    for table, _, times, _, _ in episodes(whole):
        for time, then in zip(times[times < 400], times[1:], strict=False):
            if moments[then, table] == 0:
                can_win = whole["actions"]["legal_choices"][then, table, 0] >> Choice.WIN & 1 == 1
                lucky[can_win].append(found["luck"][time, table, 0] > 0)
    assert len(lucky[True]) > 2 and np.mean(lucky[True]) > 0.9 and np.mean(lucky[False]) < 0.01


def test_the_critics_facts_are_means_over_the_policys_discards():
    facts = np.zeros(1, FACTS)
    facts["by_discard"][0, 1, 5], facts["by_discard"][0, 4, [5, 6]] = 1, (12, 24)
    facts["opponents"]["dora"][0, 2] = 3
    choices, tiles = torch.full((1, 10), -1e9), torch.full((1, 3, 34), -1e9)
    choices[0, :2], tiles[0, 0, [5, 6]], tiles[0, 1, 6] = 0, 0, 0  # a riichi is with the second
    found = critic_facts(torch.from_numpy(facts.view(np.uint8)[None]), policy_of(choices, tiles))[0]
    expected = {BY_DISCARD[1]: 2 * 0.25, 24: 1.5, BY_DISCARD[4]: 0.25 * 0.5 + 0.75}
    expected |= {len(SIZES): 0.5, len(SIZES) + 1: 0.5}
    assert {at: value for at, value in enumerate(found.tolist()) if value} == expected


def test_the_forecasts_learn_only_from_rounds_that_have_ended():
    learner = learner_of(load_coach("coach").player, value_weight=1, certainty=1)
    cells = learner._targets([learner._appraised(each) for each in fresh(_games()[:1])], 1)
    last_ends = 399 - news_fields(cells["news"])["ends_round"].flip(0).argmax(0)
    (batch,) = learner._policy_batches(cells)
    legal = legal_masks(action_fields(batch["actions"]))
    assert (labels(batch, legal).weights > 0).sum() == last_ends.sum() < 8 * 399

"""What actors record, checked against the logs of the same games, and what a learner sees in it."""

from dataclasses import replace
from itertools import count

import numpy as np
import pytest
import torch

from mj_agent.model.policy import members
from mj_agent.networks.ragged.quick import Quick
from mj_engine import FEATURES, HIDDEN, Choice, Simulator, replay_game
from mj_trainer.rl import facts
from mj_trainer.rl.actions import HEADS, Policy, legal_sets, sample
from mj_trainer.rl.actor import Actor, ActorPlan, Role
from mj_trainer.rl.experience import Steps, timeline
from mj_trainer.rl.learner import Learner
from mj_trainer.rl.minibatch import Minibatch, thinned
from mj_trainer.rl.recorder import Recorder
from mj_trainer.rl.rewards import Rewards
from mj_trainer.rl.settings import RlSettings, UpdateSettings
from mj_trainer.rl.snapshot import Snapshot
from mj_trainer.run.world import World
from tests.games import answers
from tests.trainer.rl.conftest import small_model

CPU = torch.device("cpu")


def minibatch(episodes, objective, **ways):
    return Minibatch(episodes, objective, torch.from_numpy, np.random.default_rng(0), **ways)


def settings_of(**given):
    return RlSettings.of("ppo", given)


def recorded(settings, games=12):
    """Episodes, in which `versions` says the game, and the replay of each game's log."""
    simulator = Simulator(count(), tables=5, record=True, luck=True)
    recorder, logs = Recorder(5, settings.rewards.shanten_bonus), {}
    rewards, parts = Rewards(settings.rewards, small_model(), simulator.pending), []
    while not logs.keys() >= set(range(games)):
        pending = simulator.pending
        actions, moves = pending.actions.copy(), answers(pending)
        actions["choice"], actions["tile"] = moves
        log_probs = np.zeros((len(pending), len(HEADS)), np.float32)
        columns = pending.features.copy(), actions, pending.hidden.copy(), log_probs
        recorder.add(
            Steps(*columns, pending.game.copy(), log_probs, simulator.luck[pending.table]),
            pending.table,
        )
        ended = simulator.step(*moves)
        logs.update(zip(ended.games["game"].tolist(), ended.logs, strict=True))
        if len(ended.results):
            recorder.settle(rewards.settle(ended, simulator))
        if recorder.ready > 500 or len(ended.games):
            parts.append(recorder.take(rewards))
    return parts[0].joined(parts), [replay_game(logs[game]) for game in range(games)]


def seats(episodes, replays):
    """Each seat's rows of the episodes, with its game's replay."""
    for game, replay in enumerate(replays):
        for seat in range(4):
            is_own = (episodes.versions == game) & (episodes.actions["seat"] == seat)
            yield episodes.take(np.flatnonzero(is_own)), replay, seat


def test_a_rounds_points_reach_each_seats_last_decision():
    episodes, replays = recorded(settings_of(reward="points"))
    losses_between_turns = 0
    for own, replay, seat in seats(episodes, replays):
        # A log lacks the passes that another seat's call overruled, so rows are matched by round.
        logged = np.flatnonzero(replay.decisions.actions["seat"] == seat)
        rounds = replay.decisions.actions["round"][logged]
        assert set(rounds) <= set(own.actions["round"])
        own = own.take(np.flatnonzero(np.isin(own.actions["round"], rounds)))
        outcomes = replay.decisions.outcomes[logged[rounds.searchsorted(own.actions["round"])]]
        assert np.array_equal(own.ends_episode, np.diff(own.actions["round"], append=99) != 0)
        assert np.array_equal(own.rewards, outcomes["round_change"][:, 0] * own.ends_episode)
        for name in "round_change", "won", "dealt_in":
            assert np.array_equal(own.outcomes[name], outcomes[name])
        losses_between_turns += ((own.rewards < -10) & (outcomes["dealt_in"] == 0)).sum()
    assert losses_between_turns > 20


def test_placement_is_paid_once_at_the_end_of_a_game():
    episodes, replays = recorded(
        settings_of(reward="placement", places="9000 4500 0 -13500"), games=6
    )
    for own, replay, seat in seats(episodes, replays):
        assert own.ends_episode.sum() == own.ends_episode[-1] == 1 and not own.rewards[:-1].any()
        assert own.rewards[-1] == [90, 45, 0, -135][replay.ranks[seat] - 1]


def test_changes_of_predicted_place_add_up_to_the_final_place():
    episodes, replays = recorded(settings_of(reward="rank"), games=6)
    first_prospects = [[], [], [], []]
    for own, replay, seat in seats(episodes, replays):
        if own.ends_episode.sum() == own.actions["round"].max() + 1:  # it had a say in each round
            assert own.rewards[own.ends_episode].all()
            place = [150, 50, -50, -150][replay.ranks[seat] - 1]
            first_prospects[seat].append(place - own.rewards.sum())
    assert all(len(each) > 3 and np.ptp(each) < 0.01 for each in first_prospects)


def test_shaping_pays_for_wins_deal_ins_and_shanten():
    plain, _ = recorded(settings_of(reward="points"), games=3)
    shaping = {"win_bonus": 700, "deal_in_penalty": 300}
    shaped, _ = recorded(settings_of(reward="points", **shaping), games=3)
    extra = 7 * plain.outcomes["won"] - 3 * plain.outcomes["dealt_in"].astype(int)
    assert extra.any() and np.array_equal(shaped.rewards - plain.rewards, extra * plain.ends_round)

    shaped, _ = recorded(settings_of(reward="points", shanten_bonus=200), games=3)
    shanten = FEATURES.unpack(plain.features, "shanten").astype(int)
    gained = shanten[timeline(plain.ends_round)[0]] - shanten[plain.ends_round]
    assert gained.any() and np.array_equal(shaped.returns() - plain.returns(), 2 * gained)


def actor_of(settings):
    plan = ActorPlan(settings.rewards, settings.league, 6, settings.objective.temperature)
    return Actor(plan, 0)


def rollout(model, settings, rows=400):
    return actor_of(settings).collect(rows, dict.fromkeys(Role, Snapshot.of(model, 0))).episodes


def learner_of(model, settings, method="ppo"):
    groups = settings.objective, settings.update, settings.criticism
    return Learner(method, model, *groups, World(CPU))


def update(learner, episodes, rate=0.01):
    return learner.learn([episodes], rate, dict.fromkeys(HEADS, 0.001))


@pytest.mark.parametrize("network", ["resnet", "quick"])
@pytest.mark.parametrize(("memory", "reward"), [(0, "rank"), (4, "rank"), (4, "placement")])
def test_fresh_samples_have_a_ratio_of_one(network, memory, reward):
    model, settings = small_model(memory, network), settings_of(reward=reward)
    episodes, learner = rollout(model, settings), learner_of(model, settings)
    (rows,) = episodes.shuffled(1, np.random.default_rng(0))
    fresh, stale = (update(learner, episodes.take(rows))["policy_change/log_ratio"] for _ in "12")
    assert fresh / len(rows) < 1e-5 and stale / len(rows) > 1e-2


def test_padding_a_batch_changes_nothing(monkeypatch):
    episodes, sums = rollout(small_model(4), settings_of(), rows=100), []
    for blanks in 0, 5:
        for module in "mj_agent.model.hardware", "mj_trainer.rl.learner":
            monkeypatch.setattr(f"{module}.padding", lambda *_, blanks=blanks: blanks)
        learner = learner_of(small_model(4), settings_of())
        sums.append([update(learner, episodes, rate=1e-4) for _ in "12"])
    torch.testing.assert_close(*sums, rtol=1e-3, atol=1e-3)


def test_only_the_learners_seats_are_recorded():
    model, other = small_model(), small_model()
    other.network.tile_head.weight.data *= -5
    news = dict.fromkeys(Role, Snapshot.of(other, 0)) | {Role.LEARNER: Snapshot.of(model, 1)}
    settings = settings_of(teacher_share=0.5, pool_share=0.5)
    episodes = actor_of(settings).collect(400, news).episodes
    sums = update(learner_of(model, settings), episodes)
    assert sums["policy_change/log_ratio"] / len(episodes) < 1e-5


def test_moves_do_not_depend_on_the_hidden_hands(monkeypatch):
    model = small_model()
    honest, play = rollout(model, settings_of()), Actor._play

    def lie(self, pending):
        return play(self, replace(pending, hidden=~pending.hidden))

    monkeypatch.setattr(Actor, "_play", lie)
    fooled = rollout(model, settings_of())
    assert np.array_equal(fooled.hidden, ~honest.hidden)
    assert np.array_equal(fooled.log_probs, honest.log_probs)
    assert np.array_equal(fooled.actions, honest.actions)


@pytest.mark.parametrize("critic", ["facts", "tiles"])
def test_the_critic_sees_the_hidden_hands_and_the_policy_does_not(critic):
    episodes, sums = rollout(small_model(), settings_of()), []
    for hidden in episodes.hidden, episodes.hidden[::-1].copy():
        learner = learner_of(small_model(), settings_of(critic=critic))
        update(learner, episodes, rate=0)  # the critic begins by answering 0
        sums.append(update(learner, replace(episodes, hidden=hidden)))
    true, swapped = sums
    assert true["training_loss/critic"] != swapped["training_loss/critic"]
    for name in "policy_change/log_ratio", "entropy/choice", "entropy/discard":
        assert true[name] == swapped[name]


@pytest.mark.parametrize("critic", ["facts", "tiles"])
def test_the_critic_warms_up_without_touching_the_policy(critic):
    model, settings = small_model(), settings_of(reward="points", trace=1, critic=critic)
    episodes, learner = rollout(model, settings), learner_of(model, settings)
    episodes = replace(episodes, rewards=episodes.ends_episode.astype(np.float32))
    before = Snapshot.of(model, 0).weights
    losses = [update(learner, episodes, rate=0) for _ in range(20)]
    assert losses[-1]["training_loss/critic"] < losses[0]["training_loss/critic"] / 5
    assert Snapshot.of(model, 0).weights == before
    assert all(parameter.grad is None for parameter in model.network.parameters())


def test_a_tile_head_learns_only_where_its_choice_was_made():
    settings = settings_of()
    episodes = rollout(small_model(), settings)
    batch = minibatch(episodes, settings.objective, every_row=True)
    logits = torch.zeros(batch.legal.shape, requires_grad=True)
    policy = Policy(logits.masked_fill(~batch.legal, -1e4).log_softmax(-1))
    batch.log_probs(policy).sum().backward()
    learns, choices = logits.grad.any(-1).numpy(), episodes.actions["choice"]
    for head, choice in enumerate([Choice.DISCARD, Choice.RIICHI, Choice.KAN], 1):
        assert not learns[choices != choice, head].any()
    assert (
        learns[choices == Choice.DISCARD, 1].mean() > 0.9
        and learns[choices == Choice.PASS, 0].all()
    )


def test_satori_weights_each_discard_by_the_discounted_points():
    settings = settings_of(discount=0.5, preset="satori")
    episodes, _ = recorded(settings, games=2)
    objective = replace(settings.objective, certainty=1)
    batch = minibatch(episodes, objective, discards_only=True, every_row=True)
    log_probs = batch.old_log_probs.clone().requires_grad_()
    batch.satori_losses(log_probs).sum().backward()

    legal = episodes.actions["legal_discards"]
    is_discard = (episodes.actions["choice"] == Choice.DISCARD) & (legal & (legal - 1) != 0)
    expected = np.zeros(len(episodes), np.float32)
    for rows in timeline(episodes.ends_episode).T:
        for back, row in enumerate(row for row in rows[::-1] if row >= 0 and is_discard[row]):
            expected[row] = 0.5**back * episodes.outcomes["round_change"][row, 0]
    assert expected.any() and np.allclose(-log_probs.grad, expected)


@pytest.mark.parametrize("method", ["ppo", "impala"])
def test_a_rewarded_move_becomes_likelier(method):
    model, settings = small_model(), settings_of(discount=0, teacher_weight=0)
    episodes = rollout(model, settings)
    is_call = np.isin(episodes.actions["choice"], [Choice.PON, Choice.CHI_LOW])
    learner = learner_of(model, settings, method)

    def logits():
        return model.predict(episodes.features, episodes.actions).choice_logits

    before = torch.from_numpy(logits()).softmax(-1)
    update(learner, replace(episodes, rewards=is_call.astype(np.float32)))
    gains = (torch.from_numpy(logits()).softmax(-1) - before).numpy()
    assert gains[is_call, episodes.actions["choice"][is_call]].mean() > 0.01


def test_few_of_the_moves_that_are_all_but_certain_get_a_gradient():
    model, settings = small_model(), settings_of(certainty=0.5)
    episodes = rollout(model, settings)
    episodes.log_probs[::3] = 0
    everything = minibatch(episodes, settings.objective, every_row=True)
    probabilities, advantages = everything.old_log_probs.exp().numpy(), torch.randn(len(episodes))
    losses = everything.ppo_losses(everything.old_log_probs, advantages)
    is_kept = (losses != 0).numpy()
    assert is_kept[probabilities <= 0.5].all() and is_kept[::3].mean() < 0.1
    assert 0 < is_kept[(probabilities > 0.5) & (probabilities < 1)].mean() < 1
    some = minibatch(episodes, settings.objective)
    assert set(some.rows.tolist()) == {0, *np.flatnonzero(is_kept)}
    assert losses.sum() == pytest.approx(some.ppo_losses(some.old_log_probs, advantages).sum())


def test_the_rates_of_play_count_each_round_once():
    episodes = rollout(small_model(), settings_of())
    rounds = [episodes.take(rows[rows >= 0]) for rows in timeline(episodes.ends_round).T]
    calls = Choice.CHI_LOW, Choice.CHI_MIDDLE, Choice.CHI_HIGH, Choice.PON
    called = [np.isin(each.actions["choice"], calls).sum() for each in rounds]
    assert max(called) > 1 and episodes.rounds_with()["call"] == np.count_nonzero(called)
    assert episodes.rounds_with()["win"] == episodes.outcomes["won"][episodes.ends_round].sum()


def test_a_slower_network_takes_smaller_batches_at_a_lower_rate():
    update = UpdateSettings()
    assert update.sizes(Quick.cpu_rows) == (65536, 8192, 4e-4)
    assert update.sizes(128) == (8192, 1024, pytest.approx(4e-4 / 8**0.5))
    assert UpdateSettings(rollout=512, learning_rate=1).sizes(128) == (512, 512, 1)


def test_thinning_adds_no_bias():
    probabilities = np.repeat(np.float32([0.2, 0.9, 0.95, 0.99, 1]), 100_000)
    weights = thinned(probabilities, 0.9, np.random.default_rng(0)).reshape(5, -1)
    np.testing.assert_allclose((weights > 0).mean(1), [1, 1, 0.5, 0.1, 0.02], atol=0.01)
    np.testing.assert_allclose(weights.mean(1), 1, atol=0.05)
    assert (thinned(probabilities, 1, np.random.default_rng(0)) == 1).all()


def test_the_compiled_sampler_draws_from_the_policy():
    actions = rollout(small_model(), settings_of()).actions[:40]
    logits = 2 * torch.randn(len(actions), len(HEADS), 34)
    legal = members(legal_sets(actions), 34)
    policy = Policy.of(logits, torch.from_numpy(legal))
    random, expected = np.random.default_rng(0), policy.log_probs.exp().numpy() * legal
    draws = [sample(logits.numpy(), actions, random) for _ in range(2000)]
    np.testing.assert_allclose(draws[0].probabilities, expected, atol=1e-5)
    own = policy.of_picks(torch.from_numpy(draws[0].picked)).numpy() * legal.any(-1)
    np.testing.assert_allclose(draws[0].log_probs, own, atol=1e-4)
    shares = np.mean([np.eye(34)[draw.picked] for draw in draws], axis=0) * legal.any(-1)[..., None]
    assert np.abs(shares - expected).max() < 0.05 and not shares[~legal].any()


def test_the_luck_of_the_draws_averages_to_nothing_and_tells_who_won():
    episodes, _ = recorded(settings_of(reward="points"), games=60)
    luck = episodes.luck.reshape(-1, 4, 6)
    assert luck.any(0).all()
    assert (np.abs(luck.sum(0)) < 4 * np.sqrt(np.square(luck).sum(0))).all()
    # The viewer drew a tile that completes its own hand, so at its next decision it may win.
    is_next_draw = (FEATURES.unpack(episodes.features, "moment") == 0)[1:]
    is_closed = (FEATURES.unpack(episodes.features, "calls")[:, 0] == 0)[1:]
    rows = np.flatnonzero(is_next_draw & is_closed & ~episodes.ends_round[:-1])
    can_win = episodes.actions["legal_choices"][rows + 1] >> Choice.WIN & 1 == 1
    assert can_win.sum() > 20 and (luck[rows[can_win], 0, 0] > 0).mean() > 0.9
    assert (luck[rows[~can_win], 0, 0] <= 0).all()


def test_the_critics_facts_are_those_of_the_hands():
    episodes, _ = recorded(settings_of(), games=4)
    policy = np.zeros((len(episodes), len(HEADS), 34), np.float32)
    discards = episodes.actions["choice"] == Choice.DISCARD
    policy[discards, 0, Choice.DISCARD] = 1
    policy[discards, 1, episodes.actions["tile"][discards]] = 1
    found = facts.critic_facts(episodes.features, episodes.hidden, policy)
    each = found[:, : facts.LIVE_ACCEPTED].reshape(len(found), 3, -1)

    def seen(name):
        return FEATURES.unpack(episodes.features, name).astype(int)

    hands, reds, waits = (
        HIDDEN.unpack(episodes.hidden, f"opponent_{name}") for name in ("hand", "red_five", "waits")
    )
    wall = seen("unseen") - hands.sum(1)
    deadly = waits * (seen("safe") < 2)
    for fact, expected in [
        (2 * each[..., facts.DORA], (hands * seen("dora")[:, None] + reds).sum(2)),
        (3 * each[..., facts.LIVE_WAITS], (waits * wall[:, None]).sum(2)),
        (each[..., facts.DANGEROUS_KINDS], (deadly * (seen("hand") > 0)[:, None]).sum(2)),
        (each[..., facts.DEAL_IN] / 2, (deadly * policy[:, 1:2]).sum(2)),
        (12 * found[:, facts.LIVE_ACCEPTED], (seen("accepted") * wall).sum(1)),
        (24 * found[:, facts.ACCEPTANCE], (seen("acceptance") * policy[:, 1]).sum(1)),
    ]:
        assert expected.any()
        np.testing.assert_allclose(fact, expected, atol=1e-3)

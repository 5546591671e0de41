"""Each recursion against a sum from its paper, or against values worked out on paper."""

import math

import numpy as np
import pytest
import torch
from torch.distributions import Categorical, kl_divergence
from torch.testing import assert_close

from mj_agent.model.policy import policy_of
from mj_trainer.rl import mathematics
from mj_trainer.rl.controls import EntropyControl, ReturnScale, entropy_target

STEPS = 9


def numbers(*values):
    return torch.tensor(values, dtype=torch.float64)


@pytest.fixture(params=range(5))
def sequence(request):
    """Rewards, discounts, values and ratios, with episodes that end here and there."""
    random = np.random.default_rng(request.param)
    discounts = random.uniform(0.8, 1, STEPS) * (random.random(STEPS) > 0.2)
    parts = random.normal(size=STEPS), discounts, random.normal(size=STEPS + 1)
    return *map(torch.from_numpy, parts), torch.from_numpy(random.lognormal(size=STEPS))


def n_step_return(rewards, discounts, values, start, stop):
    earned = sum(discounts[start:t].prod() * rewards[t] for t in range(start, stop))
    return earned + discounts[start:stop].prod() * values[stop]


def test_a_last_reward_is_discounted_back_within_its_episode():
    returns = mathematics.discounted_returns(
        numbers(0, 0, 80, 0, -20), numbers(0.5, 0.5, 0, 0.5, 0)
    )
    assert_close(returns, numbers(20, 40, 80, -10, -20))


@pytest.mark.parametrize("trace", [0, 0.7, 1])
def test_lambda_returns_are_the_weighted_mean_of_n_step_returns(sequence, trace):
    rewards, discounts, values, _ = sequence

    def mean(t):
        returns = [n_step_return(*sequence[:3], t, stop) for stop in range(t + 1, STEPS + 1)]
        cut = sum((1 - trace) * trace**n * each for n, each in enumerate(returns[:-1]))
        return cut + trace ** (len(returns) - 1) * returns[-1]

    expected = torch.stack([mean(t) for t in range(STEPS)])
    assert_close(mathematics.gae(rewards, discounts, values, trace), expected - values[:-1])


def test_vtrace_is_the_sum_in_the_impala_paper(sequence):
    rewards, discounts, values, ratios = sequence
    capped = ratios.clamp(max=1)
    deltas = capped * (rewards + discounts * values[1:] - values[:-1])
    corrections = [
        sum((discounts[s:t] * capped[s:t]).prod() * deltas[t] for t in range(s, STEPS))
        for s in range(STEPS + 1)
    ]
    corrected = values + numbers(*corrections)
    expected = capped * (rewards + discounts * corrected[1:] - values[:-1])
    assert_close(mathematics.vtrace_advantages(*sequence), expected)


def test_vtrace_on_policy_is_gae(sequence):
    rewards, discounts, values, ratios = sequence
    found = mathematics.vtrace_advantages(rewards, discounts, values, torch.ones_like(ratios), 0.6)
    assert_close(found, mathematics.gae(rewards, discounts, values, 0.6))


def test_upgo_follows_an_episode_only_while_it_beats_the_critic():
    rewards, discounts, values = numbers(1, 0, 2, -6), numbers(1, 1, 1, 0), numbers(0, 1, 4, 0, 9)
    # -6; 2 + max(0, -3); 0 + max(4, 3); 1 + max(1, 2.5)
    assert_close(mathematics.upgo_returns(rewards, discounts, values, 0.5), numbers(3.5, 4, 2, -6))


def test_sequences_of_the_wrong_shape_are_refused():
    with pytest.raises(ValueError, match="one step more"):
        mathematics.gae(numbers(1, 2), numbers(1, 0), numbers(0, 0), 1)
    with pytest.raises(ValueError, match="rewards' shape"):
        mathematics.discounted_returns(numbers(1, 2), numbers(1))


def gradients(loss, ratios, advantages):
    log_probs = (0.25 * ratios).log().requires_grad_()
    loss(log_probs, torch.full_like(ratios, math.log(0.25)), advantages, 0.2).sum().backward()
    return log_probs.grad


def test_ppo_stops_the_gradient_where_satori_caps_it():
    ratios, advantages = numbers(0.5, 1, 2, 0.5, 1, 2), numbers(3, 3, 3, -3, -3, -3)
    clipped = gradients(mathematics.clipped_loss, ratios, advantages)
    assert_close(clipped, numbers(-1.5, -3, 0, 0, 3, 6))
    capped = gradients(mathematics.satori_loss, ratios, advantages)
    assert_close(capped, numbers(-2.4, -3, -3.6, 2.4, 3, 3.6))


def test_values_settle_at_the_advantages_whatever_the_critics_error():
    """Also when older weights, which liked other moves, played."""
    worths, old = numbers(1, 0, -0.5), numbers(0.4, 0.35, 0.25)

    def gradient(logits, error):
        logs = (logits.requires_grad_() / 0.5).log_softmax(0)
        entropy, advantages = -logs.exp() @ logs, worths - logs.exp().detach() @ worths + error
        losses = mathematics.value_loss(logs, old.log(), entropy, advantages, 0.5)
        return torch.autograd.grad(old @ losses, logits)[0]

    for error in 0, 5:
        assert_close(gradient(worths + 3, error), numbers(0, 0, 0))
        assert gradient(numbers(0, 0, 0), error).sign().tolist() == [-1, 1, 1]


def test_entropy_and_divergence_ignore_illegal_moves():
    logits = torch.randn(2, 7, 5, generator=torch.Generator().manual_seed(0))
    padded = torch.nn.functional.pad(logits, (0, 3)).requires_grad_()
    legal = [torch.arange(8) < 5] * 2
    teacher, learner = (policy_of(each, each[:, None], legal) for each in padded)
    plain = [Categorical(logits=each) for each in logits]
    entropy, divergence = learner.entropy(), teacher.divergence(learner)
    assert_close(entropy, plain[1].entropy()[:, None].expand(-1, 2))
    assert_close(divergence, kl_divergence(*plain)[:, None].expand(-1, 2))
    (entropy + divergence).sum().backward()
    assert padded.grad.isfinite().all() and not padded.grad[..., 5:].any()


def test_the_entropy_target_falls_and_resets_lower():
    shares = [entropy_target(progress, 2, 0.5, 0.8) for progress in (0, 0.25, 0.499, 0.5, 1)]
    assert shares == pytest.approx([1, 0.75, 0.501, 0.8, 0.4])


def test_each_heads_bonus_moves_against_its_own_error():
    control = EntropyControl({"low": 0.001, "high": 0.001})
    for head in control.bonuses:
        assert control.steer(head, 1.0, share=1) == 1
    control.steer("low", 0.4, share=0.5)
    control.steer("high", 0.6, share=0.5)
    assert control.bonuses["high"] < 0.001 < control.bonuses["low"]


@pytest.mark.parametrize("size", [0.01, 3000])
def test_returns_of_any_size_are_scaled_to_five(size):
    random, scale = np.random.default_rng(0), ReturnScale()
    for _ in range(20):
        returns = torch.from_numpy(size * random.laplace(size=2000))
        scale.observe(float(mathematics.extreme(returns)))
    assert 0 < (scale.factor() * returns.abs() > 5).float().mean() < 0.02

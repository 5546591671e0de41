"""Random self-play with features, beside the peers'. The players' time counts on every side.

The peers also ask for forced moves, and those count as their decisions.
"""

import itertools
import random
from contextlib import suppress
from functools import partial

from jansou.core.rules import preset
from jansou.game.environment import Environment
from riichienv import RiichiEnv

from benchmarks.measuring import Section, medians, one_core, rate
from mj_agent import Questions, load_player
from mj_engine import Simulator

PEER, SECONDS = "riichienv with encode()", 1.5


def ours(player_name: str, threads: int = 1) -> float:
    player = load_player(player_name)
    simulator = Simulator(itertools.count(), tables=2048 * threads, threads=threads)

    def step() -> int:
        questions = Questions.of(simulator.pending)
        simulator.step(*player.decide(questions))
        return len(questions.actions)

    for _ in range(100):  # until the tables are at all stages of a round
        step()
    return rate(step, SECONDS)


def riichienv_game(dice: random.Random, encoding: str) -> int:
    env = RiichiEnv(game_mode="4p-red-half", skip_mjai_logging=True, seed=dice.getrandbits(32))
    observations, decisions = env.reset(), 0
    while not env.done():
        for observation in observations.values():
            getattr(observation, encoding)()
        decisions += len(observations)
        observations = env.step(
            {s: dice.choice(o.legal_actions()) for s, o in observations.items()}
        )
    return decisions


def jansou_game(dice: random.Random) -> int:
    game = Environment(preset("tenhou"), seed=dice.getrandbits(32)).play()
    request, decisions = next(game), 0
    with suppress(StopIteration):
        while True:
            decisions += 1
            request = game.send(dice.choice(request.actions))
    return decisions


def measure(repeats: int) -> Section:
    dice = random.Random(0)
    ways = {
        "Simulator, all features": partial(ours, "random"),
        "with rule players": partial(ours, "rule"),
        PEER: partial(rate, partial(riichienv_game, dice, "encode"), SECONDS),
        "riichienv with encode_extended()": partial(
            rate, partial(riichienv_game, dice, "encode_extended"), SECONDS
        ),
        "jansou, no features": partial(rate, partial(jansou_game, dice), SECONDS),
    }
    with one_core():
        figures = medians(ways, repeats)
    figures += medians({"Simulator, two threads on two cores": partial(ours, "random", 2)}, repeats)
    return Section("Self-play", "decisions/s", figures, PEER)

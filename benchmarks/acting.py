"""What self-play's actor adds to the tables, with a network that costs nothing.

The actor samples the moves, has the luck and the critic's facts worked out, and keeps the rollouts.
For the bare tables only their own step is timed, with neither luck nor facts.
"""

import time
from dataclasses import dataclass
from functools import partial

import torch

from benchmarks.measuring import Section, medians, one_core, rate
from mj_agent import Model, Network, Outputs, Questions, load_player, register_network
from mj_agent.model.checkpoint import Snapshot
from mj_agent.networks.heads import MOVE_HEADS
from mj_common import cli
from mj_common.processes import keep_freed_memory
from mj_engine import Choice
from mj_engine.drivers.simulator.tables import Tables
from mj_trainer.rl.actor import Actor, ActorPlan, Role

TABLES, STEPS, SECONDS = 4096, 16, 2
SETTLING = 96  # steps, until the tables are at all stages of a round


@register_network("free")
class Free(Network):
    """Its logits are all 0, so it plays as `random` does."""

    @dataclass
    class Settings:
        pass

    def forward(self, observations):
        rows = len(observations)
        return Outputs(torch.zeros(rows, len(Choice)), torch.zeros(rows, 3, 34))


def bare(threads: int) -> float:
    tables, player = Tables(TABLES, threads=threads), load_player("random")
    tables.seat_games(tables.all, tables.all, stride=TABLES)
    tables.step()
    times = []
    while sum(times[SETTLING:]) < SECONDS:
        moves, start = player.decide(Questions.of(tables.pending(tables.all))), time.perf_counter()
        tables.step(*moves)
        times.append(time.perf_counter() - start)
    return TABLES * len(times[SETTLING:]) / sum(times[SETTLING:])


def acting(threads: int) -> float:
    actor = Actor(ActorPlan(TABLES, STEPS, threads=threads, precision="fp32"), seed=0)
    model = Model(Free.Settings(), MOVE_HEADS)
    actor.collect(SETTLING // STEPS, {Role.LEARNER: Snapshot.of(model, 0)})
    return rate(lambda: actor.collect(1, {})[0].arrays["move"].numel(), SECONDS)


def measure(repeats: int) -> list[Section]:
    keep_freed_memory()
    before, sections = torch.get_num_threads(), []
    torch.set_num_threads(1)
    for threads in sorted({1, 2, cli.cores()}):
        ways = {"the actor": partial(acting, threads), "the bare tables": partial(bare, threads)}
        title = f"Acting, with {threads} of the threads at the tables"
        sections.append(Section(title, "decisions/s", medians(ways, repeats), "the bare tables"))
    with one_core():
        ways = {"the actor": partial(acting, 1), "the bare tables": partial(bare, 1)}
        figures = medians(ways, repeats)
    torch.set_num_threads(before)
    sections.append(Section("Acting, all on one core", "decisions/s", figures, "the bare tables"))
    return sections

"""How much noise a judge of the standings adds to the reward `rank`.

    python -m benchmarks.rewards MODEL

Ours learns as in a run, and is then scored beside the model's own forecast on later games.
"""

import torch
import tyro

from mj_agent import load_model
from mj_agent.model.checkpoint import Snapshot
from mj_agent.model.policy import placements
from mj_common.intervals import Z95
from mj_engine.rules.events import SEATS, seat_order
from mj_engine.rules.ruleset import usual_rules
from mj_trainer.rl.actor import Actor, ActorPlan, Role
from mj_trainer.rl.experience import news_fields
from mj_trainer.rl.rewards import Judge
from mj_trainer.run.optimizer import Optimizer
from mj_trainer.run.settings import Settings
from mj_trainer.run.world import World

TABLES, STEPS = 2048, 32


def play(model, rollouts: int) -> list[dict[str, torch.Tensor]]:
    """For each rollout, the cells that end a round."""
    plan = ActorPlan(TABLES, STEPS, 0.5, usual_rules(model.players), records_facts=False)
    actor, weights, ends = Actor(plan, 1), {Role.LEARNER: Snapshot.of(model, 0)}, []
    for _ in range(rollouts):
        cells = actor.collect(1, weights)[0].arrays
        cells["table"] = torch.arange(TABLES).expand(STEPS, -1)
        is_end = news_fields(cells["news"])["ends_round"] > 0
        ends.append({name: cells[name][is_end] for name in ("news", "features", "table")})
    return ends


@torch.no_grad()
def report(model, judges: dict[str, Judge], ends: list[dict[str, torch.Tensor]]) -> None:
    cells = {name: torch.cat([each[name] for each in ends]) for name in ends[0]}
    order = cells["table"].argsort(stable=True)
    news, features, table = (each[order] for each in cells.values())
    told, places = news_fields(news), Settings("ppo", {}).place_values(model.players)
    outputs = model.network(model.reader()(features, ["orders"]))
    worth = placements(outputs.orders) @ torch.tensor([*places, 0.0])[:SEATS]
    seats = torch.from_numpy(seat_order(model.players).argsort())[told["after"]["number"] % SEATS]
    opening = worth.gather(1, seats)  # of the next round, whose dealer the row is for
    final = torch.tensor([0.0, *places])[told["ranks"].long()]
    ends_game = told["ends_game"][:, None] > 0
    worths = {"the model's forecast": (opening.roll(1, 0), final.where(ends_game, opening))}
    for name, judge in judges.items():
        worths[name] = tuple(each * judge.unit for each in judge.of_rounds(news))
    lasts = ends_game[:, 0].nonzero()[:, 0]
    last = lasts[torch.searchsorted(lasts, torch.arange(len(news))).clamp(max=len(lasts) - 1)]
    counts = (table == table.roll(1)) & (table[last] == table) & (last >= torch.arange(len(news)))
    print(f"On {int(counts.sum()):,} rounds, in points: the reward's deviation, and by how much")
    print("the squared error in foreseeing the final places is below the model's, as a root.")
    errors = {n: (final[last] - w[0]).square().mean(1) * counts for n, w in worths.items()}
    for name, (before, after) in worths.items():
        gains = torch.zeros(TABLES).index_add(0, table, next(iter(errors.values())) - errors[name])
        gain, margin = gains.sum() / counts.sum(), Z95 * gains.std() * TABLES**0.5 / counts.sum()
        low, middle, high = ((gain + way * margin).clamp(min=0).sqrt() for way in (-1, 0, 1))
        spread = (after - before)[counts, : model.players].std()
        print(f"  {name:<28}{spread:8,.0f}{middle:8,.0f} ({low:,.0f} to {high:,.0f})")


def main(model: str, /, rollouts: int = 150) -> None:
    player = load_model(model)
    ends, judges = play(player, rollouts + 30), {}
    for count in 0, rollouts // 5, rollouts:
        torch.manual_seed(0)
        judge = Judge(usual_rules(player.players), Settings("ppo", {}).place_values(player.players))
        optimizer = Optimizer(judge, World(torch.device("cpu")))
        for each in ends[:count]:
            judge.fit(each["news"], optimizer)
        judges[f"ours, after {count * TABLES * STEPS / 1e6:.0f}M decisions"] = judge
    report(player, judges, ends[rollouts:])


if __name__ == "__main__":
    tyro.cli(main, description=__doc__)

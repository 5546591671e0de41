"""Randomised experiments on a `deep` model's close calls, in self-play.

    python -m recipes.experiments MODEL FOLDER --parts 40

The coach's fast player makes most moves. Where it hesitates, MODEL is asked, and chance decides
between MODEL's best move and a rival. A critic who sees all hands then says what came of it.
`correct.py` learns from the results. The same command carries on after a stop.
"""

import copy
import io
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
import tyro
from torch import Tensor
from torch.nn.functional import mse_loss, one_hot, pad

from mj_agent import load_model
from mj_agent.model.graphs import Named
from mj_agent.model.model import Model
from mj_agent.model.moves import NUMBERS, answers
from mj_agent.model.policy import MASKED, Policy, legal_masks, policy_of
from mj_agent.search.coach import load_coach
from mj_common.files import write_bytes
from mj_datasets.loading.packed import action_fields
from mj_engine import FEATURES, Choice, Rules
from mj_engine.drivers.simulator.tables import Tables
from mj_engine.hand.tiles import KINDS
from mj_trainer.rl.critic import FactsCritic, critic_facts
from mj_trainer.rl.experience import Timeline, flat
from mj_trainer.rl.mathematics import gae
from mj_trainer.rl.rewards import Judge, rewards_of, rounds_in
from mj_trainer.rl.settings import RlSettings
from mj_trainer.run.optimizer import Optimizer, average_decay, update_average
from mj_trainer.run.world import World

TRACES = 0.5, 0.75, 0.9, 1
"""Each result is kept at these λ. The last has no bias, and the most noise."""
STEPS_A_UNIT = 20
"""The network's normalised channels are stored as signed bytes."""
SCALARS = slice(FEATURES.strips * KINDS, FEATURES.built_in_width)

_TABLES, _STEPS, _LOOK_AHEAD, _PART = 2048, 64, 64, 500_000
_WARM_UP = 24  # rollouts, from which only the critic and the judge learn
_CRITICS_TRACE, _CRITICS_BATCH = 0.75, 4096
_WIDEST_CHOICE, _WIDEST_TILE = 4.5, 3.5  # logits by which a rival may trail
_RUNS = slice(Choice.CHI_LOW, Choice.CHI_HIGH + 1)
_NOT_THE_ARENAS = 1 << 31
_NUMBERS = torch.tensor(NUMBERS)


def best_moves(policy: Policy, choices: Tensor) -> Tensor:
    """The likeliest move of each row that makes its choice."""
    heads = (choices == Choice.RIICHI) + 2 * (choices == Choice.KAN)
    return _NUMBERS[choices, policy.tiles[torch.arange(len(heads)), heads].argmax(1)]


def options(policy: Policy) -> tuple[Tensor, Tensor]:
    """Log-probabilities of the choices, with the runs of a chi as one; and of the tiles to discard,
    if that is the best choice."""
    choices, runs = policy.choices.clone(), policy.choices[:, _RUNS]
    choices[:, _RUNS] = (runs.logsumexp(1, True)).where(one_hot(runs.argmax(1), 3) > 0, MASKED)
    best = choices.argmax(1)
    tiles = policy.tiles[torch.arange(len(best)), (best == Choice.RIICHI).long()]
    return choices, tiles.where(best[:, None] <= Choice.RIICHI, MASKED)


def chance_of_a_trial(choices: Tensor, tiles: Tensor, features: Tensor) -> Tensor:
    """High where the fast player hesitates, unless it is over an early discard of a slow hand."""

    def feature(name: str) -> Tensor:
        return features[:, FEATURES.scalar_bytes[name][0]]

    choice_doubt = 1 - choices.amax(1).exp()
    tile_doubt = (1 - tiles.amax(1).exp()) * (tiles.amax(1) > MASKED / 2)
    matters = (feature("riichi_count") > 0) | (feature("shanten") <= 1)
    stakes = 0.2 + 0.08 * feature("turn") + 0.3 * (feature("rounds_left") == 0) + matters
    for_choice = (choice_doubt / 0.04).clamp(max=1) * (choice_doubt > 0.008)
    for_tile = (tile_doubt / 0.3).clamp(max=1) * (tile_doubt > 0.04) * stakes.clamp(max=1)
    return for_choice.maximum(for_tile)


def rival_among(logs: Tensor, widest: float) -> tuple[Tensor, Tensor]:
    """One of each row's other options, by its probability, and its gap to the best one."""
    top, best = logs.max(1, keepdim=True)
    gaps = (top - logs).scatter(1, best, torch.inf)
    gaps = gaps.where((gaps < widest) & (top > MASKED / 2), torch.inf)
    rival = (gaps + torch.empty_like(gaps).exponential_().log()).argmin(1)
    return rival, gaps.gather(1, rival[:, None])[:, 0]


class Subject:
    """The model whose close calls are tried."""

    def __init__(self, model: Model) -> None:
        self._model = model
        model.network.token_norm.register_forward_hook(self._keep_tokens)

    def _keep_tokens(self, _layer: object, _inputs: object, tokens: Tensor) -> None:
        self._tokens = tokens

    def __call__(self, features: Tensor, legal: list[Tensor]) -> Named:
        """A move for each row, and the record of a trial where its `gap` is finite."""
        observations = self._model.reader()(features, ["embedding"])
        outputs = self._model.network(observations)
        policy = policy_of(outputs.choices, outputs.tiles, legal)
        choices, tiles = options(policy)
        choice, kind = choices.argmax(1), tiles.argmax(1)
        other_choice, choice_gap = rival_among(choices, _WIDEST_CHOICE)
        other_kind, tile_gap = rival_among(tiles, _WIDEST_TILE)
        is_choice = choice_gap.isfinite() & (tile_gap.isinf() | (torch.rand(len(kind)) < 0.7))
        best = best_moves(policy, choice)
        rival = best_moves(policy, other_choice).where(is_choice, _NUMBERS[choice, other_kind])
        gap = choice_gap.where(is_choice, tile_gap)
        chance = (-gap / 1.5).sigmoid()
        deviates = torch.rand(len(gap)) < chance
        has_token = (observations.feature("hand") | observations.feature("offered")) > 0
        numbers = has_token.flatten().cumsum(0).view(-1, KINDS) - 1
        tokens = self._tokens[numbers.gather(1, torch.stack([kind, other_kind], 1))]
        return {
            "move": rival.where(deviates, best),
            "moves": torch.stack([best, rival], 1).byte(),
            "gap": gap,
            "is_choice": is_choice,
            "surprise": deviates.float() - chance,
            "tokens": _bytes(tokens),
            "summary": _bytes(outputs.embedding),
            "scalars": features[:, SCALARS],
        }


def _bytes(channels: Tensor) -> Tensor:
    return (channels * STEPS_A_UNIT).round().clamp(-127, 127).char()


class Assessor:
    """The judge and the critic of `mj-rl`, learning as the games go on."""

    def __init__(self, player: Model) -> None:
        self._judge = Judge(Rules(), [15_000, 5_000, -5_000, -15_000])
        self._learning, world = FactsCritic(player, 256), World(torch.device("cpu"))
        self.critic = copy.deepcopy(self._learning)
        self._for_judge = Optimizer(self._judge, world, muon=False)
        self._for_critic = Optimizer(self._learning, world)
        self._updates = 0

    def gains(self, cells: Named, share: float) -> Tensor:
        """In places, for each of a rollout's cells and each of TRACES. It learns from a `share`."""
        line, values = Timeline(cells["actions"], cells["news"], 4, False), cells["value"]
        luck = line.luck()
        lucky = (cells["worth"] * luck).sum(2)
        earned = line.earned(rewards_of(cells["news"], self._judge, RlSettings("ppo", {}))) / 100
        rewards = torch.where(line.is_known, earned - lucky, values)
        sequences = rewards, line.goes_on.float(), values
        rewards, discounts, in_turn = map(line.in_turn, sequences)
        in_turn = pad(in_turn, (0, 0, 0, 1))
        gains = [line.by_time(gae(rewards, discounts, in_turn, trace)) for trace in TRACES]
        target = values + lucky + gains[TRACES.index(_CRITICS_TRACE)]
        self._learn(flat(cells | {"luck": luck, "target": target}), share)
        news = cells["news"][:_STEPS]
        with torch.enable_grad():
            self._judge.fit(news.flatten(0, 1)[rounds_in(news)], self._for_judge)
        return torch.stack(gains, 2)[:_STEPS].flatten(0, 1)

    @torch.enable_grad()
    def _learn(self, rows: Named, share: float) -> None:
        order = torch.randperm(_STEPS * _TABLES).view(-1, _CRITICS_BATCH)
        for picked in order[: int(share * len(order))]:
            batch = {name: each[picked] for name, each in rows.items()}
            values, worth = self._learning(batch).values()
            mse_loss(values + (worth * batch["luck"]).sum(1), batch["target"]).backward()
            self._updates += 1
            self._for_critic.step(torch.tensor(0.002 * min(1, (500 / self._updates) ** 0.5)))
            decay = torch.tensor(average_decay(0.995, self._updates))
            update_average(self.critic, self._learning, decay)


def play_step(
    tables: Tables, player: Model, subject: Subject, critic: FactsCritic
) -> tuple[Named, Named]:
    """One decision at every table: its cell of the rollout, and the trials among them."""
    cell = {name: torch.from_numpy(buffer).clone() for name, buffer in tables.buffers.items()}
    legal = legal_masks(action_fields(cell["actions"]))
    outputs = player.network(player.reader()(cell["features"], ["embedding"]))
    policy = policy_of(outputs.choices, outputs.tiles, legal)
    choices, tiles = options(policy)
    cell["move"] = best_moves(policy, choices.argmax(1))
    chance = chance_of_a_trial(choices, tiles, cell["features"])
    (asked,) = (torch.rand(_TABLES) < chance).nonzero().T
    trials = subject(cell["features"][asked], [mask[asked] for mask in legal])
    cell["move"][asked] = trials.pop("move")
    tables.step(*answers(cell["move"].numpy()))
    cell["facts"] = critic_facts(cell["facts"], policy_of(*policy, temperature=0.5))
    cell["summary"] = outputs.embedding
    trials |= {"table": asked, "share": chance[asked]}
    (tried,) = trials["gap"].isfinite().nonzero().T
    return cell | critic(cell), {name: each[tried] for name, each in trials.items()}


@torch.no_grad()
def results(model: str, seed: int) -> Iterator[Named]:
    """The trials of one rollout after another, for ever."""
    torch.manual_seed(seed)
    player, subject = load_coach("coach").player, Subject(load_model(model))
    assessor, tables = Assessor(player), Tables(_TABLES, Rules(), luck=True, facts=True)
    tables.seat_games((seed << 32 | _NOT_THE_ARENAS) + np.arange(_TABLES), stride=_TABLES)
    tables.step()
    steps: list[tuple[Named, Named]] = []
    for rollout in range(1 << 30):
        while len(steps) < _STEPS + _LOOK_AHEAD:
            steps.append(play_step(tables, player, subject, assessor.critic))
        cells = {name: torch.stack([cell[name] for cell, _ in steps]) for name in steps[0][0]}
        gains = assessor.gains(cells, 1 if rollout < _WARM_UP else 1 / 8)
        done, steps = [trials for _, trials in steps[:_STEPS]], steps[_STEPS:]
        for time, trials in enumerate(done):
            trials["gains"] = gains[time * _TABLES + trials.pop("table")]
        if rollout >= _WARM_UP // 2:
            yield joined(done)


def joined(parts: list[Named]) -> Named:
    return {name: torch.cat([part[name] for part in parts]) for name in parts[0]}


def main(model: str, folder: Path, /, parts: int = 40, first: int = 0) -> None:
    """Write so many parts of half a million trials. Give each process another `first` number."""
    paths = {n: folder / f"{n:04}.pt" for n in range(first, first + parts)}
    missing = [number for number, path in paths.items() if not path.exists()]
    stream = results(model, seed=missing[0]) if missing else iter(())
    for number in missing:
        gathered = [next(stream)]
        while sum(len(each["gap"]) for each in gathered) < _PART:
            gathered.append(next(stream))
        torch.save(part := joined(gathered), saved := io.BytesIO())
        write_bytes(paths[number], saved.getvalue())
        print(f"{paths[number]}: {len(part['gap']):,} trials", flush=True)


if __name__ == "__main__":
    tyro.cli(main)

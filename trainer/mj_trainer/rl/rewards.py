"""What a seat earns at the end of a round, and the judge who says what the standings are worth."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn
from torch.nn.functional import one_hot, pad

from mj_agent.model.graphs import constant
from mj_engine import Rules
from mj_engine.rules.events import SEATS
from mj_engine.rules.table import NORTH_FOUR
from mj_trainer.places import holding, leads_of
from mj_trainer.rl.experience import news_fields
from mj_trainer.rl.settings import RlSettings
from mj_trainer.run.optimizer import Optimizer
from mj_trainer.run.settings import POINTS

_WIDTH, _STEPS, _RATE = 64, 4, 1e-3  # of the judge, which takes those steps for each rollout
_FINER_SWINGS = 500, 2000, 8000  # for the gaps that matter in the last rounds
_FEWEST_STEPS = 16  # of a round, on average; they take about 60


class Judge(nn.Module):
    """The worth of the final place that each seat can expect, from -1 to 1, between two rounds.

    It learns from the run's own games, as a correction to a guess from the gaps in points.
    """

    def __init__(self, rules: Rules, places: list[float]) -> None:
        super().__init__()
        self._players, self._deals = rules.players, rules.players * (1 + rules.hanchan)
        self._start, mean = rules.starting_score, sum(places) / len(places)
        self.unit = max(abs(place - mean) for place in places) or 1
        """The points that a worth of 1 stands for."""
        self._by_rank = 0.0, *((place - mean) / self.unit for place in places)
        views = (rules.players - 1) * (2 + len(_FINER_SWINGS)) + rules.players + NORTH_FOUR + 4
        layers = nn.Linear(views, _WIDTH), nn.ReLU(), nn.Linear(_WIDTH, _WIDTH), nn.ReLU()
        self.layers = nn.Sequential(*layers, last := nn.Linear(_WIDTH, 1, bias=False))
        nn.init.zeros_(last.weight)

    def forward(self, standing: Mapping[str, Tensor]) -> Tensor:
        """`(rounds, 4)`, of STANDING records."""
        players, number = self._players, standing["number"].long()
        scores, seat = standing["scores"][:, :players], torch.arange(players, device=number.device)
        leads = leads_of(scores)
        ahead = holding(leads, self._deals - number // SEATS * players - number % SEATS)
        counters = torch.stack([standing["honba"], standing["sticks"]], dim=1) / 2
        shared = torch.cat([one_hot(number, NORTH_FOUR + 1), counters], dim=1)
        views = [
            *(ahead, leads / 20_000, *((leads / swing).tanh() for swing in _FINER_SWINGS)),
            one_hot((seat - number[:, None] % SEATS) % players, players),
            (scores[..., None] - self._start) / 20_000,
            shared[:, None].expand(-1, players, -1),
        ]
        guess = ahead.mean(2) * (self._by_rank[1] - self._by_rank[-1]) / 2
        worth = guess + self.layers(torch.cat(views, dim=2))[..., 0] / 4
        return pad(worth - worth.mean(1, keepdim=True), (0, SEATS - players))

    def of_rounds(self, news: Tensor) -> tuple[Tensor, Tensor]:
        """The worth before each round, and after it. After a game's last round that is known."""
        told = news_fields(news)
        final = constant(self._by_rank, news.device)[told["ranks"].long()]
        with torch.no_grad():
            after = torch.where(told["ends_game"][:, None] > 0, final, self(told["after"]))
        return self(told["before"]), after

    def fit(self, news: Tensor, optimizer: Optimizer) -> None:
        """By temporal differences: the worth before a round should be the mean of that after it."""
        for some in (news[first::_STEPS] for first in range(_STEPS)):
            before, after = self.of_rounds(some)
            ((after - before).square().sum(1) * news_fields(some)["ends_round"]).sum().backward()
            optimizer.step(constant((_RATE,), news.device)[0])


def rounds_in(news: Tensor) -> Tensor:
    """The cells of a rollout that end a round, flat, and then others up to a fixed number."""
    ends = news_fields(news)["ends_round"].flatten()
    return ends.float().topk(min(len(ends), len(ends) // _FEWEST_STEPS + 8), sorted=False).indices


@torch.no_grad()
def rewards_of(news: Tensor, judge: Judge, settings: RlSettings) -> Tensor:
    """`(time, tables, 4)`: each seat's reward for the round that a cell's `news` tell of."""
    cells = rounds_in(news)
    told = news_fields(rounds := news.flatten(0, 1)[cells])
    points = (told["after"]["scores"] - told["before"]["scores"]).float()
    if settings.reward != "points":
        before, after = judge.of_rounds(rounds)
        paid = after - before if settings.reward == "rank" else after * told["ends_game"][:, None]
        points = paid * judge.unit
    points += settings.win_bonus * told["won"].float()
    points -= settings.deal_in_penalty * told["dealt_in"].float()
    rewards = points.new_zeros(news.shape[0] * news.shape[1], SEATS)
    rewards[cells] = points * told["ends_round"][:, None] / POINTS
    return rewards.view(*news.shape[:2], SEATS)

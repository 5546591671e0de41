"""Fitting the cost network to playouts, by weighted least squares within each position."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from mj_agent.coach.inputs import Inputs
from mj_agent.coach.network import OUTCOMES, UNITS, CostNetwork, Estimates
from mj_agent.coach.playouts import expected_place
from mj_agent.model.model import Model
from mj_agent.model.moves import NO_MOVE
from mj_common import cli

MEMBERS, WIDTH = 6, 48

_BATCH, _LEARNING_RATE, _WEIGHT_DECAY = 512, 0.003, 0.1
_HELD_OUT = 25  # one game in so many
_SAMPLE = 50_000
_LEAST_VARIANCE = 0.1


class Samples(NamedTuple):
    """A row for each position."""

    situations: Tensor
    moves: Tensor
    tried: Tensor
    """Which columns hold a move. The first is the player's likeliest."""
    outcomes: Tensor
    luck: Tensor
    outlook: Tensor
    games: Tensor

    def take(self, rows: Tensor) -> "Samples":
        return Samples(*(column[rows].float() for column in self))


def read_samples(player: Model, parts: Sequence[Path]) -> Samples:
    columns: list[list[Tensor]] = [[] for _ in Samples._fields]
    with cli.Progress("Reading", len(parts), "parts") as progress:
        for path in parts:
            with np.load(path) as part:
                for column, values in zip(columns, _samples(player, **part), strict=True):
                    column.append(values)
            progress.advance()
    return Samples(*(torch.cat(columns.pop(0)) for _ in Samples._fields))


def _samples(
    player: Model, features: Any, actions: Any, games: Any, moves: Any, playouts: Any
) -> Samples:
    inputs, tried = Inputs(player, features, actions), moves != NO_MOVE
    described = inputs.moves(np.nonzero(tried)[0], moves[tried])
    padded = np.zeros((*moves.shape, described.shape[1]), np.float16)
    padded[tried] = described
    outcomes = np.stack([playouts[name] for name in OUTCOMES], axis=-1) / UNITS
    assert inputs.prediction.placements is not None
    outlook = outcomes[:, 0, 0] - expected_place(inputs.prediction.placements[:, 0]) / UNITS[0]
    luck = playouts["luck"].reshape(*moves.shape, -1)
    columns = inputs.situations(), padded, tried, outcomes, luck, outlook
    return Samples._make(map(torch.from_numpy, [*(c.astype(np.float16) for c in columns), games]))


def fit(samples: Samples, epochs: float) -> tuple[CostNetwork, dict[str, float]]:
    """Each member learns from its own half of the games, so they differ as the data might have."""
    torch.manual_seed(0)
    network = CostNetwork(samples.situations.shape[1], samples.moves.shape[2], MEMBERS, WIDTH)
    sample = samples.take(torch.randint(len(samples.games), [_SAMPLE]))
    network.standard_situation.fit(sample.situations)
    network.standard_move.fit(sample.moves[sample.tried > 0])

    is_held_out = samples.games % _HELD_OUT == 0
    halves = torch.rand(MEMBERS // 2, int(samples.games.max()) + 1).argsort()[:, samples.games] % 2
    shares = [((half == side) & ~is_held_out).nonzero()[:, 0] for half in halves for side in (0, 1)]
    steps = max(round(epochs * len(samples.games) / 2 / _BATCH), 1)
    order = torch.stack([_shuffles(share, steps * _BATCH) for share in shares])

    optimizer = torch.optim.AdamW(network.parameters(), _LEARNING_RATE, weight_decay=_WEIGHT_DECAY)
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimizer, lambda step: min((step + 1) / 100, 1 - step / steps)
    )
    with cli.Progress("Fitting", steps, "steps") as progress:
        for rows in order.split(_BATCH, dim=1):
            batch = samples.take(rows)
            optimizer.zero_grad()
            _loss(network(batch.situations, batch.moves), batch).backward()
            optimizer.step()
            schedule.step()
            progress.advance()
    return network, _scores(network, samples, is_held_out.nonzero()[:, 0])


def _shuffles(rows: Tensor, count: int) -> Tensor:
    return torch.cat([rows[torch.randperm(len(rows))] for _ in range(0, count, len(rows))])[:count]


def _centred(values: Tensor, tried: Tensor) -> Tensor:
    """Less the mean of the position's moves, which takes out what its wall does to all of them."""
    tried = tried[..., None]
    return tried * (values - (tried * values).sum(-2, keepdim=True) / tried.sum(-2, keepdim=True))


def _less_luck(estimates: Estimates, batch: Samples) -> Tensor:
    return batch.outcomes - (estimates.luck_worth * batch.luck[..., None, :]).sum(-1)


def _loss(estimates: Estimates, batch: Samples) -> Tensor:
    errors = _centred(_less_luck(estimates, batch) - estimates.values, batch.tried)
    variance = _LEAST_VARIANCE + estimates.log_variance.exp()
    freedom = batch.tried.sum(-1, keepdim=True) - 1
    surprise = errors.square().sum(-2) / variance + freedom * variance.log()
    return surprise.mean() + 0.05 * (estimates.outlook - batch.outlook).square().mean()


@torch.no_grad()
def _scores(network: CostNetwork, samples: Samples, rows: Tensor) -> dict[str, float]:
    """On games that no member saw, of the differences in place. A right scale has a slope of 1."""
    parts = []
    for some in rows.split(_BATCH):
        batch = samples.take(some.expand(network.members, -1))
        estimates = network(batch.situations, batch.moves)
        each = torch.stack([estimates.values, _less_luck(estimates, batch), batch.outcomes])
        parts.append(_centred(each, batch.tried).mean(1)[..., 0].flatten(1))
    predicted, measured, raw = torch.cat(parts, dim=1)
    return {
        "slope": float(predicted @ measured / (predicted @ predicted)),
        "explained": float(1 - (measured - predicted).square().sum() / measured.square().sum()),
        "luck": float(1 - measured.square().sum() / raw.square().sum()),
    }

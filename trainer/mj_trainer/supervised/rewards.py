"""What a logged decision earned, in points."""

import torch
from torch import Tensor

from mj_agent.model.graphs import constant
from mj_datasets.loading.packed import Fields
from mj_datasets.loading.stakes import STAKES
from mj_datasets.loading.tensors import Tensors
from mj_trainer.places import holding, leads_of
from mj_trainer.run.settings import POINTS, Settings

stakes_fields = Fields(STAKES)


def logged_rewards(
    batch: Tensors, stakes: dict[str, Tensor], settings: Settings, players: int
) -> Tensor:
    assert batch.round_change is not None and batch.final_rank is not None
    changes, rank = batch.round_change[:, :players] * float(POINTS), batch.final_rank[:, 0]
    if settings.reward == "points":
        return changes[:, 0]
    places, left = settings.place_values(players), stakes["deals_left"]
    mean, scores = sum(places) / players, stakes["scores"][:, :players]
    final = constant((0.0, *(place - mean for place in places)), rank.device)[rank]
    if settings.reward == "placement":
        return final

    def guess(scores: Tensor, deals_left: Tensor) -> Tensor:
        return holding(leads_of(scores), deals_left)[:, 0].mean(1) * (places[0] - places[-1]) / 2

    is_final = (left[:, 1] == 0) & (rank > 0)  # a log may end before its game does
    after = torch.where(is_final, final, guess(scores + changes, left[:, 1]))
    return after - guess(scores, left[:, 0])

"""An objective of your own: imitate the rounds that went well, and the games' winners most.

export MJ_PLUGINS=examples/objective.py
mj-train all --objective lucky@floor=0.3
"""

import torch

from mj_trainer import Baseline, Objective, register_objective


@register_objective("lucky")
class Lucky(Objective):
    def __init__(self, model, floor: float = 0.5, winners: float = 1.5):
        super().__init__(model)
        self.floor, self.winners = floor, winners
        self.baseline = Baseline(model)  # a layer of the objective's own, which is trained too

    def forward(self, batch, outputs):
        surprise = batch.reward - self.baseline(batch, outputs)  # in points
        weights = torch.where(surprise > 0, 1, self.floor)
        weights = weights * torch.where(batch.final_place == 1, self.winners, 1)
        return {
            "moves": weights * self.imitation(batch, outputs),
            "baseline": (surprise / 10_000).square(),
        }

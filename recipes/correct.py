"""Learn from `experiments.py` what to add to a model's logits, and save the corrected model.

    python -m recipes.correct MODEL FOLDER OUT.safetensors

A trial's result is regressed on its surprise, which is whether the rival was played less the
chance of that (Robinson 1988; Nie and Wager 2021). The slope is what the rival gains, and chance
alone decided, so nothing else about the position can bias it. The slope is modelled as

    stake × (the rival's correction − the best move's correction − the gap in logits)

So the model's own opinion stands wherever the trials say nothing.
"""

import copy
from dataclasses import asdict
from pathlib import Path

import torch
import tyro
from torch import Tensor, nn
from torch.nn.functional import pad

from mj_agent import Model, load_model, save_model
from mj_agent.model.graphs import Named
from mj_agent.model.policy import choice_of
from mj_agent.networks.look_up import ScalarLayer
from mj_agent.networks.ragged.corrected import (
    HIDDEN_WIDTH,
    MOST_FOR_CHOICES,
    MOST_FOR_TILES,
    bounded,
)
from mj_agent.networks.settings import CorrectedSettings
from mj_engine import FEATURES, Choice
from mj_trainer.run.optimizer import update_average
from recipes.experiments import SCALARS, STEPS_A_UNIT, TRACES

_BATCH, _RATE, _DECAY = 4096, 0.002, 0.1
_USUAL_STAKE, _USUAL_NOISE = 0.004, torch.tensor([0.087, 0.11, 0.153, 0.245])  # in places
_NOISE_WIDTH = 16
_GROUP_OF = torch.tensor([0, 1, 2, 2, 2, 3, 4, 5, 6, 0])  # of each choice; group 0 stays at 0
_GROUPS = int(_GROUP_OF.max())
# There is an output for each of TRACES. Those of a low λ teach the hidden layer the most, but
# they also learn the critic's errors, above all about calls. These blends are what gets played.
_WEIGHTS = torch.tensor([1, 1, 1, 0.5])
_TILE_BLEND, _CHOICE_BLEND = torch.tensor([0, 0.4, 0, 0.45]), torch.tensor([0, 0.1, 0, 0.9])


class Regression(nn.Module):
    """The last layer of `corrected`, on centred inputs, with the stakes and noise of a trial."""

    def __init__(self, model: Model, sample: Named) -> None:
        super().__init__()
        self._look_up = ScalarLayer(FEATURES, model.features, model.device)
        widths = [HIDDEN_WIDTH] * 3 + [_NOISE_WIDTH]
        self._widths, channels = widths, self._look_up.channel_count
        self.scalars = nn.Linear(channels, sum(widths))
        self.summary = nn.Linear(model.settings.context, sum(widths), bias=False)
        self.tokens = nn.Linear(model.settings.width, HIDDEN_WIDTH, bias=False)
        self.tiles = nn.Linear(HIDDEN_WIDTH, 2 * len(TRACES), bias=False)
        self.choices = nn.Linear(HIDDEN_WIDTH, _GROUPS * len(TRACES))
        self.noise = nn.Linear(_NOISE_WIDTH, 2 * len(TRACES))
        self.stakes = nn.Parameter(torch.zeros(2, 2, len(TRACES)))
        for layer in self.tiles, self.choices, self.noise:
            for parameter in layer.parameters():
                nn.init.zeros_(parameter)
        self._means = (
            model.reader().expander.scalars(_rows(sample)).mean(0),
            sample["summary"].float().mean(0) / STEPS_A_UNIT,
            sample["tokens"].float().mean((0, 1)) / STEPS_A_UNIT,
        )

    def offsets(self) -> Tensor:
        """What centring the inputs adds to the first layer, and the 1 about which gates lie."""
        scalars, summary, tokens = self._means
        own = torch.cat([-self.tokens(tokens), torch.ones(HIDDEN_WIDTH)])
        own = pad(own, (0, HIDDEN_WIDTH + _NOISE_WIDTH))
        return own - self.scalars.weight @ scalars - self.summary(summary)

    def forward(self, trials: Named) -> tuple[Tensor, Tensor, Tensor]:
        """For each λ: the logits that the rival makes up, a logit's worth, and the noise's log."""
        seen = self._look_up(self.scalars, _rows(trials)) + self.offsets()
        seen = seen + self.summary(trials["summary"] / STEPS_A_UNIT)
        bias, gate, of_row, of_noise = seen.split(self._widths, 1)
        choices, is_choice = choice_of(trials["moves"].long()), trials["is_choice"]

        of_tokens = (self.tokens(trials["tokens"] / STEPS_A_UNIT) + bias[:, None]).relu()
        usual, extra = self.tiles(of_tokens * gate[:, None]).chunk(2, dim=2)
        tiles = bounded(usual + extra * (choices == Choice.RIICHI)[..., None], MOST_FOR_TILES)
        groups = 2 * self.choices(of_row.relu()).unflatten(1, (_GROUPS, -1))
        groups = pad(bounded(groups, MOST_FOR_CHOICES), (0, 0, 1, 0))
        groups = groups.take_along_dim(_GROUP_OF[choices][..., None], 1)
        best, rival = groups.where(is_choice[:, None, None], tiles).unbind(1)

        for_tiles, for_choices = self.noise(of_noise.relu()).chunk(2, dim=1)
        noise = for_choices.where(is_choice[:, None], for_tiles)
        # More is at stake where results vary more.
        level, power = (3 * self.stakes[is_choice.long()]).unbind(1)
        stakes = _USUAL_STAKE * (level + (1 + power) * noise.detach()[:, 2:3]).exp()
        return rival - best, stakes, noise

    def loss(self, trials: Named) -> Tensor:
        made_up, stakes, noise = self(trials)
        slopes = stakes * (made_up - trials["gap"][:, None])
        squares = ((trials["gains"] - trials["surprise"][:, None] * slopes) / _USUAL_NOISE).square()
        of_slopes = squares * (-2 * noise.detach()).exp() / 2
        of_noise = squares.detach() * (-2 * noise).exp() / 2 + noise
        return 100 * ((of_slopes + 0.02 * of_noise) * _WEIGHTS).mean()


def _rows(trials: Named) -> Tensor:
    """Packed rows, with only their scalars."""
    return pad(trials["scalars"], (SCALARS.start, 0))


def fit(model: Model, parts: list[Path]) -> Regression:
    """One pass, with a moving average of the weights."""
    torch.manual_seed(0)
    sample = {name: each[::10] for name, each in torch.load(parts[0]).items()}
    average = copy.deepcopy(learning := Regression(model, sample))
    matrices = [each for each in learning.parameters() if each.ndim == 2]
    others = [each for each in learning.parameters() if each.ndim != 2]
    groups = [{"params": matrices, "weight_decay": _DECAY}, {"params": others, "weight_decay": 0}]
    optimizer, step = torch.optim.AdamW(groups, betas=(0.9, 0.99), fused=True), 0
    for done, number in enumerate(torch.randperm(len(parts))):
        trials = torch.load(parts[number])
        count = len(trials["gap"])
        for picked in torch.randperm(count).tensor_split(max(count // _BATCH, 1)):
            step += 1
            for group in optimizer.param_groups:
                group["lr"] = _RATE * min(step / 50, 1, 2 * (1 - done / len(parts)))
            batch = {name: each.index_select(0, picked) for name, each in trials.items()}
            learning.loss(batch).backward()
            optimizer.step()
            optimizer.zero_grad()
            update_average(average, learning, torch.tensor(step / (step + 4)))
    return average


@torch.no_grad()
def corrected(model: Model, fitted: Regression, record: dict[str, object]) -> Model:
    kept = slice(3 * HIDDEN_WIDTH)
    usual, extra = _TILE_BLEND @ fitted.tiles.weight.unflatten(0, (2, -1))

    def by_choice(by_group: Tensor) -> Tensor:
        blended = 2 * _CHOICE_BLEND @ by_group.view(_GROUPS, len(TRACES), -1)
        return pad(blended, (0, 0, 1, 0))[_GROUP_OF]

    added = {
        "read_scalars.weight": fitted.scalars.weight[kept],
        "read_scalars.bias": (fitted.scalars.bias + fitted.offsets())[kept],
        "read_summary.weight": fitted.summary.weight[kept],
        "read_tokens.weight": fitted.tokens.weight,
        "correct_tiles.weight": torch.stack([usual, usual + extra, 0 * usual]),
        "correct_choices.weight": by_choice(fitted.choices.weight),
        "correct_choices.bias": by_choice(fitted.choices.bias)[:, 0],
    }
    settings = CorrectedSettings(**asdict(model.settings))
    result = Model(settings, model.heads, model.features, [*model.history, record])
    result.network.load_state_dict(model.network.state_dict() | added)
    return result


def main(model: str, folder: Path, out: Path, /) -> None:
    start, parts = load_model(model), sorted(folder.glob("*.pt"))
    trials = sum(len(torch.load(part, mmap=True)["gap"]) for part in parts)
    record = {"method": "correction", "samples": trials}
    save_model(corrected(start, fit(start, parts), record), out, half=True)


if __name__ == "__main__":
    tyro.cli(main)

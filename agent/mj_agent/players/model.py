"""One or more trained models as a player. What none was trained on is left to `rule`."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from mj_agent.model.graphs import constant
from mj_agent.model.model import Model
from mj_agent.model.moves import TILE_CHOICES, answers, members
from mj_agent.model.policy import Prediction, known_choices, known_tiles, policy_of
from mj_agent.model.starters import check_players
from mj_agent.networks.heads import MOVE_HEADS, Head
from mj_agent.players import rng
from mj_agent.players.memories import SeatMemories
from mj_agent.players.player import Integers, Moves, Player, Questions
from mj_agent.players.rule import RulePlayer
from mj_engine.features.declarations import FEATURES
from mj_engine.hand.tiles import KINDS
from mj_engine.rules.decisions import CHOICES, Choice

_NOISE, _SAMPLING = 1, 2  # keep the two sorts of draws apart


class ModelPlayer(Player):
    """Each head is played by the first of `models` that was trained on it.

    At `temperature` 0 it is greedy, and at 1 it samples its policy. `noise` is the standard
    deviation of what is added to each logit.
    """

    def __init__(
        self,
        models: Sequence[Model],
        *,
        temperature: float = 0,
        noise: float = 0,
        symmetries: int = 1,
        bf16: bool = False,
    ) -> None:
        self.models, self.symmetries, self._bf16 = models, symmetries, bf16
        self.for_players = models[0].players
        for model in models:
            check_players("A part of the player", model.players, self.for_players)
        self._temperature, self._noise = temperature, noise
        self._heads = frozenset(head for model in models for head in model.heads)
        self._rule = RulePlayer()
        self._memories = [SeatMemories(model.network.memory_shape) for model in models]

    def decide(self, questions: Questions) -> Moves:
        return self._choose(questions, *self._logits(questions, self.symmetries))

    def judge(self, questions: Questions, symmetries: int) -> Prediction:
        """The logits of all the models as one, noise included."""
        choices, tiles = self._logits(questions, symmetries)
        return Prediction(choices.cpu().numpy(), tiles.cpu().numpy())

    def choose(self, questions: Questions, prediction: Prediction) -> Moves:
        logits = prediction.choice_logits, prediction.tile_logits
        return self._choose(questions, *map(torch.from_numpy, logits))

    def _logits(self, questions: Questions, symmetries: int) -> tuple[Tensor, Tensor]:
        parts = []
        for model, memories in zip(self.models, self._memories, strict=True):
            rows, memory = (questions.features, questions.actions), memories.states(questions)
            parts.append(own := model.judge(*rows, symmetries, FEATURES, memory, self._bf16))
            memories.keep(questions, None if own.memory is None else own.memory.cpu().numpy())
        choices, tiles, device = parts[-1].choices, parts[-1].tiles, parts[-1].tiles.device
        for model, own in reversed(list(zip(self.models, parts[:-1], strict=False))):
            trained = constant(known_tiles(model.heads), device)
            choices = own.choices.where(constant(known_choices(model.heads), device), choices)
            tiles = own.tiles.where(trained[:, None], tiles)
        if self._noise:
            draws = self._noise * rng.normal(rng.keys(questions.keys(), _NOISE), CHOICES + KINDS)
            noise = torch.from_numpy(draws).to(choices)
            choices, tiles = choices + noise[:, :CHOICES], tiles + noise[:, None, CHOICES:]
        return choices, tiles

    def _choose(self, questions: Questions, *logits: Tensor) -> Moves:
        policy = policy_of(logits[0], logits[1], temperature=self._temperature or 1)
        if self._temperature:
            draws = rng.uniform(rng.keys(questions.keys(), _SAMPLING), CHOICES + KINDS)
            moves = policy.sample(torch.from_numpy(draws).to(policy.choices))
            choices, kinds = answers(moves.cpu().numpy())
            tiles = policy.tiles.argmax(2).cpu().numpy()  # for a choice that `rule` may make
            tiles = np.where(choices[:, None] == TILE_CHOICES, kinds[:, None], tiles)
        else:
            choices, tiles = (each.cpu().numpy() for each in policy.best())
        self._ask_rule(questions, choices, tiles)
        named = [choices == choice for choice in TILE_CHOICES]
        return Moves.of(choices, np.select(named, list(tiles.T)))

    def _ask_rule(self, questions: Questions, choices: Integers, tiles: Integers) -> None:
        """Put in `rule`'s answers to what no model knows. `tiles` has a column for each head."""
        if self._heads >= MOVE_HEADS:
            return
        unknown = ~np.array(known_choices(self._heads))
        is_open = members(questions.actions["legal_choices"], CHOICES)[:, unknown].any(1)
        if Head.DISCARD not in self._heads:
            is_open |= questions.actions["legal_discards"] != 0
        if not len(rows := np.flatnonzero(is_open)):
            return
        asked = questions.take(rows)
        advice = self._rule.decide(asked)
        discard, riichi, kan = range(len(TILE_CHOICES))
        if Head.DISCARD not in self._heads:
            tiles[rows, discard] = self._rule.discards(asked)
        if Head.RIICHI not in self._heads:  # then the discard head has learned those tiles too
            tiles[rows, riichi] = tiles[rows, discard]
        if Head.KAN not in self._heads:
            tiles[rows, kan] = advice.tiles
        can_declare = asked.actions["legal_riichis"] >> tiles[rows, riichi] & 1 == 1
        is_idle = np.isin(choices[rows], (Choice.DISCARD.value, Choice.PASS.value))
        takes = unknown[advice.choices] & (is_idle | (advice.choices == Choice.WIN.value))
        takes &= can_declare | (advice.choices != Choice.RIICHI.value)
        choices[rows[takes]] = advice.choices[takes]

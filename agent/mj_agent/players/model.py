"""One or more trained models as a player. What none was trained on is left to `rule`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from mj_agent.model.policy import (
    MASKED,
    TILE_CHOICES,
    TILE_HEADS,
    Prediction,
    best_choices,
    known_choices,
    members,
)
from mj_agent.model.starters import check_players
from mj_agent.networks.heads import MOVE_HEADS, Head
from mj_agent.players import rng
from mj_agent.players.memories import SeatMemories
from mj_agent.players.player import Integers, Moves, Player, Questions
from mj_agent.players.rule.player import RulePlayer
from mj_engine.hand.tiles import KINDS
from mj_engine.rules.decisions import CHOICES, Choice

if TYPE_CHECKING:
    from mj_agent.model.model import Model

_NOISE, _SAMPLING = 1, 2  # keep the two sorts of draws apart


class ModelPlayer(Player):
    """Each head is played by the first of `models` that was trained on it.

    At `temperature` 0 it is greedy, and at 1 it samples its policy. `noise` is the standard
    deviation of what is added to each logit.
    """

    def __init__(
        self,
        models: Sequence["Model"],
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
        return self.choose(questions, self.judge(questions, self.symmetries))

    def judge(self, questions: Questions, symmetries: int) -> Prediction:
        """The logits of all the models as one, noise included."""
        choices = np.full((len(questions), CHOICES), MASKED, np.float32)
        tiles = None
        for model, memories in reversed(list(zip(self.models, self._memories, strict=True))):
            rows, memory = (questions.features, questions.actions), memories.states(questions)
            own = model.predict(
                *rows, symmetries=symmetries, memory=memory, bf16=self._bf16, forecasts=False
            )
            memories.keep(questions, own.memory)
            known = known_choices(model.heads)
            choices[:, known] = own.choice_logits[:, known]
            trained = np.array([head in model.heads for head in TILE_HEADS])[:, None]
            tiles = own.tile_logits if tiles is None else np.where(trained, own.tile_logits, tiles)
        assert tiles is not None
        if self._noise:
            noise = self._noise * rng.normal(rng.keys(questions.keys(), _NOISE), CHOICES + KINDS)
            choices, tiles = choices + noise[:, :CHOICES], tiles + noise[:, None, CHOICES:]
        return Prediction(choices, tiles)

    def choose(self, questions: Questions, prediction: Prediction) -> Moves:
        choice_logits, tile_logits = prediction.choice_logits, prediction.tile_logits
        if self._temperature:
            keys = rng.keys(questions.keys(), _SAMPLING)
            luck = self._temperature * rng.gumbel(keys, CHOICES + KINDS)
            choices = (choice_logits + luck[:, :CHOICES]).argmax(1)
            tiles = (tile_logits + luck[:, None, CHOICES:]).argmax(2)
        else:
            choices, tiles = best_choices(choice_logits), tile_logits.argmax(2)
        self._ask_rule(questions, choices, tiles)
        named = [choices == choice for choice in TILE_CHOICES]
        return Moves.of(choices, np.select(named, list(tiles.T)))

    def _ask_rule(self, questions: Questions, choices: Integers, tiles: Integers) -> None:
        """Put in `rule`'s answers to what no model knows. `tiles` has a column for each head."""
        if self._heads >= MOVE_HEADS:
            return
        unknown = ~known_choices(self._heads)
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

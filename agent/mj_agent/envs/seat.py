"""One seat against our players, for Gymnasium."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from numpy.typing import ArrayLike

from mj_agent.envs.spaces import Encoding, Reward
from mj_agent.model.moves import MOVES, answers, legal_mask
from mj_agent.naming import load_player
from mj_agent.players.player import Flags, Integers, Player, Questions, rules_for
from mj_engine import Rules
from mj_engine.drivers.simulator.stepping import Pause
from mj_engine.drivers.simulator.tables import Tables
from mj_engine.rules.ruleset import rules_from_text

_PASS = len(MOVES) - 1


class SeatVectorEnv(VectorEnv[Any, Any, Any]):
    """A table for each environment, in lock step. An episode is a game, from any seat."""

    def __init__(
        self,
        num_envs: int = 64,
        opponents: Player | str = "rule",
        *,
        rules: Rules | str | None = None,
        reward: Reward = "place",
        packed: bool = False,
    ) -> None:
        self._opponents = load_player(opponents) if isinstance(opponents, str) else opponents
        named = rules_from_text(rules) if isinstance(rules, str) else rules
        self.rules = rules_for({str(opponents): self._opponents}, named)
        self._encoding = Encoding(packed, reward, self.rules.players)
        self.num_envs, self.metadata = num_envs, {"autoreset_mode": AutoresetMode.NEXT_STEP}
        self.single_observation_space = self._encoding.observation_space()
        self.single_action_space = gymnasium.spaces.Discrete(len(MOVES))
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        self._seed = int(self.np_random.integers(2**31))
        self._tables = tables = Tables(self.num_envs, self.rules, pause=Pause.AFTER_GAME)
        # With this stride a table's games take all seats in turn, whether there are three or four.
        first_seed, stride = self.np_random.integers(2**62), 12 * self.num_envs + 1
        tables.seat_games(first_seed + tables.all, tables.all, stride=stride)
        tables.step()
        self._let_opponents_play()
        return self._observe()

    def step(self, actions: ArrayLike) -> tuple[Any, Any, Any, Any, dict[str, Any]]:
        """An illegal action gives way to a pass or a legal move, and sets `info["illegal"]`."""
        moves, tables = np.asarray(actions), np.arange(self.num_envs)
        if moves.shape != tables.shape or not np.isin(moves, range(len(MOVES))).all():
            raise ValueError(f"expected {self.num_envs} actions from 0 to {len(MOVES) - 1}")
        was_over, before = self._places > 0, self._scores
        is_illegal = (self._masks[tables, moves] == 0) & ~was_over
        fallbacks = np.where(self._masks[:, _PASS], _PASS, self._masks.argmax(1))
        moves = np.where(is_illegal, fallbacks, moves)
        self._tables.step(*answers(moves[~was_over]), which=tables[~was_over])
        self._tables.step(which=tables[was_over])
        self._let_opponents_play()
        observations, info = self._observe()
        gains = np.where(was_over, 0, self._scores - before)
        rewards = self._encoding.rewards(gains, self._places)
        info |= {"illegal": is_illegal, "_illegal": np.ones(self.num_envs, bool)}
        return observations, rewards, self._places > 0, np.zeros(self.num_envs, bool), info

    def action_masks(self) -> Flags:
        return self._masks > 0

    def _seats(self) -> Integers:
        return (self._tables.matches["game"] + self._seed) % self.rules.players

    def _let_opponents_play(self) -> None:
        """Until each table asks our seat, or its game is over."""
        tables, which, seats = self._tables, self._tables.all, self._seats()
        while len(which := tables.asked(which[tables.rows.actions["seat"][which] != seats[which]])):
            questions = Questions.of(tables.pending(which), self._seed)
            tables.step(*self._opponents.decide(questions), which=which)

    def _observe(self) -> tuple[Any, dict[str, Any]]:
        """A table whose game has just ended shows a blank, and allows only a pass."""
        matches, rows = self._tables.matches, self._tables.rows
        is_over, own = matches["finished"], (self._tables.all, self._seats())
        self._places = matches["ranks"][own] * is_over
        self._scores = np.where(is_over, matches["scores"][own], matches["table"]["scores"][own])
        self._masks = (legal_mask(rows.actions) & ~is_over[:, None]).astype(np.int8)
        self._masks[is_over, _PASS] = 1
        info = {"action_mask": self._masks, "place": self._places, "score": self._scores}
        present = {f"_{name}": np.ones(self.num_envs, bool) for name in info}
        observations = self._encoding.observations(rows.features * ~is_over[:, None])
        return observations, {name: values.copy() for name, values in info.items()} | present


class SeatEnv(gymnasium.Env[Any, Any]):
    """A single table of a `SeatVectorEnv`, for libraries that do their own batching."""

    def __init__(self, opponents: Player | str = "rule", **settings: Any) -> None:
        self._tables = SeatVectorEnv(1, opponents, **settings)
        self.observation_space = self._tables.single_observation_space
        self.action_space = self._tables.single_action_space

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        observations, info = self._tables.reset(seed=int(self.np_random.integers(2**62)))
        return observations[0], _first(info)

    def step(self, action: int) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        observations, rewards, is_over, _, info = self._tables.step([action])
        return observations[0], float(rewards[0]), bool(is_over[0]), False, _first(info)

    def action_masks(self) -> Flags:
        return self._tables.action_masks()[0]


def _first(info: dict[str, Any]) -> dict[str, Any]:
    return {name: values[0] for name, values in info.items() if not name.startswith("_")}

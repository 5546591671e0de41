"""One table at which every seat is an agent, for PettingZoo."""

from typing import Any, ClassVar

import numpy as np
from gymnasium import spaces
from pettingzoo import AECEnv

from mj_agent.envs.spaces import Encoding, Reward
from mj_agent.model.moves import MOVES, answers, legal_mask
from mj_engine import FEATURES, Rules
from mj_engine.drivers.simulator.stepping import Pause
from mj_engine.drivers.simulator.tables import Tables
from mj_engine.rules.ruleset import rules_from_text


class TableEnv(AECEnv):
    """An episode is a game. Seats that may claim one tile answer in turn, unseen by each other."""

    metadata: ClassVar[dict[str, Any]] = {
        "name": "mjforge_v0",
        "render_modes": [],
        "is_parallelizable": False,
    }

    def __init__(
        self, *, rules: Rules | str = "tenhou", reward: Reward = "place", packed: bool = False
    ) -> None:
        super().__init__()
        self.rules = rules_from_text(rules) if isinstance(rules, str) else rules
        self._encoding = Encoding(packed, reward, self.rules.players)
        self._random, self.render_mode = np.random.default_rng(), None
        self.possible_agents = [f"seat_{seat}" for seat in range(self.rules.players)]
        self.action_spaces = {agent: spaces.Discrete(len(MOVES)) for agent in self.possible_agents}
        self.observation_spaces = {
            agent: spaces.Dict(
                observation=self._encoding.observation_space(),
                action_mask=spaces.Box(0, 1, (len(MOVES),), np.int8),
            )
            for agent in self.possible_agents
        }

    def observation_space(self, agent: str) -> spaces.Space[Any]:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> spaces.Space[Any]:
        return self.action_spaces[agent]

    def reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> None:
        self._random = self._random if seed is None else np.random.default_rng(seed)
        self._tables = Tables(1, self.rules, pause=Pause.AFTER_GAME)
        self._tables.seat_games(self._random.integers(2**62))
        self._tables.step()
        self.agents = list(self.possible_agents)
        self.rewards, self._cumulative_rewards = (dict.fromkeys(self.agents, 0.0) for _ in range(2))
        self.terminations, self.truncations = (dict.fromkeys(self.agents, False) for _ in range(2))
        self.infos: dict[str, dict[str, int]] = {agent: {} for agent in self.agents}
        self._rows = np.zeros((len(self.agents), FEATURES.width), np.uint8)
        self._select()

    def observe(self, agent: str) -> dict[str, Any]:
        """A seat that is not asked has its last decision's observation, and no legal move."""
        seat, is_asked = self.possible_agents.index(agent), agent == self.agent_selection
        return {
            "observation": self._encoding.observations(self._rows[seat : seat + 1])[0],
            "action_mask": self._mask * is_asked,
        }

    def step(self, action: int | None) -> None:
        if self.terminations[self.agent_selection]:
            return self._was_dead_step(action)
        if action is None or not (0 <= action < len(MOVES) and self._mask[action]):
            legal = np.flatnonzero(self._mask).tolist()
            raise ValueError(f"{self.agent_selection} may take one of {legal}, and not {action}")
        self._cumulative_rewards[self.agent_selection] = 0
        self._play(action)
        self._accumulate_rewards()
        self._select()

    def _play(self, action: int) -> None:
        (match,) = self._tables.matches
        before = match["table"]["scores"].copy()
        self._tables.step(*answers([action]))
        scores = match["scores"] if match["finished"] else match["table"]["scores"]
        places = match["ranks"] * match["finished"]
        rewards = self._encoding.rewards(scores - before, places)
        self.rewards = dict(zip(self.agents, rewards.tolist(), strict=False))
        for seat, agent in enumerate(self.agents if match["finished"] else ()):
            self.terminations[agent] = True
            self.infos[agent] = {"place": int(places[seat]), "score": int(scores[seat])}

    def _select(self) -> None:
        rows, self._mask = self._tables.rows, np.zeros(len(MOVES), np.int8)
        if len(self._tables.asked(self._tables.all)):
            (seat,) = rows.actions["seat"]
            self.agent_selection, self._rows[seat] = self.agents[seat], rows.features[0]
            self._mask[:] = legal_mask(rows.actions)[0]

    def render(self) -> None:
        """It has no render modes."""

    def close(self) -> None:
        """It holds nothing but memory."""

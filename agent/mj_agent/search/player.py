"""A model that plays its close decisions out before it moves."""

import numpy as np

from mj_agent.model.policy import Prediction
from mj_agent.model.starters import COACHES
from mj_agent.players.model import ModelPlayer
from mj_agent.players.player import Moves, Questions, Watcher
from mj_agent.search.choosing import Belief, choose
from mj_agent.search.coach import load_coach
from mj_agent.search.searcher import Searcher
from mj_agent.search.sight import Sight, answer_of
from mj_agent.search.worth import PLACE, worth_of
from mj_common import cli
from mj_common.errors import MjError


class SearchPlayer(Watcher):
    """It spends at most `playouts` on a decision, and none where `model` is sure."""

    tables = 64  # each is a batch of playouts

    def __init__(self, model: ModelPlayer, playouts: int, threads: int | None) -> None:
        self.model, self.for_players, self._playouts = model, model.for_players, playouts
        coach = load_coach(COACHES[model.models[0].players], device=model.models[0].device)
        self._searcher = Searcher(coach, model.models[0], threads or cli.cores())

    def decide(self, questions: Questions) -> Moves:
        return self.choose(questions, self.model.judge(questions, self.model.symmetries))

    def choose(self, questions: Questions, opinion: Prediction) -> Moves:
        if self._game_at is None:
            raise MjError("A player with @search can play only in the arena and in mj-bot.")
        sights = []
        for row, game in enumerate(map(self._game_at, questions.table.tolist())):
            rows = questions.features[[row]], questions.actions[[row]]
            sights.append(Sight.after(game.events, game.rules, *rows))
        decisions = self._searcher.decisions(sights, opinion, worth_of(PLACE, game.rules))
        beliefs = list(map(Belief, decisions))
        choose([[belief] for belief in beliefs], self._playouts, self._searcher)
        return Moves(*np.array([answer_of(b.decision.moves[b.best]) for b in beliefs]).T)

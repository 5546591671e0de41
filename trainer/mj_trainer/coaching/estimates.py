"""Teaching a coach what moves are likely to cost, and what luck is worth, from its own playouts."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from mj_agent import play_match
from mj_agent.model.checkpoint import DamagedFile, read_tensors, write_tensors
from mj_agent.players.model import ModelPlayer
from mj_agent.search.estimate import HARMS, Estimate, traits_of
from mj_agent.search.measuring import Trial
from mj_agent.search.searcher import Searcher
from mj_agent.search.sight import Sight
from mj_agent.search.worth import PLACE, worth_of
from mj_common import cli
from mj_engine import Game, replay_game
from mj_engine.rules.ruleset import usual_rules

_KEY = "mjforge.playouts"
_GAMES_A_PART, _DECISIONS_A_GAME, _RIVALS, _DEALS = 120, 2, 2, 32
_EAST_ONLY = 4  # one part in so many
_FLATTENING, _LEAST_CHANCE = 0.6, 1e-3  # of the model's chances, so that bad moves are tried too
_SHRINKING = 1e-3

Part = dict[str, Tensor]


def measure(searcher: Searcher, folder: Path, games: int, digest: str) -> Part:
    """In parts on disk, so that a stopped run loses one at most. `digest` stands for the coach."""
    parts = []
    with cli.Progress("Playing out", games) as progress:
        for number, first in enumerate(range(0, games, _GAMES_A_PART)):
            count, path = min(_GAMES_A_PART, games - first), folder / f"{number:05}.safetensors"
            job = {"version": 1, "games": count, "coach": digest}
            try:
                part, described = read_tensors(path, _KEY, 1)
            except (OSError, DamagedFile):
                part, described = {}, {}
            if not job.items() <= described.items():
                write_tensors(path, part := _measure(searcher, number, count), _KEY, job)
            parts.append(part)
            progress.advance(count)
    return {name: torch.cat([part[name] for part in parts]) for name in parts[0]}


def _measure(searcher: Searcher, number: int, count: int) -> Part:
    """Each comparison's traits, and what its pairs of playouts lost and had of luck."""
    player, random = (
        ModelPlayer([searcher.coach.player], temperature=1),
        np.random.default_rng(number),
    )
    rules = replace(usual_rules(searcher.adviser.players), hanchan=number % _EAST_ONLY != 1)
    games: dict[int, Game] = {}
    play_match(player, player, count, number, rules=rules, on_log=games.__setitem__)
    sights = []
    for _, game in sorted(games.items()):
        played = replay_game(game)
        rows = random.choice(len(played.decisions), _DECISIONS_A_GAME)
        sights += [Sight.in_game(game, played, row) for row in rows]
    trials = []
    for decision in searcher.decisions(sights, searcher.opinion(sights), worth_of(PLACE, rules)):
        logs = _FLATTENING * np.log(decision.chances[1:].clip(_LEAST_CHANCE))
        rivals = 1 + np.argsort(-logs - random.gumbel(size=len(logs)))[:_RIVALS]
        trials.append(Trial(decision, dict.fromkeys([0, *rivals.tolist()], _DEALS)))
    found = []
    for (decision, _), playouts in zip(trials, searcher.run(trials, 0), strict=True):
        traits = traits_of(decision.sights[0], decision.moves, decision.chances)
        for move in playouts.keys() - {0}:
            places, luck = (playouts[move][n] - playouts[0][n] for n in ("places", "luck"))
            found.append((traits[move], places @ decision.worth, luck))
    columns = (torch.from_numpy(np.stack(column)) for column in zip(*found, strict=True))
    return dict(zip(("traits", "lost", "luck"), columns, strict=True))


def fit(measured: Part) -> Estimate:
    """By quasi-Poisson regression, which stays above 0 and needs only unbiased targets."""
    estimate, traits, luck = Estimate(), measured["traits"], measured["luck"]
    flat = luck.flatten(0, 1)
    products = flat.T @ flat + torch.eye(flat.shape[1])
    estimate.luck_worth = torch.linalg.solve(products, flat.T @ measured["lost"].flatten())
    lost = measured["lost"] - luck @ estimate.luck_worth
    means, noise = lost.mean(1), lost.var(1) / lost.shape[1]
    optimizer = torch.optim.Adam(estimate.parameters(), 0.04)
    for _ in range(400):
        guesses, doubts = estimate(traits)
        # The square of the surprise, less what the playouts' own noise adds to it.
        squares = (means - guesses.detach()).square() - noise
        variances = doubts.square() + float(HARMS.var()) * guesses.detach().square()
        pairs = (guesses, means), (variances, squares)
        loss = sum((fit - aim * fit.log()).mean() / aim.abs().mean() for fit, aim in pairs)
        optimizer.zero_grad()
        (loss + _SHRINKING * estimate.weight.square().sum()).backward()
        optimizer.step()
    return estimate

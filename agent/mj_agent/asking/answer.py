"""A model's answer to a question: its policy, what each discard leaves, and the best move."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from mj_agent.asking.filling import USUAL_TURN, fill
from mj_agent.asking.question import Question, read_question
from mj_agent.coach.judgement import Judgement, judge
from mj_agent.coach.situation import Situation
from mj_agent.model.checkpoint import load_model
from mj_agent.model.model import Model
from mj_agent.model.moves import MOVES
from mj_agent.model.policy import Prediction, ron_risks
from mj_agent.model.starters import STARTERS, check_players
from mj_agent.networks.heads import Head
from mj_agent.networks.look_up import briefly
from mj_agent.search.costs import compare_all
from mj_agent.search.decision import decision_of
from mj_agent.search.effort import FOR_A_QUESTION, Effort
from mj_agent.search.searcher import Searcher, load_searcher
from mj_agent.search.sight import Sight, rows_of
from mj_agent.search.worth import PLACE, worth_of
from mj_common.errors import MjError
from mj_common.language import msg
from mj_engine import FEATURES, TILE_NAMES, Choice, Rules
from mj_engine.drivers.position import observe_positions, table_of
from mj_engine.drivers.prospects import AS_IT_IS, prospects_of
from mj_engine.hand.tiles import KIND_OF, NORTH, NOT_FOR_THREE, format_tiles, kinds_in
from mj_engine.rules.decisions import DISCARDING
from mj_engine.rules.describe import concealed_tiles
from mj_engine.rules.game import PLACES
from mj_engine.rules.ruleset import usual_rules


@dataclass(frozen=True)
class Asked:
    known: Sight
    """With only what the asker gave. Reasons name no other tile."""
    sights: list[Sight]
    """Whole positions that it may have come from."""
    turn: int
    unknown_rivers: Collection[str] = ()

    @classmethod
    def of(cls, question: Question) -> Self:
        known, places = question.known, PLACES[question.known.rules.players]
        own = [AS_IT_IS] if known.offered else KIND_OF[list(known.hand)]
        turn = question.turn or USUAL_TURN[prospects_of(table_of(known), 0)["shanten"][own].min()]
        rows = observe_positions(positions := fill(question, turn))
        sights = [
            Sight(table_of(each), rows.features[[at]], rows.actions[[at]], each.tiles())
            for at, each in enumerate(positions)
        ]
        tables = table_of(replace(known, wall=positions[0].wall))
        tables["round"]["seats"]["riichi"][0, list(question.riichi)] = True
        tables["round"]["interrupted"] |= any(positions[0].rivers[0])  # so no double riichi
        unknown = [name for at, name in enumerate(places) if at not in question.rivers_given]
        first = sights[0]
        return cls(Sight(tables, first.features, first.actions, first.shown), sights, turn, unknown)

    @classmethod
    def at(cls, sight: Sight) -> Self:
        return cls(sight, [sight], int(sight.actions["turn"][0]))


@dataclass(frozen=True)
class Wait:
    """The value is that of a ron, without ura dora; 0 han means no yaku."""

    tile: str
    left: int
    han: int
    points: int
    riichi_han: int | None
    riichi_points: int | None


@dataclass(frozen=True)
class Candidate:
    tile: str
    probability: float
    shanten: int
    accepted: list[str]
    acceptance: int
    """Copies of the accepted tiles that the question does not show."""
    waits: list[Wait]
    furiten: bool
    riichi: float | None
    """How often the model declares it with this discard; None if that is illegal or untrained."""
    cost: float | None = None
    """In places, with riichi if that is better."""
    margin: float | None = None


@dataclass(frozen=True)
class Answer:
    hand: str
    dora: list[str]
    seat: int
    """The wind, 0 for east."""
    round: int
    """0 for East 1."""
    turn: int
    can_win: bool
    discards: list[Candidate]
    """That of the cheapest move first, and then the likeliest."""
    kita: float | None
    """With three players: how often the model sets a north aside first, if the hand has one."""
    moves: list[Judgement]
    """Every legal move, the cheapest first. That one is the advice."""
    standings: str
    """What the scores ask for."""
    offered: str | None
    """The tile that could be called. Then there are no `discards`."""
    playouts: int
    """The budget, with which the same question gets the same answer."""


def ask(
    hand: str,
    *,
    model: Model | str | Path = "starter",
    dora: str | None = None,
    indicator: str | None = None,
    drawn: str | None = None,
    seat: str | None = None,
    round: str | None = None,
    turn: int | None = None,
    scores: Sequence[float] | None = None,
    honba: int = 0,
    melds: Mapping[str, Sequence[str]] | None = None,
    rivers: Mapping[str, str] | None = None,
    riichi: Sequence[str] = (),
    kita: Mapping[str, int] | None = None,
    offered: str | None = None,
    rules: Rules | None = None,
    seconds: float | None = None,
    playouts: int | None = None,
    value: str | Sequence[float] = PLACE,
) -> Answer:
    """What a model would discard from `hand`. Raises ValueError for a position that cannot be.

    `seat` and `round` are winds, and `scores` begin with east's. `melds`, `rivers` and `riichi`
    name seats by wind, or as self, right, across and left. A closed kan stands in brackets, and a
    star follows the discard that declared riichi. `kita` gives the norths that seats have set
    aside. `rules` are by default Tenhou's, and under those for three the starter is `starter3`.
    With a tile `offered`, as in `5p` or `across:5p`, it says whether to call it. The last three
    are mj-ask's flags.
    """
    facts: dict[str, Any] = dict(locals())
    for name in "model", "rules", "seconds", "playouts", "value":
        del facts[name]
    if not isinstance(model, Model):
        model = load_model(STARTERS[rules.players] if rules and model == "starter" else model)
    rules = rules or usual_rules(model.players)
    asked, searcher = Asked.of(read_question(**facts, rules=rules)), load_searcher(model.players)
    return advise(asked, model, searcher, Effort(seconds, playouts), worth_of(value, rules))


def advise(
    asked: Asked, model: Model, searcher: Searcher, effort: Effort, worth: Sequence[float]
) -> Answer:
    """The model's answer, with every move's cost."""
    known, (features, actions) = asked.known, rows_of(asked.sights)
    prediction, candidates = model_answer(asked, model)
    with briefly():
        opinion = searcher.opinion(asked.sights)
    chances = np.exp(opinion.log_policy()).mean(0)
    decision = decision_of(asked.sights, chances, searcher.coach.estimate, worth)
    with searcher.spending(effort, FOR_A_QUESTION, [decision]) as budget:
        costs = compare_all(decision, budget, searcher)

    assert opinion.win is not None
    risks = ron_risks(opinion if prediction.waits is None else prediction, features)
    situation = Situation(known, risks.mean(0), float(opinion.win.mean()), asked.unknown_rivers)
    shares = np.exp(prediction.log_policy()).mean(0).tolist()
    policy = {move: share for move, share in zip(MOVES, shares, strict=True) if share}
    moves = [judge(situation, costs, move, policy.get(move)) for move in costs]
    cheapest: dict[str, Judgement] = {}  # of the moves that discard each kind
    for (choice, tile), move in zip(costs, moves, strict=True):
        if choice in DISCARDING:
            cheapest.setdefault(TILE_NAMES[KIND_OF[tile]], move)
    for at, each in enumerate(candidates):
        if found := cheapest.get(each.tile):
            candidates[at] = replace(each, cost=found.cost, margin=found.margin)
    candidates.sort(key=lambda each: each.tile != next(iter(cheapest)))
    has_north = any(each.tile == TILE_NAMES[NORTH] for each in candidates)
    has_kita = known.players == 3 and has_north and Head.KAN in model.heads
    return Answer(
        hand=format_tiles(concealed_tiles(known.hand)),
        dora=[TILE_NAMES[kind] for kind in situation.dora],
        seat=known.wind,
        round=int(known.table["number"]),
        turn=asked.turn,
        can_win=bool((actions["legal_choices"] & (1 << Choice.WIN)).any()),
        discards=candidates,
        kita=policy.get((Choice.KAN, NORTH), 0.0) if has_kita else None,
        moves=moves,
        standings=situation.standings.advice,
        offered=TILE_NAMES[known.round["tile"]] if known.is_offered else None,
        playouts=budget,
    )


@briefly()
def model_answer(asked: Asked, model: Model) -> tuple[Prediction, list[Candidate]]:
    """With no playouts. The likeliest discard is first."""
    if Head.DISCARD not in model.heads:
        raise MjError(
            msg("This model was not trained on discards. Use one from mj-train discard or all.")
        )
    known, (features, actions) = asked.known, rows_of(asked.sights)
    check_players("This", model.players, known.players)
    prediction = model.predict(features, actions)
    policy = prediction.discard_probabilities().mean(0, dtype=np.float64)
    choices, tiles = prediction.policy(among=DISCARDING)
    declared = (choices[:, Choice.RIICHI, None] + tiles[:, 1]).exp().numpy().mean(0)
    riichi = (declared / policy.clip(1e-30)).clip(max=1).tolist()
    can_riichi = FEATURES.unpack(features, "can_riichi").max(0) > 0
    prospects, unseen = prospects_of(known.tables, known.seat), known.unseen().tolist()
    river = int(known.own["discarded"])
    candidates = []
    for kind in sorted(kinds_in(int(actions["legal_discards"][0])), key=lambda kind: -policy[kind]):
        prospect, waits = prospects[kind], []
        accepted = int(prospect["accepted"]) & ~(NOT_FOR_THREE if known.players == 3 else 0)
        for wait in kinds_in(accepted) if prospect["shanten"] == 0 else ():
            han, points = prospect["han"][wait].tolist(), prospect["points"][wait].tolist()
            with_riichi = (han[1], points[1]) if can_riichi[kind] else (None, None)
            waits.append(Wait(TILE_NAMES[wait], unseen[wait], han[0], points[0], *with_riichi))
        candidate = Candidate(
            tile=TILE_NAMES[kind],
            probability=float(policy[kind] / policy.sum()),
            shanten=int(prospect["shanten"]),
            accepted=[TILE_NAMES[each] for each in kinds_in(accepted)],
            acceptance=int(prospect["acceptance"]),
            waits=waits,
            furiten=bool(waits and accepted & (river | 1 << kind)),
            riichi=riichi[kind] if can_riichi[kind] and Head.RIICHI in model.heads else None,
        )
        candidates.append(candidate)
    return prediction, candidates

"""A model's answer to a question: its policy, what each discard leaves, and the best move."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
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
from mj_agent.model.policy import Floats, Prediction, ron_risks
from mj_agent.model.starters import STARTERS, check_players
from mj_agent.networks.heads import Head
from mj_agent.networks.look_up import briefly
from mj_agent.search.costs import compare_all
from mj_agent.search.decision import decision_of
from mj_agent.search.effort import FOR_A_QUESTION, Effort
from mj_agent.search.searcher import Searcher, load_searcher
from mj_agent.search.sight import Sight
from mj_agent.search.worth import PLACE, worth_of
from mj_common.errors import MjError
from mj_common.language import msg
from mj_engine import FEATURES, TILE_NAMES, Choice, Rules
from mj_engine.drivers.position import observe_positions, table_of
from mj_engine.drivers.prospects import AS_IT_IS, prospects_of
from mj_engine.hand.tiles import KIND_OF, NORTH, NOT_FOR_THREE, format_tiles, kinds_in
from mj_engine.rules.describe import concealed_tiles
from mj_engine.rules.game import PLACES
from mj_engine.rules.ruleset import usual_rules
from mj_engine.rules.table import Phase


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
        return cls(replace(sights[0], tables=tables), sights, turn, unknown)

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
    kita: float | None = None
    """With three players: how often the model sets a north aside first, if the hand has one."""
    moves: list[Judgement] = field(default_factory=list)
    """Every legal move, the cheapest first. That one is the advice."""
    standings: str = ""
    """What the scores ask for."""
    offered: str | None = None
    """The tile that could be called. Then there are no `discards`."""
    playouts: int = 0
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
    for name in "model", "seconds", "playouts", "value":
        del facts[name]
    if not isinstance(model, Model):
        model = load_model(STARTERS[rules.players] if rules and model == "starter" else model)
    facts["rules"] = rules or usual_rules(model.players)
    asked, searcher = Asked.of(read_question(**facts)), load_searcher(model.players)
    return advise(
        asked, model, searcher, Effort(seconds, playouts), worth_of(value, facts["rules"])
    )


def advise(
    asked: Asked, model: Model, searcher: Searcher, effort: Effort, worth: Sequence[float]
) -> Answer:
    """The model's answer, with every move's cost."""
    given, prediction = answer(asked, model)
    with briefly():
        opinion = searcher.opinion(asked.sights)
    chances = np.exp(opinion.log_policy()).mean(0)
    decision = decision_of(asked.sights, chances, searcher.coach.estimate, worth)
    budget = searcher.budget(effort, FOR_A_QUESTION, [decision])
    with searcher.showing_progress(budget):
        costs = compare_all(decision, budget, searcher)

    assert opinion.win is not None
    features = np.concatenate([sight.features for sight in asked.sights])
    risks = ron_risks(opinion if prediction.waits is None else prediction, features)
    situation = Situation(asked.known, risks.mean(0), float(opinion.win.mean()))
    situation.unknown_rivers = asked.unknown_rivers
    shares = np.exp(prediction.log_policy()).mean(0).tolist()
    moves = judge(situation, costs, {m: p for m, p in zip(MOVES, shares, strict=True) if p})
    by_tile: dict[str, float] = {}
    for move in moves:
        if move.choice in ("discard", "riichi"):
            by_tile.setdefault(move.tiles[0].replace("0", "5"), move.cost)
    discards = sorted(given.discards, key=lambda each: each.tile != next(iter(by_tile)))
    return replace(
        given,
        discards=[replace(each, cost=by_tile.get(each.tile)) for each in discards],
        moves=moves,
        standings=situation.standings.advice,
        playouts=budget,
    )


@briefly()
def answer(asked: Asked, model: Model) -> tuple[Answer, Prediction]:
    """The model's alone."""
    if Head.DISCARD not in model.heads:
        raise MjError(
            msg("This model was not trained on discards. Use one from mj-train discard or all.")
        )
    known, table, round = asked.known, asked.known.table, asked.known.table["round"]
    check_players("This", model.players, known.players)
    features = np.concatenate([sight.features for sight in asked.sights])
    actions = np.concatenate([sight.actions for sight in asked.sights])
    prediction = model.predict(features, actions)
    discards, prospects = [], prospects_of(known.tables, known.seat)
    if kinds := kinds_in(int(actions["legal_discards"][0])):
        policy = prediction.discard_probabilities().mean(0, dtype=np.float64)
        riichi = (_riichi_probabilities(prediction).mean(0) / policy.clip(1e-30)).clip(max=1)
        can_riichi = FEATURES.unpack(features, "can_riichi").max(0) > 0
        discards = [
            _candidate(
                known,
                kind,
                prospects[kind],
                policy[kind] / policy.sum(),
                bool(can_riichi[kind]),
                float(riichi[kind]) if can_riichi[kind] and Head.RIICHI in model.heads else None,
            )
            for kind in sorted(kinds, key=lambda kind: -policy[kind])
        ]
    has_kita = known.players == 3 and NORTH in kinds and Head.KAN in model.heads
    return Answer(
        hand=format_tiles(concealed_tiles(known.hand)),
        dora=[TILE_NAMES[kind] for kind in round["dora_kinds"][: round["indicators_shown"]]],
        seat=int(known.seat - table["dealer"]) % known.players,
        round=int(table["number"]),
        turn=asked.turn,
        can_win=bool((actions["legal_choices"] & (1 << Choice.WIN)).any()),
        discards=discards,
        kita=_kita(prediction) if has_kita else None,
        offered=None if round["phase"] == Phase.TURN else TILE_NAMES[round["tile"]],
    ), prediction


def _kita(prediction: Prediction) -> float:
    rows = range(len(prediction.choice_logits))
    return float(
        np.mean([prediction.move_probabilities(r).get((Choice.KAN, NORTH), 0) for r in rows])
    )


def _riichi_probabilities(prediction: Prediction) -> Floats:
    """`(rows, 34)`: of declaring riichi with each kind, given that some tile is discarded."""
    choices, tiles = prediction.policy(among=(Choice.DISCARD, Choice.RIICHI))
    return (choices[:, Choice.RIICHI, None] + tiles[:, 1]).exp().numpy()


def _candidate(
    known: Sight,
    kind: int,
    prospect: np.void,
    probability: float,
    can_riichi: bool,
    riichi: float | None,
) -> Candidate:
    unseen = known.unseen().tolist()
    missing = NOT_FOR_THREE if known.players == 3 else 0
    accepted, is_tenpai = (
        kinds_in(int(prospect["accepted"]) & ~missing),
        bool(prospect["shanten"] == 0),
    )
    waits = []
    for wait in accepted if is_tenpai else ():
        han, points = prospect["han"][wait].tolist(), prospect["points"][wait].tolist()
        with_riichi = (han[1], points[1]) if can_riichi else (None, None)
        waits.append(Wait(TILE_NAMES[wait], unseen[wait], han[0], points[0], *with_riichi))
    discarded = {kind, *kinds_in(int(known.table["round"]["seats"][known.seat]["discarded"]))}
    return Candidate(
        tile=TILE_NAMES[kind],
        probability=float(probability),
        shanten=int(prospect["shanten"]),
        accepted=[TILE_NAMES[each] for each in accepted],
        acceptance=sum(unseen[each] for each in accepted),
        waits=waits,
        furiten=is_tenpai and not discarded.isdisjoint(accepted),
        riichi=riichi,
    )

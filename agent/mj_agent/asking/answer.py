"""A model's answer to a question: its policy over discards, and what each one leaves."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from mj_agent.asking.costs import judge_question
from mj_agent.asking.filling import USUAL_TURN, fill
from mj_agent.asking.question import Question, read_question
from mj_agent.coach.coach import Coach, load_coach
from mj_agent.coach.judgement import Judgement
from mj_agent.model.checkpoint import load_model
from mj_agent.model.model import Model
from mj_agent.model.policy import Floats, Prediction
from mj_agent.model.starters import COACHES, STARTERS, check_players
from mj_agent.networks.heads import Head
from mj_agent.networks.look_up import briefly
from mj_common.errors import MjError
from mj_engine import FEATURES, TILE_NAMES, Choice, Rules
from mj_engine.drivers.position import Position, observe_positions, table_of
from mj_engine.drivers.prospects import prospects_of
from mj_engine.hand.tiles import (
    KIND_OF,
    NORTH,
    NOT_FOR_THREE,
    dora_of,
    format_tiles,
    kinds_in,
)
from mj_engine.rules.ruleset import usual_rules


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
    rules: Rules | None = None,
) -> Answer:
    """What a model would discard from `hand`. Raises ValueError for a position that cannot be.

    `seat` and `round` are winds, and `scores` begin with east's. `melds`, `rivers` and `riichi`
    name seats by wind, or as self, right, across and left. A closed kan stands in brackets, and a
    star follows the discard that declared riichi. `kita` gives the norths that seats have set
    aside. `rules` are by default Tenhou's, and under those for three the starter is `starter3`.
    """
    facts: dict[str, Any] = {name: value for name, value in locals().items() if name != "model"}
    if not isinstance(model, Model):
        model = load_model(STARTERS[rules.players] if rules and model == "starter" else model)
    facts["rules"] = rules or usual_rules(model.players)
    return answer(read_question(**facts), model, load_coach(COACHES[model.players]))


@briefly()
def answer(question: Question, model: Model, coach: Coach | None = None) -> Answer:
    if Head.DISCARD not in model.heads:
        raise MjError(
            "This model was not trained on discards. Use one from mj-train discard or all."
        )
    known, players = question.known, question.known.rules.players
    check_players("This", model.players, players)
    held = np.unique(KIND_OF[list(known.hand)]).tolist()
    turn = question.turn or USUAL_TURN[prospects_of(table_of(known), 0)["shanten"][held].min()]
    positions = fill(question, turn)
    rows, prospects = observe_positions(positions), prospects_of(table_of(positions[0]), 0)
    prediction = model.predict(rows.features, rows.actions)
    policy = prediction.discard_probabilities().mean(0, dtype=np.float64)
    riichi = (_riichi_probabilities(prediction).mean(0) / policy.clip(1e-30)).clip(max=1)
    can_riichi = FEATURES.unpack(rows.features, "can_riichi").max(0) > 0
    discards = [
        _candidate(
            known,
            kind,
            prospects[kind],
            policy[kind] / policy.sum(),
            bool(can_riichi[kind]),
            float(riichi[kind]) if can_riichi[kind] and Head.RIICHI in model.heads else None,
        )
        for kind in sorted(held, key=lambda kind: -policy[kind])
    ]
    moves, standings = (
        judge_question(question, positions[0], rows, prediction, coach) if coach else ([], "")
    )
    costs: dict[str, float] = {}
    for move in moves:
        if move.choice in ("discard", "riichi"):
            costs.setdefault(move.tiles[0].replace("0", "5"), move.cost)
    discards.sort(key=lambda each: each.tile != next(iter(costs), None))
    return Answer(
        hand=format_tiles(known.hand),
        dora=[TILE_NAMES[dora_of(tile, players)] for tile in known.indicators],
        seat=-known.dealer % players,
        round=known.number,
        turn=turn,
        can_win=bool((rows.actions["legal_choices"] & (1 << Choice.WIN)).any()),
        discards=[replace(each, cost=costs.get(each.tile)) for each in discards],
        moves=moves,
        standings=standings,
        kita=_kita(prediction)
        if players == 3 and NORTH in held and Head.KAN in model.heads
        else None,
    )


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
    known: Position,
    kind: int,
    prospect: np.void,
    probability: float,
    can_riichi: bool,
    riichi: float | None,
) -> Candidate:
    unseen = known.unseen().tolist()
    missing = NOT_FOR_THREE if known.rules.players == 3 else 0
    accepted, is_tenpai = (
        kinds_in(int(prospect["accepted"]) & ~missing),
        bool(prospect["shanten"] == 0),
    )
    waits = []
    for wait in accepted if is_tenpai else ():
        han, points = prospect["han"][wait].tolist(), prospect["points"][wait].tolist()
        with_riichi = (han[1], points[1]) if can_riichi else (None, None)
        waits.append(Wait(TILE_NAMES[wait], unseen[wait], han[0], points[0], *with_riichi))
    discarded = {kind, *(int(KIND_OF[discard.tile]) for discard in known.rivers[0])}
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

"""A playout: make a move, and let a fast model play every seat to the round's end."""

import numpy as np
from numpy.typing import NDArray

from mj_agent.model.model import Model
from mj_agent.model.moves import MOVES
from mj_agent.model.policy import placements, policy_of
from mj_agent.players.player import Integers
from mj_engine.drivers.simulator.luck import ADVANCE, DORA, LUCK_SHAPE
from mj_engine.drivers.simulator.moves import USUAL
from mj_engine.drivers.simulator.stepping import Pause
from mj_engine.drivers.simulator.tables import Bytes, Tables
from mj_engine.features.declarations import BUILT_IN
from mj_engine.rules.decisions import TILE_MASKS
from mj_engine.rules.events import SEATS, seat_order
from mj_engine.rules.ruleset import usual_rules

LUCKS = 9
PLAYOUT = np.dtype(
    [
        # Once the round is over, for the seat that moved:
        ("places", "f4", SEATS),  # the chance of each final place, as the scores predict it
        ("points", "f4"),  # gained since the move
        ("won", "?"),
        ("won_alone", "?"),
        ("dealt_in", "?"),
        ("luck", "f4", LUCKS),  # of the draws; the mean of each is exactly 0
        ("sight", "i2"),  # which of a question's positions it began from
    ]
)

_HEAD_OF = np.zeros(1 + max(choice for choice, _ in MOVES), np.int64)
_HEAD_OF[list(TILE_MASKS)] = range(len(TILE_MASKS))


def play_out(
    player: Model,
    positions: Bytes,
    seeds: Integers | None,
    seats: Integers,
    answers: Integers,
    threads: int = 1,
) -> NDArray[np.void]:
    """A PLAYOUT for each position, in which its seat first gives that row of `answers`.

    Equal positions with equal `seeds` have the same wall. With none, each keeps its own.
    """
    rules, bf16 = usual_rules(player.players), player.uses_bf16(None)  # a position has its own
    tables = Tables(
        len(positions), rules, threads, luck=True, pause=Pause.AFTER_GAME, plug_ins=False
    )
    tables.seat_positions(positions, seeds=seeds)
    news, which, playouts = tables.news, tables.all, np.zeros(len(positions), PLAYOUT)
    before = tables.matches["table"]["scores"][which, seats]
    luck, is_due = np.zeros((len(which), *LUCK_SHAPE), np.float32), np.ones(len(which), bool)
    tables.step()
    while len(which):
        rows = tables.pending(which)
        logits = player.judge(rows.features, rows.actions, layout=BUILT_IN, bf16=bf16)
        best = policy_of(logits.choices, logits.tiles).best()
        choices, tiles = (each.cpu().numpy() for each in best)
        given = np.stack(
            [choices, tiles[np.arange(len(which)), _HEAD_OF[choices]], 0 * which + USUAL]
        )
        is_first = is_due[which] & (rows.actions["seat"] == seats[which])  # others may claim too
        given[:, is_first], is_due[which[is_first]] = answers[which[is_first]].T, False
        tables.step(*given, which=which)
        luck[which] += news["luck"][which]
        which = which[news["ends_round"][which] == 0]

    own = tables.all, seats
    playouts["points"] = news["after"]["scores"][own] - before
    playouts["won"], playouts["dealt_in"] = news["won"][own], news["dealt_in"][own]
    playouts["won_alone"] = playouts["won"] & (news["won"].sum(1) == 1)
    playouts["luck"] = _from_own_seat(luck, seats)
    playouts["places"] = np.eye(SEATS)[news["ranks"][own] - 1]
    # A game that goes on now waits at its next round's first row.
    if len(going_on := tables.asked(tables.all)):
        rows = tables.pending(going_on)
        orders = player.judge(
            rows.features, rows.actions, layout=BUILT_IN, wanted=["orders"]
        ).orders
        assert orders is not None
        places = seat_order(rules.players).argsort()[rows.actions["seat"], seats[going_on]]
        playouts["places"][going_on] = placements(orders).cpu()[np.arange(len(rows)), places]
    return playouts


def _from_own_seat(luck: NDArray[np.float32], seats: Integers) -> NDArray[np.float32]:
    """Whose draw it was, and whose hand it completed or helped."""
    rows, own = np.arange(len(seats)), luck[np.arange(len(seats)), seats]
    others = luck.sum(1) - own
    tsumo, ron = own[rows, seats], others[rows, seats]
    their_tsumo = np.trace(luck, axis1=1, axis2=2) - tsumo
    among_them = others[:, :SEATS].sum(1) - ron - their_tsumo
    helps = (each[:, sort] for each in (own, others) for sort in (ADVANCE, DORA))
    return np.stack([tsumo, ron, own[:, :SEATS].sum(1) - tsumo, their_tsumo, among_them, *helps], 1)

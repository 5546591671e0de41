"""Each of a seat's decisions with what the model makes of it, as plain data for the page."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mj_agent.model.model import Model
from mj_agent.model.policy import Prediction, best_choices, deal_in_risks, is_kita
from mj_agent.players.memories import predict_in_order
from mj_datasets.inspecting.public_table import public_table
from mj_engine import FEATURES, HIDDEN, TILE_NAMES, Choice, Ending, EventType, Game, Yaku
from mj_engine.drivers.replay import Replay
from mj_engine.hand.tiles import FIRST_RED_FIVE, KINDS, NO_TILE, RANKS, UNKNOWN
from mj_engine.rules.decisions import CHOICE_OF_MELD, DISCARDING
from mj_engine.rules.events import MOVES
from mj_engine.rules.ruleset import rules_as_text

Move = tuple[Choice, int]

_DRAWN_ROUNDS = {
    Ending.UNSTATED: "Nobody won",
    Ending.EXHAUSTED: "The wall ran out",
    Ending.NAGASHI: "Nagashi mangan",
}


def analyse(game: Game, played: Replay, seat: int, model: Model, symmetries: int) -> dict[str, Any]:
    rows = np.flatnonzero(played.decisions.actions["seat"] == seat)
    features, actions, hidden = (
        getattr(played.decisions, name)[rows] for name in ("features", "actions", "hidden")
    )
    prediction = predict_in_order(model, features, actions, symmetries)
    risks = deal_in_risks(prediction, features)
    names = [player.name for player in game.players]
    players, is_shown = len(names), UNKNOWN not in game.events["tile"]
    decisions = []
    for row, at in enumerate(played.event_index[rows].tolist()):
        if comparison := _comparison(prediction, row, actions[row], features[row], players):
            for move in comparison["moves"]:
                if risks is not None and move["choice"] in ("discard", "riichi"):
                    move["risk"] = round(float(risks[row, TILE_NAMES.index(move["tile"])]), 4)
            decisions.append(
                {
                    "round": int(actions[row]["round"]),
                    "turn": int(actions[row]["turn"]),
                    "table": asdict(public_table(game.events[:at], [""] * players)),
                    "tenpai": _rounded(prediction.tenpai, np.s_[row, : players - 1]),
                    "placements": _rounded(prediction.placements, np.s_[row, 0, :players]),
                    **_tiles_in_play(
                        game.events[:at], features[row], hidden[row] if is_shown else None
                    ),
                    **comparison,
                }
            )
    return {
        "seat": seat,
        "names": names,
        "rules": rules_as_text(game.rules),
        "decisions": decisions,
        "results": _results(played.results),
        "scores": played.scores,
        "ranks": played.ranks if played.finished else None,
    }


def _comparison(
    prediction: Prediction, row: int, action: np.void, features: NDArray[np.uint8], players: int
) -> dict[str, Any] | None:
    """The move that was made beside the policy, or None if no trained head speaks of it."""
    policy = prediction.move_probabilities(row)
    made = Choice(action["choice"]), int(action["tile"])
    if made not in policy and made[0] == Choice.RIICHI:
        made = Choice.DISCARD, made[1]
    if made not in policy or len(policy) < 2:
        return None
    choice = best_choices(prediction.choice_logits[row : row + 1])[0]
    best = next(move for move in policy if move[0] == choice)  # what it would play
    order = [best, *(move for move in policy if move != best)]
    values = {name: FEATURES.unpack(features, name) for name in FEATURES.names}
    # It takes the likeliest sort of move first, so the best single move may be of another sort.
    sort_of = {move: move[0].name.partition("_")[0] for move in policy}
    pooled = sum(policy[move] for move in policy if sort_of[move] == sort_of[best])
    is_outdone = policy[made] > policy[best]
    return {
        "pooled": round(pooled, 4) if is_outdone else None,
        "moves": [
            _move(move, policy[move], values)
            | ({"choice": "kita"} if is_kita(*move, features, players) else {})
            for move in order
        ],
        "played": order.index(made),
        "gap": round((pooled if is_outdone else policy[best]) - policy[made], 4),
    }


def _move(move: Move, probability: float, values: Mapping[str, Any]) -> dict[str, Any]:
    choice, kind = move
    name = choice.name.lower()
    facts = {
        "choice": name,
        "tile": None if kind == NO_TILE else TILE_NAMES[kind],
        "chance": round(probability, 4),
    }
    if choice in DISCARDING:
        shanten = values["shanten"] if values["keeps_shanten"][kind] else values["shanten"] + 1
        acceptance = values["acceptance"][kind]
    elif choice in CHOICE_OF_MELD.values():
        shanten, acceptance = values[f"{name}_shanten"] - 1, values[f"{name}_acceptance"]
    elif choice == Choice.PASS:
        shanten, acceptance = values["shanten"], values["best_acceptance"]
    else:
        return facts
    return facts | {"shanten": int(shanten), "acceptance": int(acceptance)}


def _tiles_in_play(
    events: NDArray[np.void], features: NDArray[np.uint8], hidden: NDArray[np.uint8] | None
) -> dict[str, Any]:
    """The known hands from the seat onwards, and the tile that the decision is about."""
    counts, reds = ([FEATURES.unpack(features, name)] for name in ("hand", "red_five"))
    if hidden is not None:
        counts += list(HIDDEN.unpack(hidden, "opponent_hand"))
        reds += list(HIDDEN.unpack(hidden, "opponent_red_five"))
    round = events[np.flatnonzero(events["type"] == EventType.ROUND.value)[-1] :]
    moves = round[np.isin(round["type"], MOVES)]
    shown = int(FEATURES.unpack(features, "dora").sum())
    last_tile = TILE_NAMES[moves["tile"][-1]]
    return {
        "hands": list(map(_tile_names, counts, reds)),
        "drawn": last_tile if FEATURES.unpack(features, "drawn").any() else None,
        "offered": last_tile if FEATURES.unpack(features, "offered").any() else None,
        "is_discard": bool(moves["type"][-1] == EventType.DISCARD),
        "offered_by": int(FEATURES.unpack(features, "offered_by")),
        "indicators": [
            TILE_NAMES[tile]
            for tile in round["tile"][round["type"] == EventType.DORA.value][:shown]
        ],
        "wall": int(FEATURES.unpack(features, "wall")),
    }


def _tile_names(counts: NDArray[np.uint8], reds: NDArray[np.uint8]) -> list[str]:
    tiles = np.repeat(np.arange(KINDS), counts).tolist()
    for five in np.flatnonzero(reds).tolist():
        tiles[tiles.index(five)] = FIRST_RED_FIVE + five // RANKS
    return [TILE_NAMES[tile] for tile in tiles]


def _results(results: NDArray[np.void]) -> list[dict[str, Any]]:
    described = []
    for result in results:
        ending = Ending(result["ending"])
        yaku = [
            Yaku(int(each)).name.lower().replace("_", " ")
            for each in np.flatnonzero(result["yaku"])
        ]
        described.append(
            {
                **{name: int(result[name]) for name in ("round", "winner", "source", "points")},
                "ending": _DRAWN_ROUNDS.get(ending, ending.name.capitalize().replace("_", " ")),
                "yaku": yaku,
            }
        )
    return described


def _rounded(values: NDArray[np.float32] | None, index: Any) -> list[float] | None:
    return None if values is None else values[index].astype(float).round(3).tolist()

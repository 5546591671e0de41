"""A game's rounds as the page replays them: the deal, each step, and the end."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mj_engine import TILE_NAMES, Ending, EventType, Game, Yaku
from mj_engine.drivers.spectator import apply_trusted, as_seen_by
from mj_engine.hand.yaku_list import yaku_name
from mj_engine.rules.events import CALLS, CHIS, DECLARES_RIICHI, MOVES, PLAYS, ROUND_ENDS, TSUMOGIRI
from mj_engine.rules.game import round_name
from mj_engine.rules.melds import tiles_from_hand
from mj_engine.rules.table import new_tables

FACE_DOWN = "back"

_NAMES = (*TILE_NAMES, FACE_DOWN)  # the last is UNKNOWN's
_ENDINGS = {
    Ending.UNSTATED: "Nobody won",
    Ending.EXHAUSTED: "The wall ran out",
    Ending.NAGASHI: "Nagashi mangan",
}


def follow(
    game: Game, seat: int, results: NDArray[np.void]
) -> tuple[list[dict[str, Any]], dict[int, int]]:
    """The rounds, and by each event of play how many steps its round had before it."""
    starts = np.flatnonzero(game.events["type"] == EventType.ROUND).tolist()
    seen = as_seen_by(game.events, seat)
    rounds: list[dict[str, Any]] = []
    steps_before: dict[int, int] = {}
    for number, (start, end) in enumerate(pairwise([*starts, len(seen)])):
        events = game.events[start:end]
        own = dict(_moments(seen[:end], start, new_tables(1, game.rules)))
        facts = list(map(_public_facts, own.values()))
        steps = [_step(*event) for event in events[np.isin(events["type"], MOVES)].tolist()]
        for step, before, after in zip(steps, facts, facts[1:], strict=False):
            step["now"] = {name: value for name, value in after.items() if value != before[name]}
        deals, table = events[events["type"] == EventType.DEAL], own[min(own)]
        seats = range(game.rules.players)
        rounds.append(
            {
                "name": round_name(int(table["number"])),
                "honba": int(table["honba"]),
                "dealer": int(table["dealer"]),
                "hands": [_names(deals["tile"][deals["seat"] == each]) for each in seats],
                "start": facts[0],
                "steps": steps,
                "ura": _names(events["tile"][events["type"] == EventType.URA]),
                "ends": [_end(each, len(seats)) for each in results[results["round"] == number]],
            }
        )
        changes = results["changes"][results["round"] == number, : len(seats)].sum(0)
        rounds[-1]["after"] = (facts[-1]["scores"] + changes).tolist()
        if number:  # which has the stick of a riichi that ended that round, too
            rounds[-2]["after"] = facts[0]["scores"]
        steps_before |= {at: step for step, at in enumerate(own)}
    return rounds, steps_before


def _moments(events: NDArray[np.void], start: int, tables: np.ndarray) -> Iterator[tuple[int, Any]]:
    """The table before each event of play, to the round's end or to where the log stops."""
    plays = start + np.flatnonzero(np.isin(events["type"][start:], PLAYS))
    for at in *plays.tolist(), len(events):
        part = events[start:at]
        apply_trusted(tables, part[part["type"] != EventType.URA])
        yield at, tables.copy()[0]
        if at < len(events) and events["type"][at] in ROUND_ENDS:
            return
        start = at


def _public_facts(table: Any) -> dict[str, Any]:
    """The engine knows when a stick is paid and an indicator turned up, so the page need not."""
    round = table["round"]
    return {
        "scores": table["scores"][: table["rules"]["players"]].tolist(),
        "sticks": int(table["sticks"]),
        "wall": int(round["wall"]),
        "indicators": _names(round["indicators"][: round["indicators_shown"]]),
    }


def _step(type: int, seat: int, tile: int, flags: int, value: int) -> dict[str, Any]:
    words = "chi" if type in CHIS else EventType(type).name.lower().replace("_", " ")
    step = {"do": words, "seat": seat, "tile": _NAMES[tile]}
    if type == EventType.DISCARD:
        marks = {"tsumogiri": flags & TSUMOGIRI, "riichi": flags & DECLARES_RIICHI}
        return step | {name: True for name, is_set in marks.items() if is_set}
    if type in (*CALLS, EventType.CLOSED_KAN):
        step["own"] = _names(tiles_from_hand(type, tile, flags))
    return step | ({"source": value} if type in CALLS else {})


def ending_name(ending: Ending) -> str:
    return _ENDINGS.get(ending, ending.name.capitalize().replace("_", " "))


def _end(result: np.void, players: int) -> dict[str, Any]:
    ending = Ending(result["ending"])
    yaku = np.flatnonzero(result["yaku"]).tolist()
    return {
        **{name: int(result[name]) for name in ("winner", "source", "points", "han", "fu")},
        "ending": ending_name(ending),
        "yaku": [[yaku_name(Yaku(each)), int(result["yaku"][each])] for each in yaku],
        "changes": result["changes"][:players].tolist(),
        "tenpai": np.flatnonzero(result["tenpai"]).tolist() if ending == Ending.EXHAUSTED else [],
    }


def _names(tiles: Any) -> list[str]:
    return [_NAMES[tile] for tile in tiles]


def as_problem(round: dict[str, Any], seat: int, step: int) -> dict[str, Any]:
    """The round up to a step, with nothing that the seat could not see."""
    hands = [
        hand if each == seat else [FACE_DOWN] * len(hand)
        for each, hand in enumerate(round["hands"])
    ]
    steps = [
        each | {"tile": FACE_DOWN} if each["do"] == "draw" and each["seat"] != seat else each
        for each in round["steps"][:step]
    ]
    return round | {"hands": hands, "steps": steps, "ura": [], "ends": [], "after": []}

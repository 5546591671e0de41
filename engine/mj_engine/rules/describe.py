"""Events and faults in words, for error messages."""

import numpy as np

from mj_engine.compiling.jit import Record
from mj_engine.hand.tiles import KINDS, RED_OF, TILE_NAMES, TILES, format_tiles
from mj_engine.hand.yaku_list import Yaku
from mj_engine.rules.checks import EXPLANATIONS, Fault
from mj_engine.rules.events import DECLARES_RIICHI, EVENT_TYPES, TSUMOGIRI, EventType
from mj_engine.rules.game import round_name
from mj_engine.rules.results import NOBODY, UNSTATED

_CLAIMED = ("yaku", "han", "fu", "points", "liable", "tenpai", "changes")


def describe_event(event: Record) -> str:
    type, seat, tile, flags, value = event.item()
    if not 0 <= type < EVENT_TYPES:
        return f"an event of type {type}"
    words = EventType(type).name.lower().replace("_", " ")
    name = TILE_NAMES[tile] if 0 <= tile < TILES else f"tile {tile}"
    match type:
        case EventType.ROUND:
            return f"{round_name(value)} with seat {seat} as dealer"
        case EventType.HONBA | EventType.STICKS:
            return f"{words} = {value}"
        case EventType.SCORE:
            return f"seat {seat}'s score of {value}"
        case EventType.DORA | EventType.URA:
            return f"the {words} indicator {name}"
        case EventType.RYUUKYOKU:
            return "the round's end without a winner"
        case EventType.WIN:
            return f"seat {seat}'s tsumo" if value == seat else f"seat {seat}'s ron on seat {value}"
        case EventType.DISCARD:
            words = "tsumogiri" if flags & TSUMOGIRI else words
            words = f"riichi {words}" if flags & DECLARES_RIICHI else words
    return f"seat {seat}'s {words} of {name}"


def concealed_tiles(hand: Record) -> list[int]:
    tiles = np.repeat(np.arange(KINDS), hand["counts"]).tolist()
    for five, red in RED_OF.items():
        if hand["reds"] >> five & 1:
            tiles[tiles.index(five)] = red
    return tiles


def describe_fault(table: Record, event: Record, fault: Fault, claim: Record | None) -> str:
    players = int(table["players"])
    sentence = f"{describe_event(event)} {EXPLANATIONS[fault]}"
    if table["rounds"] and event["type"] != EventType.ROUND:
        sentence = f"in {round_name(table['number'])}, {sentence}"
    elif not table["rounds"]:
        sentence = f"before round 0, {sentence}"
    if claim is not None:
        return f"{sentence}: {_differences(claim, table['result'], players)}"
    if fault in (Fault.NOT_HELD, Fault.ILLEGAL):
        hand = table["round"]["seats"][event["seat"]]["hand"]
        return f"{sentence}; it holds {format_tiles(concealed_tiles(hand))}"
    if fault in (Fault.WRONG_START, Fault.GAME_OVER):
        return f"{sentence}, which left the scores {table['scores'][:players].tolist()}"
    return sentence


def _differences(claim: Record, result: Record, players: int) -> str:
    return "; ".join(
        f"{field} {stated} in the log, {computed} by the rules"
        for field in _CLAIMED
        for stated, computed in [[_shown(each, field, players) for each in (claim, result)]]
        if np.any(claim[field] != UNSTATED) and stated != computed
    )


def _shown(result: Record, field: str, players: int) -> str:
    value = result[field].tolist()
    match field:
        case "yaku":
            listed = (f"{Yaku(i).name.lower()} {han}" for i, han in enumerate(value) if han > 0)
            return f"({', '.join(listed)})"
        case "liable":  # logs name no liable seat that also dealt in
            return "nobody" if value in (NOBODY, result["source"]) else f"seat {value}"
        case "tenpai":
            return ", ".join(f"seat {s}" for s in range(players) if value[s] > 0) or "nobody"
        case "changes":
            return str(value[:players])
    return str(value)

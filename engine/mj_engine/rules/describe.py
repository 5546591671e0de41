"""Events and faults in words, for error messages."""

import numpy as np

from mj_engine.compiling.jit import Record
from mj_engine.hand.tiles import FIRST_RED_FIVE, KIND_OF, KINDS, TILE_NAMES, TILES, format_tiles
from mj_engine.hand.yaku_list import Yaku
from mj_engine.rules.checks import EXPLANATIONS, Fault
from mj_engine.rules.events import DECLARES_RIICHI, EVENT_TYPES, TSUMOGIRI, EventType
from mj_engine.rules.game import round_name
from mj_engine.rules.results import UNSTATED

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
    for red in range(FIRST_RED_FIVE, TILES):
        if hand["reds"] >> KIND_OF[red] & 1:
            tiles[tiles.index(KIND_OF[red])] = red
    return tiles


def describe_fault(table: Record, event: Record, fault: Fault, claim: Record | None) -> str:
    sentence = f"{describe_event(event)} {EXPLANATIONS[fault]}"
    if table["rounds"] and event["type"] != EventType.ROUND:
        sentence = f"in {round_name(table['number'])}, {sentence}"
    elif not table["rounds"]:
        sentence = f"before round 0, {sentence}"
    if claim is not None:
        return f"{sentence}: {_differences(claim, table['result'])}"
    if fault in (Fault.NOT_HELD, Fault.ILLEGAL):
        hand = table["round"]["seats"][event["seat"]]["hand"]
        return f"{sentence}; it holds {format_tiles(concealed_tiles(hand))}"
    if fault in (Fault.WRONG_START, Fault.GAME_OVER):
        return f"{sentence}, which left the scores {table['scores'].tolist()}"
    return sentence


def _differences(claim: Record, result: Record) -> str:
    return "; ".join(
        f"{field} {_shown(claim, field)} in the log, {_shown(result, field)} by the rules"
        for field in _CLAIMED
        if np.any((claim[field] != UNSTATED) & (claim[field] != result[field]))
    )


def _shown(result: Record, field: str) -> object:
    if field == "yaku":
        return {
            Yaku(i).name.lower(): han for i, han in enumerate(result[field].tolist()) if han > 0
        }
    return result[field].tolist()

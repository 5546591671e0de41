"""Writing mjai in Mortal's dialect: an event a line, every hand shown."""

import json
from collections.abc import Iterator
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mj_engine.rules.events import CONNECTIONS, DECLARES_RIICHI, SEATS, TSUMOGIRI, Ending, EventType
from mj_engine.rules.game import Game
from mj_engine.rules.melds import tiles_from_hand
from mj_etl.formats.melds import CALL_NAMES, KIND, other_copies
from mj_etl.formats.mjai.names import EAST_ONLY, REASONS, TILE_NAMES, WINDS
from mj_etl.formats.origin import own_keys
from mj_etl.formats.record import OWN_RULES, own_rules
from mj_etl.formats.rounds import Event, Round, rounds_of

_encode = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode


def write_mjai(game: Game, results: NDArray[np.void], finished: bool) -> bytes:
    header: dict[str, Any] = {
        "names": [player.name for player in game.players],
        "kyoku_first": 0 if game.rules.hanchan else EAST_ONLY,
        "aka_flag": game.rules.red_fives,
    }
    if not game.rules.open_tanyao:
        header["open_tanyao"] = False
    if own := own_rules(game.rules):
        header[OWN_RULES] = own
    ranks = [[player.dan, player.rating] for player in game.players]
    header |= own_keys(
        game,
        room=game.room,
        lobby=game.lobby,
        ranks=ranks if any(rank != [None, None] for rank in ranks) else None,
        points=game.final_points or None,
    )
    lines = [_line("start_game", **header)]
    for round in rounds_of(game, results):
        lines.append(_opening(round))
        for move in round.play:
            _, seat, _, flags, _ = move
            lines.append(_move_lines(move, game.rules.red_fives))
            if flags & DECLARES_RIICHI and round.is_accepted(move):
                lines.append(_line("reach_accepted", actor=seat))
        lines += _results(round)
    if finished:
        lines.append(_line("end_game"))
    return "".join(lines).encode(errors="replace")


def _line(type: str, **fields: Any) -> str:
    return _encode({"type": type, **fields}) + "\n"


def _names(tiles: list[int]) -> list[str]:
    return [TILE_NAMES[tile] for tile in tiles]


def _opening(round: Round) -> str:
    return _line(
        "start_kyoku",
        bakaze=WINDS[round.number // SEATS],
        dora_marker=TILE_NAMES[round.indicator],
        kyoku=round.number % SEATS + 1,
        honba=round.honba,
        kyotaku=round.sticks,
        oya=round.dealer,
        scores=round.scores,
        tehais=[_names(sorted(hand, key=KIND.__getitem__)) for hand in round.hands],
    )


@cache
def _move_lines(move: Event, red_fives: bool) -> str:
    type, seat, _, flags, _ = move
    if type in CONNECTIONS:
        return ""
    riichi = _line("reach", actor=seat) if flags & DECLARES_RIICHI else ""
    return riichi + _line(**message_of(move, red_fives))


def message_of(move: Event, red_fives: bool) -> dict[str, Any]:
    """A draw, discard, meld, kita or indicator in mjai's words."""
    type, seat, tile, flags, value = move
    name = TILE_NAMES[tile]
    if type == EventType.DRAW:
        return {"type": "tsumo", "actor": seat, "pai": name}
    if type == EventType.DISCARD:
        return {"type": "dahai", "actor": seat, "pai": name, "tsumogiri": bool(flags & TSUMOGIRI)}
    if type == EventType.KITA:
        return {"type": "kita", "actor": seat, "pai": name}
    if type == EventType.DORA:
        return {"type": "dora", "dora_marker": name}
    if type == EventType.ADDED_KAN:
        pon = _names(other_copies(tile, red_fives))
        return {"type": "kakan", "actor": seat, "pai": name, "consumed": pon}
    consumed = _names(tiles_from_hand(type, tile, flags))
    if type == EventType.CLOSED_KAN:
        return {"type": "ankan", "actor": seat, "consumed": consumed}
    call = CALL_NAMES[type]
    return {"type": call, "actor": seat, "target": value, "pai": name, "consumed": consumed}


def _results(round: Round) -> Iterator[str]:
    for result in round.results:
        deltas, winner = result["changes"][: len(round.scores)].tolist(), int(result["winner"])
        if result["ending"] in (Ending.TSUMO, Ending.RON):
            ura = _names(round.ura) if result["riichi"][winner] else []
            source = int(result["source"])
            yield _line("hora", actor=winner, target=source, deltas=deltas, ura_markers=ura)
        else:
            yield _line("ryukyoku", reason=REASONS[Ending(result["ending"])], deltas=deltas)
    if len(round.results):
        yield _line("end_kyoku")

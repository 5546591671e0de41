"""Games as Mahjong Soul's records, written from the format's description."""

import json
import re

from mj_engine import TILE_NAMES, TSUMOGIRI, Ending, EventType
from mj_engine.rules.events import CHIS, DECLARES_RIICHI
from mj_engine.rules.melds import tiles_from_hand
from mj_etl.formats.rounds import rounds_of

UUID = "240102-00000000-0000-4000-8000-000000000001"
WRAPPINGS = ("actions", "old records", "meta", "details")
ABORTS = {
    Ending.NINE_TERMINALS: 1,
    Ending.FOUR_WINDS: 2,
    Ending.FOUR_KANS: 3,
    Ending.FOUR_RIICHI: 4,
}


def names(tiles):
    return [TILE_NAMES[tile] for tile in tiles]


def records_of(round):
    wind, dealer = divmod(round.number, 4)
    first_draw, *play = round.play
    hands = [hand + [first_draw[2]] * (seat == dealer) for seat, hand in enumerate(round.hands)]
    doras = names([round.indicator])
    deal = {f"tiles{seat}": names(sorted(hand)) for seat, hand in enumerate(hands)}
    counters = {"chang": wind, "ju": dealer, "ben": round.honba, "liqibang": round.sticks}
    yield "NewRound", deal | counters | {"scores": round.scores, "doras": doras}
    for type, seat, tile, flags, source in play:
        move = {"seat": seat, "tile": TILE_NAMES[tile], "doras": doras}
        if type == EventType.DORA:
            doras = [*doras, TILE_NAMES[tile]]
        elif type == EventType.DRAW:
            yield "DealTile", move
        elif type == EventType.DISCARD:
            manner = {"moqie": bool(flags & TSUMOGIRI), "is_liqi": bool(flags & DECLARES_RIICHI)}
            yield "DiscardTile", move | manner
        elif type == EventType.KITA:
            yield "BaBei", {"seat": seat}
        elif type in (EventType.ADDED_KAN, EventType.CLOSED_KAN):
            sort = 2 if type == EventType.ADDED_KAN else 3
            yield "AnGangAddGang", {"seat": seat, "type": sort, "tiles": TILE_NAMES[tile]}
        else:
            own = tiles_from_hand(type, tile, flags)
            sort = 0 if type in CHIS else len(own) - 1
            call = {"tiles": names([*own, tile]), "froms": [seat] * len(own) + [source]}
            yield "ChiPengGang", call | {"seat": seat, "type": sort}
    yield result_of(round)


def result_of(round):
    first, players = round.results[0], len(round.scores)
    before, changes = first["scores"][:players], round.results["changes"].sum(0)[:players]
    paid = {"old_scores": before.tolist(), "delta_scores": changes.tolist()}
    if first["ending"] in ABORTS:
        return "LiuJu", {"type": ABORTS[first["ending"]]}
    if first["winner"] < 0:
        hands = [{"tingpai": bool(each)} for each in first["tenpai"][:players]]
        is_nagashi = bool(first["ending"] == Ending.NAGASHI)
        return "NoTile", {"players": hands, "scores": [paid], "liujumanguan": is_nagashi}
    wins = [
        {"seat": int(each["winner"]), "count": int(each["han"]), "fu": int(each["fu"])}
        | {"hu_tile": TILE_NAMES[each["tile"]], "zimo": bool(each["winner"] == each["source"])}
        | {"li_doras": names(round.ura) if each["riichi"][each["winner"]] else []}
        for each in round.results
    ]
    return "Hule", paid | {"hules": wins, "scores": (before + changes).tolist()}


def as_protobuf_prints(value):
    """In camelCase, and without the fields that have their default value."""
    if isinstance(value, list):
        return list(map(as_protobuf_prints, value))
    if not isinstance(value, dict):
        return value
    return {
        re.sub("_(.)", lambda match: match[1].upper(), key): as_protobuf_prints(each)
        for key, each in value.items()
        if each
    }


def as_majsoul(game, wrapping="actions", computers=()):
    rules, seats = game.rules, range(game.rules.players)
    head = {
        "uuid": UUID,
        "start_time": 1704196800,
        "config": {"mode": {"mode": (10 if rules.players == 3 else 0) + 1 + rules.hanchan}},
        "accounts": [{"seat": s, "nickname": f"seat {s}"} for s in seats if s not in computers],
        "result": {"players": [{"seat": s, "part_point_1": game.final_scores[s]} for s in seats]},
    }
    records = [
        {"name": f".lq.Record{name}", "data": data}
        for round in rounds_of(game, game.claims)
        for name, data in records_of(round)
    ]
    actions = [{"type": 3}, *({"type": 1, "result": record} for record in records)]
    details = [record["data"] | {"@type": record["name"][4:]} for record in records]
    log = {
        "actions": {"head": head, "data": {"data": {"actions": actions}}},
        "old records": {"head": head, "data": {"data": {"records": records}}},
        "meta": as_protobuf_prints({"meta": head, "records": records}),
        "details": as_protobuf_prints({"head": head, "data": "AAAA", "details": details}),
    }[wrapping]
    return json.dumps(log).encode()

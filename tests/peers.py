"""Other people's engines as judges of ours."""

import json

from jansou.io.mjlog import parse_mjlog
from jansou.validation.check import check_paifu
from riichienv import GameRule, RiichiEnv

from mj_agent.mjai.guest import as_seen
from mj_engine import Choice
from mj_engine.spectator import Spectator
from mj_engine.tiles import KIND_OF, kinds_in
from mj_etl.formats import write_game
from mj_etl.formats.mjai.names import TILE_BY_NAME
from mj_etl.formats.mjai.translator import Translator

SIMPLE = {"reach": "riichi", "pon": "pon", "hora": "win", "ryukyoku": "abort"}


def referee(seed=0):
    return RiichiEnv(game_mode="4p-red-half", seed=seed, rule=GameRule.default_tenhou())


def their_moves(observation):
    moves = set()
    for message in (json.loads(action.to_mjai()) for action in observation.legal_actions()):
        type = message["type"]
        if type in SIMPLE:
            moves.add(SIMPLE[type])
        elif type != "none":
            kind = int(KIND_OF[TILE_BY_NAME[message["pai"]]])
            own = [KIND_OF[TILE_BY_NAME[name]] for name in message.get("consumed", ())]
            place = ("low", "middle", "high")[sum(each < kind for each in own) % 3]
            moves.add({"dahai": ("discard", kind), "chi": f"chi_{place}"}.get(type, ("kan", kind)))
    return moves


def our_moves(rows, declared):
    (action,) = rows.actions
    if declared:
        return {("discard", kind) for kind in kinds_in(int(action["legal_riichis"]))}
    names = {choice.name.lower() for choice in Choice if action["legal_choices"] >> choice & 1}
    moves = names - {"discard", "kan", "pass"}
    moves |= {("discard", kind) for kind in kinds_in(int(action["legal_discards"]))}
    return moves | {("kan", kind) for kind in kinds_in(int(action["legal_kans"]))}


def legal_move_differences(game):
    """How many moments were compared, and each at which riichienv allows other moves than we."""
    messages = list(map(json.loads, write_game(game, "mjai").splitlines()))[1:]
    compared, differences = 0, []
    for seat in range(4):
        theirs, ours, translator = referee(), Spectator(seat, game.rules), Translator()
        for at, message in enumerate(messages):
            observation, events = (
                theirs.observe_event(as_seen(message, seat), seat),
                translator.translate(message),
            )
            if message["type"] not in ("hora", "ryukyoku"):
                ours.follow(events)
            declared = message["type"] == "reach"
            if (declared and message["actor"] == seat) or (
                events and "actor" in message and message["type"] != "hora"
            ):
                rows = ours.row()
                mine = our_moves(rows, declared) if rows else set()
                other = their_moves(observation) if observation else set()
                compared += bool(mine or other)
                if mine != other:
                    differences.append(
                        {
                            "seat": seat,
                            "at": at,
                            "ours": mine - other,
                            "theirs": other - mine,
                            "rows": rows,
                            "messages": messages,
                        }
                    )
    return compared, differences


def jansou_verdicts(game):
    return check_paifu(parse_mjlog(write_game(game, "mjlog")))

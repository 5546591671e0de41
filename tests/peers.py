"""Other people's engines as judges of ours."""

import json
from collections import Counter

from jansou.io.mjlog import parse_mjlog
from jansou.validation.check import check_paifu
from riichienv import GameRule, RiichiEnv

from mj_agent.players.guest.dialects import as_seen
from mj_engine import Choice
from mj_engine.drivers.spectator import Spectator
from mj_engine.hand.tiles import KIND_OF, kinds_in
from mj_etl.formats import write_game
from mj_etl.formats.mjai.names import TILE_BY_NAME
from mj_etl.formats.mjai.translator import Translator

SIMPLE = {"reach": "riichi", "pon": "pon", "hora": "win", "ryukyoku": "abort"}
AGREED = "agreed"
# Where riichienv's observer leaves the rules:
BEFORE_REPLACEMENT = "it offers a discard between a kan and the replacement draw"
CHANKAN = "it does not offer to rob a kan"
PASSED = "it allows a ron in furiten after a winning tile has passed"
RINSHAN = "it misses a win whose only yaku is rinshan after an open kan"


def referee(seed=0, players=4):
    return RiichiEnv(game_mode=f"{players}p-red-half", seed=seed, rule=GameRule.default_tenhou())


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


def legal_move_verdicts(game):
    """For each moment at which either allows a seat a move: whether riichienv and we agree."""
    messages = list(map(json.loads, write_game(game, "mjai").splitlines()))[1:]
    verdicts = Counter()
    for seat in range(4):
        theirs, ours, translator = referee(), Spectator(seat, game.rules), Translator()
        for before, message in zip([{}, *messages], messages, strict=False):
            observation = theirs.observe_event(as_seen(message, seat), seat)
            events, type = translator.translate(message), message["type"]
            if type in ("hora", "ryukyoku"):
                continue
            ours.follow(events)
            if "actor" in message and (events or (type, message["actor"]) == ("reach", seat)):
                rows = ours.row()
                mine = our_moves(rows, type == "reach") if rows else set()
                other = their_moves(observation) if observation else set()
                if mine or other:
                    verdicts[_verdict(mine, other, before, message, ours)] += 1
    return verdicts


def _verdict(ours, theirs, before, message, spectator):
    if ours == theirs:
        return AGREED
    if message["type"] in ("daiminkan", "ankan", "kakan") and not ours:
        return BEFORE_REPLACEMENT
    if ours - theirs == {"win"} and theirs < ours and before["type"] == "daiminkan":
        return RINSHAN
    if message["type"] == "kakan" and (ours, theirs) == ({"win"}, set()):
        return CHANKAN
    seat = spectator._tables["round"]["seats"][0, spectator.seat]
    if theirs - ours == {"win"} and ours < theirs and seat["waits"] & seat["let_pass"]:
        return PASSED
    return f"only we allow {ours - theirs}, only they {theirs - ours}, at {message} after {before}"


def jansou_verdicts(game):
    return check_paifu(parse_mjlog(write_game(game, "mjlog")))

"""Reading mjlog: its header with lxml, and its play with the `scanner`."""

from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from typing import Any
from urllib.parse import unquote

import numpy as np
from lxml import etree

from mj_common.tenhou_id import GameType, room_of
from mj_engine.rules.events import SEATS
from mj_engine.rules.game import Game, PlayerInfo
from mj_engine.rules.ruleset import RULE_NAMES, Rules, rules_from_text, usual_rules
from mj_etl.formats import implied, record
from mj_etl.formats.errors import Skipped, SkipReason, Unreadable, reading
from mj_etl.formats.mjlog import codes, document, scanner
from mj_etl.formats.origin import OWN, id_and_date
from mj_etl.formats.record import MAX_ROUNDS, OWN_RULES, ParsedLog, Wanted

_ALL_RULES = frozenset(RULE_NAMES)
_OTHER_GAMES = {
    GameType.PARLOUR.value: SkipReason.PARLOUR,
    GameType.ONE_HAND.value: SkipReason.ONE_HAND,
    GameType.CUSTOM.value: SkipReason.CUSTOM,
}


def read_mjlog(data: bytes, wanted: Wanted) -> ParsedLog:
    with suppress(ValueError, Skipped):  # only the whole tree tells what is wrong, and where
        return _read(*document.as_tenhou_writes(data), wanted)
    return _read(document.parse(data), None, wanted)


def _read(root: etree._Element, elements: bytes | None, wanted: Wanted) -> ParsedLog:
    rules, facts = _header(root, wanted)
    elements, states = elements or document.respelled(root), scanner.new_state(rules)
    try:
        events, claims = scanner.scan(elements, states)
    except scanner.Stopped:
        raise _refusal(root, states[0], scanner.WORDS.get(states["asked"][0])) from None
    rounds, owari = int(states["rounds"][0]), int(states["owari"][0])
    if not rounds:
        raise Skipped(SkipReason.UNFINISHED, "no round was dealt")
    if rounds > MAX_ROUNDS:
        message = f"round {MAX_ROUNDS}: a game may have {MAX_ROUNDS} rounds at most"
        raise Unreadable(message, MAX_ROUNDS)
    if owari:
        with reading("the final scores", rounds - 1):
            facts |= _ending(elements[owari : elements.index(b'"', owari)], rules.players)
    elif not wanted.partial:
        stop = "the game was called off" if states["called_off"][0] else "the log stops"
        raise Skipped(SkipReason.UNFINISHED, f"{stop} in round {rounds - 1}")
    if rules.dealer_gets_fourteen:
        implied.forget_first_tsumogiri(events)
    return ParsedLog(Game(events, rules, claims, **facts), _ALL_RULES, "tenhou")


def _header(root: etree._Element, wanted: Wanted) -> tuple[Rules, dict[str, Any]]:
    """With fields of Game."""
    header = next(root.iterchildren("GO"), None)
    if header is None:
        raise Unreadable("there is no <GO>, which states the rules")
    with reading("<GO>"):
        game_type = int(header.attrib["type"])
        lobby = record.lobby_number(int(header.get("lobby") or -1))
        rules = _rules(game_type, header.get(OWN_RULES))
    wanted.check_players(rules.players)
    for bits, reason in _OTHER_GAMES.items():
        if game_type & bits:
            raise Skipped(reason, f"game type {game_type}")
    facts = id_and_date(header.get(OWN + "id"), header.get(OWN + "start"))
    if OWN_RULES not in header.attrib or game_type & GameType.ROOM:
        facts |= {"room": room_of(game_type), "lobby": lobby}
    for element in root.iterchildren("UN"):
        names = [element.get(f"n{seat}") for seat in range(SEATS)]
        if names.count(None) != SEATS - 1:  # one name alone is a player who returns
            ranks = (element.get(name, "").split(",") for name in ("dan", "rate"))
            dans, ratings = (each if len(each) == SEATS else [""] * SEATS for each in ranks)
            with reading("the header's <UN>"):
                return rules, facts | {"players": tuple(map(_player, names, dans, ratings))}
    return rules, facts


@lru_cache(maxsize=256)
def _rules(game_type: int, own: str | None) -> Rules:
    usual = usual_rules(3 if game_type & GameType.THREE_PLAYERS else 4)
    return replace(
        rules_from_text(own) if own else usual,
        red_fives=not game_type & GameType.NO_RED_FIVES,
        open_tanyao=not game_type & GameType.NO_OPEN_TANYAO,
        hanchan=bool(game_type & GameType.HANCHAN),
    )


def _player(name: str | None, dan: str, rating: str) -> PlayerInfo:
    """The format has no blank for a rank, so a player without one has two zeros."""
    ranks = int(dan) if dan.strip().isdecimal() else None, float(rating.strip() or 0)
    return record.player_info(unquote(name or ""), *(ranks if any(ranks) else ()))


def _ending(owari: bytes, players: int) -> dict[str, Any]:
    values = owari.split(b",")[: 2 * SEATS]
    scores = [codes.SCORE_UNIT * int(each) for each in values[::2]]
    return {
        "final_scores": tuple(record.amounts(scores, "owari", players)),
        "final_points": record.stated_points(list(map(float, values[1::2])), players),
    }


def _refusal(root: etree._Element, state: np.void, name: str | None) -> Exception:
    """Why the scanner stopped. `name` is that of the attribute that it had asked for."""
    if state["elements"] >= len(root):
        return Unreadable("the XML is broken")
    element, declaring = root[int(state["elements"])], state["declaring"]
    if element.tag in tuple(codes.DRAW_TAGS):
        return Skipped(SkipReason.HIDDEN_HANDS, "a draw does not name its tile")
    if element.tag == "INIT" and name and name.startswith("hai") and not element.get(name):
        return Skipped(SkipReason.HIDDEN_HANDS, "not every seat's deal is shown")
    fault = "mjlog has no such element"
    if name:
        value = element.get(name)
        fault = f"{name!r} is missing" if value is None else f"{name} cannot be {value!r:.60}"
    elif declaring >= 0:
        fault = f"seat {declaring} declared riichi and has not discarded"
    return document.fault_at(element, fault)

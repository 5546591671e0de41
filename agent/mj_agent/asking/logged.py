"""A question that starts from a position of a real game."""

import re
from collections.abc import Collection, Mapping
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mj_agent.asking.notation import read_round, read_tiles
from mj_agent.asking.question import (
    Question,
    place_of,
    read_honba,
    read_indicators,
    read_question,
    read_scores,
)
from mj_agent.coach.wording import round_in_words
from mj_agent.model.moves import legal_mask
from mj_agent.search.sight import Sight
from mj_common.language import listed, msg
from mj_engine import TILE_NAMES, EventType, Game, Rules
from mj_engine.drivers.spectator import Spectator
from mj_engine.hand.tiles import NO_TILE, WIND_NAMES, format_tiles
from mj_engine.rules.describe import concealed_tiles
from mj_engine.rules.events import (
    CALLS,
    CONNECTIONS,
    DECLARES_RIICHI,
    PLAYS,
    SEATS,
    indicator_event,
)
from mj_engine.rules.game import PLACES, round_name
from mj_engine.rules.melds import tiles_from_hand
from mj_engine.rules.table import Phase

Events = NDArray[np.void]

_KEEPING_THE_PAST = frozenset({"scores", "honba", "round", "dora", "indicator"})
"""The facts that can change while every step of the round stays as it was."""


def _sight(events: Events, rules: Rules, seat: int) -> Sight | None:
    """None if the seat has nothing to decide."""
    (spectator := Spectator(seat, rules)).follow(events.view("<i8").tolist())
    if (row := spectator.row()) is None or legal_mask(row.actions).sum() < 2:
        return None
    return Sight.after(events, rules, row.features, row.actions)


def position_at(
    game: Game, address: str, seats: Collection[int], wind: int | None, changes: Mapping[str, Any]
) -> Question | Sight:
    """One of `seats` must decide there. `changes` are some of the arguments of `read_question`.

    Raises a ValueError that says what is wrong.
    """
    events, found = _round_until(game, address), []
    for seat in seats if len(events) else ():
        with suppress(ValueError):  # the round is over by then
            if (sight := _sight(events, game.rules, seat)) and wind in (None, sight.wind):
                found.append(sight)
    if len(found) > 1:
        slots = {"seats": listed([str(sight.seat) for sight in found]), "at": address}
        raise ValueError(msg("the seats {seats} decide at {at}; give --seat one of them", **slots))
    if not found and (wind is not None or len(seats) == 1):
        raise ValueError(msg("that seat has no decision at {at}", at=address))
    if not found:
        raise ValueError(msg("no seat has a decision at {at}", at=address))
    if changes.keys() - _KEEPING_THE_PAST:
        return read_question(**_as_facts(found[0], events, changes), rules=game.rules)
    return _altered(found[0], events, game.rules, changes)


def _round_until(game: Game, address: str) -> Events:
    """`address` is a review's, as in 3.41, or a dataset's event, as in e517."""
    types = game.events["type"]
    starts = [*np.flatnonzero(types == EventType.ROUND).tolist(), len(types)]
    named = re.fullmatch(r"(?:.*#)?(?:(\d{1,4})[.,](\d{1,4})|e(\d{1,6}))", address.strip().lower())
    if not named:
        text = f"{address!r:.60}"
        raise ValueError(
            msg("{text} is not an address such as 3.41, as a review's page has", text=text)
        )
    round = int(named[1]) - 1 if named[1] else np.searchsorted(starts, int(named[3]), "right") - 1
    if not 0 <= round < len(starts) - 1:
        raise ValueError(
            msg("the game has {count} rounds, and no {at}", count=len(starts) - 1, at=address)
        )
    start, end = starts[round : round + 2]
    plays = [*(start + np.flatnonzero(np.isin(types[start:end], PLAYS))), end]
    if named[2] and int(named[2]) >= len(plays):
        raise ValueError(
            msg("round {round} has only {count} steps", round=round + 1, count=len(plays) - 1)
        )
    events = game.events[start : plays[int(named[2])] if named[2] else int(named[3])]
    return events[~np.isin(events["type"], (EventType.URA, *CONNECTIONS))]


def _altered(sight: Sight, events: Events, rules: Rules, changes: Mapping[str, Any]) -> Sight:
    events, players = events.copy(), rules.players
    types, values = events["type"], events["value"]
    if "scores" in changes:  # those given are of now, and the events' of the round's start
        now = np.roll(read_scores(changes["scores"], sight.wind, set(), rules), sight.seat)
        values[types == EventType.SCORE] += now - sight.table["scores"][:players]
    if "honba" in changes:
        values[types == EventType.HONBA] = read_honba(changes["honba"])
    if "round" in changes:
        values[0] = number = read_round(changes["round"])
        if number % SEATS >= players:
            raise ValueError(msg("three players have no {round}", round=round_in_words(number)))
    if changes.keys() & {"dora", "indicator"}:
        tiles = read_indicators(changes.get("dora"), changes.get("indicator"), players, read_tiles)
        if len(tiles) != (shown := sight.round["indicators_shown"]):
            slots = {"shown": shown, "given": len(tiles)}
            raise ValueError(msg("this position has {shown} dora, and not {given}", **slots))
        places = np.flatnonzero(types == EventType.DORA)[:shown]
        events.view("<i8")[places] = [indicator_event(tile, players=players) for tile in tiles]
    if not (altered := _sight(events, rules, sight.seat)):
        raise ValueError(msg("with these changes the seat has nothing to decide"))
    return altered


def _as_facts(sight: Sight, events: Events, changes: Mapping[str, Any]) -> dict[str, Any]:
    """The arguments of `read_question`, with any changes. They leave out the order of the play."""
    table, round, players = sight.table, sight.round, sight.players
    names = np.roll(PLACES[players], sight.seat).tolist()
    rivers: dict[str, list[str]] = {name: [] for name in names}
    melds: dict[str, list[str]] = {name: [] for name in names}
    for type, seat, tile, flags, source in events.tolist():
        own = melds[names[seat]]
        if type == EventType.DISCARD:
            rivers[names[seat]].append(TILE_NAMES[tile] + "*" * bool(flags & DECLARES_RIICHI))
        elif type in CALLS:
            rivers[names[source]].pop()
            own.append(format_tiles([tile, *tiles_from_hand(type, tile, flags)]))
        elif type == EventType.CLOSED_KAN:
            own.append(f"[{format_tiles(tiles_from_hand(type, tile, flags))}]")
        elif type == EventType.ADDED_KAN:
            kind = TILE_NAMES[tile].replace("0", "5")
            pon = next(at for at, meld in enumerate(own) if meld[1:] == kind[0] * 2 + kind[1])
            own[pon] += TILE_NAMES[tile]
    facts: dict[str, Any] = {
        "hand": format_tiles(concealed_tiles(sight.hand)),
        "seat": WIND_NAMES[sight.wind],
        "round": round_name(int(table["number"])),
        "scores": np.roll(table["scores"][:players], -table["dealer"]).tolist(),
        "honba": int(table["honba"]),
        "riichi": [name for seat, name in enumerate(names) if round["seats"][seat]["riichi"]],
        "kita": dict(zip(names, round["seats"]["hand"]["norths"].tolist(), strict=False)),
        "melds": melds,
    }
    if not changes.keys() & {"dora", "indicator"}:
        shown = events["tile"][events["type"] == EventType.DORA]
        facts["indicator"] = " ".join(TILE_NAMES[t] for t in shown[: round["indicators_shown"]])
    if round["phase"] == Phase.DISCARD_OFFERED:
        giver = names[round["actor"]]
        facts["offered"] = f"{giver}:{rivers[giver].pop().rstrip('*')}"
    elif sight.is_offered:
        raise ValueError(
            msg("where a kan can be robbed, only the scores, round and dora can change")
        )
    elif round["tile"] != NO_TILE and "hand" not in changes:
        facts["drawn"] = TILE_NAMES[round["tile"]]
        if "drawn" in changes:  # in its place
            kept = concealed_tiles(sight.hand)
            kept.remove(round["tile"])
            facts["hand"] = format_tiles(kept)
    facts["rivers"] = {name: " ".join(river) for name, river in rivers.items()}
    for name, change in changes.items():
        if isinstance(change, Mapping):
            by_place = {place_of(seat, sight.wind, players): each for seat, each in change.items()}
            change = facts[name] | {PLACES[players][at]: each for at, each in by_place.items()}
        facts[name] = [*facts[name], *change] if name == "riichi" else change
    return facts

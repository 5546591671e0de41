"""A position as its seat sees it, and the facts about each move that a player would work out."""

from collections.abc import Collection
from functools import cache, cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from mj_agent.coach.standings import standings_of
from mj_agent.model.moves import Move
from mj_agent.model.policy import Floats
from mj_agent.search.sight import CHI_OR_PON, Sight, is_kita, is_twin
from mj_common.language import msg
from mj_engine import TILE_NAMES, Choice, Yaku
from mj_engine.drivers.prospects import AS_IT_IS, prospects_of
from mj_engine.drivers.spectator import after_move
from mj_engine.hand.tiles import (
    DRAGONS,
    EAST,
    KIND_OF,
    NO_TILE,
    ORPHANS,
    RANKS,
    RED_OF,
    SUITS,
    kinds_in,
)
from mj_engine.rules.decisions import CHOICE_OF_MELD, DISCARDING
from mj_engine.rules.events import SEATS
from mj_engine.rules.game import PLACES
from mj_engine.rules.melds import KINDS_FROM_HAND

CALLS = frozenset(CHOICE_OF_MELD.values())
USUAL_HAND = 6000


class Opponent(NamedTuple):
    name: str
    is_dealer: bool
    is_in_riichi: bool
    record: Any
    risks: Floats
    """By kind: the chance to deal in."""


class Situation:
    """`risks` are `(opponents, 34)`. A question may leave some opponents' rivers unknown."""

    def __init__(
        self, sight: Sight, risks: Floats, win_chance: float, unknown_rivers: Collection[str] = ()
    ) -> None:
        self.sight, self.win_chance, self.unknown_rivers = sight, win_chance, unknown_rivers
        self.table, self.players = table, players = sight.table, sight.players
        self.held, self.unseen = sight.hand["counts"], sight.unseen()
        winds = sight.wind, int(table["number"]) // SEATS
        self.valued = sorted({*kinds_in(DRAGONS), *(EAST + wind for wind in winds)})
        self.dora = sight.round["dora_kinds"][: sight.round["indicators_shown"]].tolist()
        self.opponents = []
        for place, name in enumerate(PLACES[players][1:]):
            record = sight.round["seats"][other := (sight.seat + 1 + place) % players]
            is_dealer, is_in_riichi = bool(table["dealer"] == other), bool(record["riichi"])
            self.opponents.append(Opponent(name, is_dealer, is_in_riichi, record, risks[place]))
        self.standings = standings_of(sight)
        self.outlook = cache(partial(Outlook, self))

    @cached_property
    def prospects(self) -> np.ndarray:
        return prospects_of(self.sight.tables, self.sight.seat)

    def risk(self, kind: int | None) -> float:
        if kind is None:
            return 0
        return 1 - float(np.prod([1 - opponent.risks[kind] for opponent in self.opponents]))

    def tile_of(self, kind: int) -> str:
        """The tile that a discard of this kind takes."""
        is_red = self.held[kind] == 1 and self.sight.hand["reds"] >> kind & 1
        return TILE_NAMES[RED_OF[kind] if is_red else kind]

    def safety(self, opponent: Opponent, kind: int) -> str:
        """What a player would say of a tile: it completes the sentence "5p is …"."""
        record = opponent.record
        barred = int(record["discarded"] | record["let_pass"])
        if barred >> kind & 1:
            return msg("genbutsu")
        if record["passed_unchanged"] >> kind & 1:
            return msg("a tile that passed since that hand last changed")
        if kind >= EAST or (self.players == 3 and kind < RANKS):
            sort = msg("an honour") if kind >= EAST else msg("a terminal")
            return msg(
                "{sort} with {count} unseen", sort=sort, count=int(self.unseen[kind]) or msg("none")
            )
        steps = [step for step in (1, -1) if 0 <= kind % RANKS + 3 * step < RANKS]
        suji = [bool(barred >> kind + 3 * step & 1) for step in steps]
        wall = [not (self.unseen[kind + step] and self.unseen[kind + 2 * step]) for step in steps]
        if all(suji):
            return msg("suji")
        if all(map(max, suji, wall)):
            return msg("behind a wall")
        return msg("half suji") if any(suji) else msg("not suji")


class Outlook:
    """The hand after a move. After a chi or pon, that is with its most efficient discard made."""

    def __init__(self, situation: Situation, move: Move) -> None:
        sight, self.choice, self.is_twin = situation.sight, move[0], is_twin(move)
        self.word = self.choice.name.lower().partition("_")[0]
        self.word = "kita" if is_kita(move, sight.players, sight.is_offered) else self.word
        self.is_kan, self.tiles = self.word == "kan", _tiles_of(sight, move)
        self.name = self._name(has_twin=bool(sight.twin_of(move)))

        tables, prospects = sight.tables, situation.prospects
        if self.is_twin or self.choice in CALLS:
            prospects = prospects_of(tables := _after(sight, move), sight.seat)
        own, kuikae = tables[0]["round"]["seats"][sight.seat], tables[0]["round"]["kuikae"]
        hand, river = own["hand"], int(own["discarded"])
        self.discard = int(KIND_OF[move[1]]) if self.choice in DISCARDING else None
        if self.choice in CHI_OR_PON:
            allowed = kinds_in(int(hand["held"] & ~kuikae))
            self.discard = max(allowed, key=lambda k: (*_merit(prospects[k]), -situation.risk(k)))
        prospect, counts = prospects[AS_IT_IS], hand["counts"].copy()
        if self.discard is not None:
            prospect, river = prospects[self.discard], river | 1 << self.discard
            counts[self.discard] -= 1

        self.shanten, self.dora = int(prospect["shanten"]), int(prospect["dora"])
        self.accepted = [k for k in kinds_in(int(prospect["accepted"])) if situation.unseen[k]]
        self.acceptance = int(prospect["acceptance"])
        self.good_acceptance = int(prospect["good_acceptance"])
        self.is_furiten = self.shanten == 0 and bool(river & prospect["accepted"])
        self.is_open = bool(hand["calls"])
        self.has_yakuhai = bool((counts + hand["melded"])[situation.valued].max() >= 3)
        self.plans = _plans(situation, counts, hand["melded"])
        """The yaku that the tiles point at, however far tenpai is."""
        is_declared = self.choice == Choice.RIICHI or own["riichi"]
        self.may_riichi = bool(is_declared or (self.shanten and not self.is_open))
        rons, total = (int(prospect[n][int(self.may_riichi)]) for n in ("ron_ways", "total_points"))
        self.points = total / max(rons, 1) if prospect["ways"] and not self.is_furiten else None
        """The mean value of a ron, if tenpai is at most a draw away. With riichi, if that may come.
        It is 0 without a yaku."""
        self.with_yaku = rons / max(int(prospect["ways"]), 1)
        """The share of the winning tiles that have one."""
        self.yaku = {Yaku(y): n / max(rons, 1) for y, n in enumerate(prospect["yaku_ways"]) if n}
        """The share of those rons that has each."""

    def _name(self, has_twin: bool) -> str:
        """Of the move, as a sentence would have it."""
        tiles = " ".join(self.tiles)
        if self.word == "chi" or (self.word == "pon" and has_twin):
            return msg("{call} of {tiles}", call=msg(self.word), tiles=tiles)
        if self.word == "discard":
            return msg("{tile}", tile=tiles)
        if self.word == "riichi":
            return msg("riichi on {tile}", tile=tiles)
        names = {"pass": msg("passing"), "win": msg("winning now"), "abort": msg("aborting")}
        return names.get(self.word) or msg(self.word)


def _tiles_of(sight: Sight, move: Move) -> list[str]:
    """The tiles that show a move."""
    (choice, tile), five, round = move, sight.red_five_in(move), sight.round
    if choice in DISCARDING and five is not None and not sight.twin_of(move):
        tile = round["tile"] if sight.own["riichi"] else RED_OF[five]
    if choice not in CHI_OR_PON:
        return [TILE_NAMES[tile]] if tile >= 0 else []
    offered = int(KIND_OF[round["tile"]])
    tiles = sorted([offered, *KINDS_FROM_HAND[CHI_OR_PON[choice], offered]])
    if five is not None and tile == NO_TILE:
        tiles[tiles.index(five)] = RED_OF[five]
    return [TILE_NAMES[each] for each in dict.fromkeys(tiles)]


def _after(sight: Sight, move: Move) -> np.ndarray:
    """The table after a call, or before a discard. A twin takes its five for a plain one."""
    five = sight.red_five_in(move) if is_twin(move) else None
    tables, red = sight.tables.copy(), 0 if five is None else 1 << five
    tables["round"]["seats"]["hand"]["reds"][0, sight.seat] &= ~red
    if move[0] in CALLS:
        tables = after_move(tables, sight.seat, *move)
        tables["round"]["seats"]["hand"]["reds"][0, sight.seat] |= red
    return tables


def _plans(situation: Situation, concealed: np.ndarray, melded: np.ndarray) -> set[str]:
    counts, orphans = concealed + melded, kinds_in(ORPHANS)
    plans = {
        msg("yakuhai with {tile}", tile=TILE_NAMES[kind])
        for kind in situation.valued
        if counts[kind] >= 2 and counts[kind] + situation.unseen[kind] >= 3
    }
    may_be_simple = situation.table["rules"]["open_tanyao"] or not melded.any()
    if may_be_simple and not melded[orphans].any() and concealed[orphans].sum() <= 1:
        plans.add(msg("tanyao"))
    suited, suited_melds = (each[:EAST].reshape(SUITS, RANKS).sum(1) for each in (counts, melded))
    if suited.sum() - suited.max() <= 2 and suited_melds.sum() == suited_melds[suited.argmax()]:
        plans.add(msg("a flush"))
    pairs, triplets = (counts >= 2).sum(), (counts >= 3).sum()
    if pairs >= 5 and not melded.any():
        plans.add(msg("chiitoitsu"))
    if pairs >= 5 and triplets >= 2 and melded[melded > 0].min(initial=3) >= 3:
        plans.add(msg("toitoi"))
    return plans


def _merit(prospect: np.void) -> tuple[int, ...]:
    has_yaku = prospect["total_points"][0] > 0
    return -prospect["shanten"], has_yaku, prospect["acceptance"], prospect["dora"]

"""Rounds written in players' notation.

5m        the next seat draws 5m and discards it      5m>1z    draws 5m, discards 1z
5m>       only draws                                  5m>1z*   with riichi
>1z       discards, after a call or a lone draw       .        a harmless tsumogiri; .9 nine
2:pon     also chi_low, chi_middle, chi_high, kan     2:ron    and tsumo, ryuukyoku
closed=1m and added=1m, kans                          dora=3p  and ura=3p, indicators
kita      sets a north aside
"""

import re
from collections import Counter
from dataclasses import replace

import numpy as np

from mj_engine import FEATURES, TSUMOGIRI, Choice, EventType, Game, replay_game
from mj_engine.drivers.simulator.walls import tile_set
from mj_engine.drivers.spectator import Spectator
from mj_engine.hand.tiles import format_tiles, kinds_in, parse_tiles
from mj_engine.rules.events import DECLARES_RIICHI, event, event_array, indicator_event, round_start
from mj_engine.rules.ruleset import usual_rules
from tests.engine.probes import shantens

CALLS = {name: EventType[name.upper()] for name in ("chi_low", "chi_middle", "chi_high", "pon")}
CALLS["kan"] = EventType.OPEN_KAN


class Round:
    """Seats without a hand get tiles that nothing else names. There are no red fives."""

    def __init__(self, hands, script, *, number=0, honba=0, sticks=0, scores=None, **rules):
        self.rules = replace(
            usual_rules(players := rules.get("players", 4)), red_fives=False, **rules
        )
        scores = scores or [self.rules.starting_score] * players
        drawn = re.findall(r"(?:^|\s|ra=)(\d[mpsz])", script)
        spare = Counter(tile_set(self.rules).tolist()) - Counter(
            parse_tiles("".join([*hands.values(), *drawn]))
        )
        counts = [np.bincount(parse_tiles(hand), minlength=34) for hand in hands.values()]
        waits = {k for row in shantens(counts) if row[:3].min() == 0 for k in kinds_in(row[3])}
        order = sorted(
            ((kind, copy) for kind in spare for copy in range(spare[kind])),
            key=lambda tile: (tile[0] not in waits, tile[1], tile[0] * 13 % 34),
        )
        self._spare = [kind for kind, _ in order]  # the waits go into hands, never onto the table
        dealt = [parse_tiles(hands[s]) if s in hands else self._take(13) for s in range(players)]
        self._spare = [kind for kind in self._spare if kind not in waits]
        self._actor, self._next, self._tile = number % 4, number % 4, None
        first = re.match(r"dora=(\w+)", script)
        indicator = parse_tiles(first[1])[0] if first else self._spare.pop()
        self.events = round_start(number, honba, sticks, number % 4, scores, dealt, indicator)
        for word in script.split()[bool(first) :]:
            self._play(word)

    def _take(self, count):
        taken, self._spare = self._spare[:count], self._spare[count:]
        return taken

    def _play(self, word):
        if word[0] == ".":
            for tile in self._take(int(word[1:] or 1)):
                self._draw(tile)
                self._discard(tile, TSUMOGIRI)
        elif turn := re.fullmatch(r"(\d[mpsz])?(>)?(\d[mpsz])?(\*)?", word):
            drawn, discarded = (parse_tiles(turn[part] or "") for part in (1, 3))
            if drawn:
                self._draw(*drawn)
            for tile in discarded if turn[2] else drawn:
                flags = TSUMOGIRI * (tile == self._tile) | DECLARES_RIICHI * bool(turn[4])
                self._discard(tile, flags)
        elif "=" in word:
            name, (tile,) = word.split("=")[0], parse_tiles(word.split("=")[1])
            if name in ("dora", "ura"):
                self.events.append(
                    indicator_event(tile, EventType[name.upper()], self.rules.players)
                )
            else:
                self.events.append(event(EventType[f"{name.upper()}_KAN"], self._actor, tile))
        elif word == "kita":
            self.events.append(event(EventType.KITA, self._actor, *parse_tiles("4z")))
        elif word == "tsumo":
            self.events.append(event(EventType.WIN, self._actor, value=self._actor))
        elif word == "ryuukyoku":
            self.events.append(event(EventType.RYUUKYOKU))
        elif word.endswith("ron"):
            self.events.append(event(EventType.WIN, int(word[0]), value=self._actor))
        else:
            self.events.append(event(CALLS[word[2:]], int(word[0]), self._tile, 0, self._actor))
            self._actor = self._next = int(word[0])
            self._tile = None

    def _draw(self, tile):
        self._actor, self._tile = self._next, tile
        self.events.append(event(EventType.DRAW, self._actor, tile))

    def _discard(self, tile, flags):
        self._tile, self._next = tile, (self._actor + 1) % self.rules.players
        self.events.append(event(EventType.DISCARD, self._actor, tile, flags))

    def replay(self):
        return replay_game(Game(event_array(self.events), self.rules))

    @property
    def result(self):
        return self.replay().results[-1]

    @property
    def changes(self):
        return self.replay().results["changes"].sum(0).tolist()[: self.rules.players]

    def row(self, seat):
        self.replay()
        spectator = Spectator(seat, self.rules)
        spectator.follow(self.events)
        return spectator.row()

    def choices(self, seat):
        legal = row.actions["legal_choices"][0] if (row := self.row(seat)) else 0
        return {choice.name.lower() for choice in Choice if legal >> choice & 1} - {"pass"}

    def kinds(self, seat, mask):
        return format_tiles(kinds_in(int(self.row(seat).actions[f"legal_{mask}"][0])))

    def feature(self, seat, name):
        return FEATURES.unpack(self.row(seat).features[0], name)

"""Writing mjlog as Tenhou does, which means telling the four copies of each tile apart again."""

from bisect import bisect_right
from collections.abc import Iterable, Sequence
from typing import Any
from urllib.parse import quote

import numpy as np
from numpy.typing import NDArray

from mj_common.tenhou_id import ROOM_BITS, GameType
from mj_engine.hand.scoring import MANGAN, NEARLY_MANGAN
from mj_engine.hand.tiles import TILES
from mj_engine.hand.yaku_list import YAKUMAN_HAN, Yaku
from mj_engine.rules.events import DECLARES_RIICHI, SEATS, TSUMOGIRI, Ending, EventType
from mj_engine.rules.game import RIICHI_STICK, Game
from mj_engine.rules.melds import tiles_from_hand
from mj_engine.rules.results import NOBODY
from mj_engine.rules.ruleset import Rules, rules_as_text
from mj_etl.formats.melds import KIND
from mj_etl.formats.mjlog import codes
from mj_etl.formats.mjlog.codes import SCORE_UNIT
from mj_etl.formats.origin import own_keys
from mj_etl.formats.record import own_rules
from mj_etl.formats.rounds import Event, Round, rounds_of

_ENDING_TYPES = {ending: type for type, ending in codes.ENDINGS.items()}
_LIMIT_HAN = (5, 6, 8, 11, 13)  # mangan to yakuman


def write_mjlog(
    game: Game, results: NDArray[np.void], scores: Sequence[int] | None, ranks: Sequence[int]
) -> bytes:
    """`scores` are the final ones, or None if the game stops early."""
    rounds = list(rounds_of(game, results))
    names = [quote(player.name, safe="", errors="replace") for player in game.players]
    names += [""] * (SEATS - len(names))
    copies: list[list[int]] = [[] for _ in range(TILES)]
    for tile_id, tile in enumerate(codes.tiles_by_id(game.rules.red_fives)):
        copies[tile].append(tile_id)
    elements = ['<mjloggm ver="2.3">', _rules(game), _players(game, names)]
    elements.append(_element("TAIKYOKU", oya=rounds[0].dealer if rounds else 0))
    for round in rounds:
        elements += _RoundWriter(round, copies, names, game.rules).write()
    if scores is not None:
        points = _padded(game.points(scores, ranks) or [0.0] * len(scores))
        owari = _joined(_interleaved(_hundreds(scores), map(float, points)))
        elements[-1] = f'{elements[-1].removesuffix("/>")} owari="{owari}"/>'
    return "".join([*elements, "</mjloggm>"]).encode()


def _element(tag: str, **attributes: object) -> str:
    """No value needs escaping: names are percent-encoded, and the rest is numbers, ids or rules."""
    stated = (f' {name}="{value}"' for name, value in attributes.items() if value is not None)
    return f"<{tag}{''.join(stated)}/>"


def _joined(values: Iterable[object]) -> str:
    return ",".join(map(str, values))


def _interleaved(first: Iterable[object], second: Iterable[object]) -> list[object]:
    return [value for pair in zip(first, second, strict=True) for value in pair]


def _hundreds(points: Iterable[int]) -> list[int]:
    return _padded(int(value) // SCORE_UNIT for value in points)


def _padded(by_seat: Iterable[Any]) -> list[Any]:
    """With a 0 for an empty seat."""
    return [*by_seat, 0][:SEATS]


def _rules(game: Game) -> str:
    bits = GameType.HUMANS | ROOM_BITS[game.room or "general"]
    bits |= 0 if game.rules.red_fives else GameType.NO_RED_FIVES
    bits |= 0 if game.rules.open_tanyao else GameType.NO_OPEN_TANYAO
    bits |= GameType.HANCHAN if game.rules.hanchan else 0
    bits |= GameType.THREE_PLAYERS if game.rules.players == 3 else 0
    # Naming its rules is also what tells a game that was not Tenhou's from one of its general room.
    own = own_keys(game, rules=own_rules(game.rules) if game.room else rules_as_text(game.rules))
    return _element("GO", type=int(bits), lobby=game.lobby or 0, **own)


def _players(game: Game, names: Sequence[str]) -> str:
    return _element(
        "UN",
        **{f"n{seat}": name for seat, name in enumerate(names)},
        dan=_joined(_padded(player.dan or 0 for player in game.players)),
        rate=_joined(f"{rating or 0:.2f}" for rating in _padded(p.rating for p in game.players)),
        sx=_joined("C" * SEATS),
    )


class _RoundWriter:
    def __init__(
        self, round: Round, copies: list[list[int]], names: Sequence[str], rules: Rules
    ) -> None:
        self.round, self.names, self.rules = round, names, rules
        self.unused = [iter(ids) for ids in copies]
        self.hands: list[dict[int, list[int]]] = [{} for _ in range(SEATS)]
        """For each seat and tile, the ids held, oldest first."""
        self.melds: list[list[int]] = [[] for _ in range(SEATS)]
        self.pons: dict[int, int] = {}
        self.indicators: list[int] = []
        self.scores = list(round.scores)
        self.last_tile = 0
        """The id that a call or a win would take."""
        self.last_seat = 0

    def write(self) -> list[str]:
        round = self.round
        elements = [*map(self._event, round.before), self._opening(), *map(self._event, round.play)]
        ura = [next(self.unused[tile]) for tile in round.ura]
        for result in round.results:
            is_win = result["ending"] in (Ending.TSUMO, Ending.RON)
            elements.append(self._win(result, ura) if is_win else self._ryuukyoku(result))
        return elements

    def _take(self, seat: int, tile: int) -> int:
        self.hands[seat].setdefault(tile, []).append(tile_id := next(self.unused[tile]))
        return tile_id

    def _opening(self) -> str:
        round = self.round
        for seat, tiles in enumerate(round.hands):
            for tile in tiles:
                self._take(seat, tile)
        self.indicators.append(next(self.unused[round.indicator]))
        return _element(
            "INIT",
            seed=_joined([round.number, round.honba, round.sticks, 0, 0, *self.indicators]),
            ten=_joined(_hundreds(round.scores)),
            oya=round.dealer,
            **{f"hai{seat}": self._hand(seat) for seat in range(SEATS)},
        )

    def _hand(self, seat: int, *extra: int) -> str:
        return _joined(sorted([id for ids in self.hands[seat].values() for id in ids] + [*extra]))

    def _riichi(self, move: Event, discard: str) -> str:
        seat = move[1]
        declaration = _element("REACH", who=seat, step=1) + discard
        if not self.round.is_accepted(move):
            return declaration
        self.scores[seat] -= RIICHI_STICK
        scores = _joined(_hundreds(self.scores))
        return declaration + _element("REACH", who=seat, ten=scores, step=2)

    def _event(self, move: Event) -> str:
        type, seat, tile, flags, _ = move
        if type == EventType.DRAW:
            self.last_tile, self.last_seat = self._take(seat, tile), seat
            return f"<{codes.DRAW_TAGS[seat]}{self.last_tile}/>"
        if type == EventType.DISCARD:
            tile_id = self.hands[seat][tile].pop(-1 if flags & TSUMOGIRI else 0)
            self.last_tile, self.last_seat = tile_id, seat
            discard = f"<{codes.DISCARD_TAGS[seat]}{tile_id}/>"
            return self._riichi(move, discard) if flags & DECLARES_RIICHI else discard
        if type == EventType.DORA:
            self.indicators.append(next(self.unused[tile]))
            return _element("DORA", hai=self.indicators[-1])
        if type == EventType.LEAVE:
            return _element("BYE", who=seat)
        if type == EventType.RETURN:
            return _element("UN", **{f"n{seat}": self.names[seat]})
        return _element("N", who=seat, m=self._meld(move))

    def _meld(self, move: Event) -> int:
        type, seat, tile, flags, source = move
        hand, melds = self.hands[seat], self.melds[seat]
        if type == EventType.ADDED_KAN:
            self.last_tile, self.last_seat = hand[tile].pop(), seat
            pon = self.pons[KIND[tile]]
            melds[melds.index(pon)] = code = pon & ~codes.PON | codes.ADDED_KAN
            return code
        if type == EventType.KITA:
            self.last_tile, self.last_seat = hand[tile].pop(), seat
            melds.append(self.last_tile << 8 | codes.NORTH)
            return melds[-1]
        ids = [hand[other].pop(0) for other in tiles_from_hand(type, tile, flags)]
        supplier = (source - seat) % SEATS
        if type == EventType.CLOSED_KAN:
            code, self.last_tile = min(ids) << 8, min(ids)
        elif type == EventType.OPEN_KAN:
            code = self.last_tile << 8 | supplier
        elif type == EventType.PON:
            code = self.pons[KIND[tile]] = codes.pon_code(self.last_tile, ids, supplier)
        else:
            code = codes.chi_code(self.last_tile, ids, supplier)
        melds.append(code)
        return code

    def _win(self, result: np.void, ura: list[int]) -> str:
        seat, source, points = int(result["winner"]), int(result["source"]), int(result["points"])
        in_riichi, liable = bool(result["riichi"][seat]), int(result["liable"])
        return _element(
            "AGARI",
            ba=_joined([self.round.honba, result["sticks"]]),
            hai=self._hand(seat) if seat == source else self._hand(seat, self.last_tile),
            m=_joined(reversed(self.melds[seat])) or None,
            machi=self.last_tile,
            ten=_joined([result["fu"], points, self._limit(result)]),
            **_yaku(result["yaku"].tolist(), in_riichi),
            doraHai=_joined(self.indicators),
            doraHaiUra=_joined(ura) if in_riichi else None,
            who=seat,
            fromWho=source,
            paoWho=None if liable in (NOBODY, source) else liable,
            sc=_payments(result),
        )

    def _limit(self, result: np.void) -> int:
        han, fu = int(result["han"]), int(result["fu"])
        if han < _LIMIT_HAN[0]:
            return 1 if fu << 2 + han >= (NEARLY_MANGAN if self.rules.kiriage else MANGAN) else 0
        is_capped = not self.rules.counted_yakuman and YAKUMAN_HAN not in result["yaku"]
        return bisect_right(_LIMIT_HAN[:-1] if is_capped else _LIMIT_HAN, han)

    def _ryuukyoku(self, result: np.void) -> str:
        ending = Ending(result["ending"])
        shown = {
            Ending.EXHAUSTED: result["tenpai"].tolist(),
            Ending.NAGASHI: result["tenpai"].tolist(),
            Ending.NINE_TERMINALS: [seat == self.last_seat for seat in range(SEATS)],
            Ending.FOUR_RIICHI: [True] * SEATS,
            Ending.TRIPLE_RON: [seat != self.last_seat for seat in range(SEATS)],
        }.get(ending, [False] * SEATS)
        return _element(
            "RYUUKYOKU",
            type=_ENDING_TYPES.get(ending),
            ba=_joined([self.round.honba, result["sticks"]]),
            sc=_payments(result),
            **{f"hai{seat}": self._hand(seat) for seat in range(SEATS) if shown[seat]},
        )


def _yaku(han_of: list[int], in_riichi: bool) -> dict[str, str]:
    listed = {yaku: han for yaku, han in enumerate(han_of) if han}
    if yakuman := [yaku for yaku in listed if listed[yaku] == YAKUMAN_HAN]:
        return {"yakuman": _joined(yakuman)}
    if in_riichi:
        listed.setdefault(Yaku.URA.value, 0)
    return {"yaku": _joined(_interleaved(listed, listed.values()))}


def _payments(result: np.void) -> str:
    before, changes = result["scores"].tolist(), result["changes"].tolist()
    return _joined(_interleaved(_hundreds(before), _hundreds(changes)))

"""A decision as its seat sees it. Search is given nothing else, so it cannot cheat."""

import zlib
from collections.abc import Collection, Iterable, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from mj_agent.model.moves import Move
from mj_engine.drivers.replay import Replay
from mj_engine.drivers.simulator.moves import USUAL
from mj_engine.drivers.spectator import apply_trusted, as_seen_by
from mj_engine.features.declarations import BUILT_IN
from mj_engine.hand.tiles import COPIES, FIVES, KIND_OF, NO_TILE, NORTH, RED_OF
from mj_engine.rules.decisions import CHOICE_OF_MELD, DISCARDING, Choice
from mj_engine.rules.events import CONNECTIONS, HAND_SIZE, EventType
from mj_engine.rules.game import Game
from mj_engine.rules.melds import KINDS_FROM_HAND
from mj_engine.rules.ruleset import Rules
from mj_engine.rules.table import DEAD_WALL, Phase, new_tables

CHI_OR_PON = {choice: meld for meld, choice in CHOICE_OF_MELD.items() if choice != Choice.KAN}


class Sight:
    """`tables` has one TABLE, with the other hands face down. `features` and `actions` have a row.

    `shown` are tiles that lie open. A table knows only their kinds, so it has at least the reds.
    """

    def __init__(
        self, tables: np.ndarray, features: NDArray[np.uint8], actions: Any, shown: Collection[int]
    ) -> None:
        self.tables, self.features, self.actions, self.shown = tables, features, actions, shown
        self.table, self.round, self.rules = tables[0], tables[0]["round"], tables[0]["rules"]
        self.seat, self.players = int(actions["seat"][0]), int(self.rules["players"])
        self.wind = int(self.seat - self.table["dealer"]) % self.players
        self.own = self.round["seats"][self.seat]
        self.hand = self.own["hand"]
        self.is_offered = bool(self.round["phase"] != Phase.TURN)
        """Whether another seat's tile is at stake."""
        self.key = zlib.crc32(features[0, : BUILT_IN.width].tobytes())
        """Seeds its playouts, so that they do not depend on what else is searched."""

    @classmethod
    def after(
        cls, events: NDArray[np.void], rules: Rules, features: NDArray[np.uint8], actions: Any
    ) -> Self:
        """Of the seat of `actions`, from a game's events up to its decision."""
        events = events[np.flatnonzero(events["type"] == EventType.ROUND.value)[-1] :]
        events = events[~np.isin(events["type"], (EventType.URA, *CONNECTIONS))]
        apply_trusted(tables := new_tables(1, rules), as_seen_by(events, actions["seat"][0]))
        round = tables[0]["round"]
        # After an open kan, a log may name an indicator that has yet to be turned up.
        count = round["indicators_named"] = round["indicators_shown"]
        round["indicators"][count:] = round["dora_kinds"][count:] = round["used"][:] = 0
        indicators = events["tile"][events["type"] == EventType.DORA.value][:count]
        discards = events["tile"][events["type"] == EventType.DISCARD.value]
        return cls(tables, features, actions, {*indicators.tolist(), *discards.tolist()})

    @classmethod
    def in_game(cls, game: Game, played: Replay, row: int) -> Self:
        rows, events = played.decisions, game.events[: played.event_index[row]]
        return cls.after(events, game.rules, rows.features[[row]], rows.actions[[row]])

    def unseen(self) -> NDArray[np.int64]:
        """Copies of each kind."""
        return (COPIES - self.round["visible"] - self.hand["counts"]).astype(np.int64)

    def unseen_reds(self) -> int:
        """A kind set."""
        melded = np.bitwise_or.reduce(self.round["seats"]["hand"]["melded_reds"])
        seen = int(melded | self.hand["reds"])
        seen |= sum(1 << five for five, red in RED_OF.items() if red in self.shown)
        return FIVES & ~seen if self.rules["red_fives"] else 0

    def red_five_in(self, move: Move) -> int | None:
        """The kind of the five, if the hand has the red one and the move takes one from it."""
        choice, tile = move
        kinds: Iterable[int] = [int(KIND_OF[tile])] if choice in DISCARDING else []
        if choice in CHI_OR_PON:
            kinds = KINDS_FROM_HAND[CHI_OR_PON[choice], KIND_OF[self.round["tile"]]]
        return next((kind for kind in kinds if self.hand["reds"] >> kind & 1), None)

    def twin_of(self, move: Move) -> Move | None:
        """A move is made in the way that is best for a red five. Its twin is the other way: a
        discard that names the red five, or a chi or pon that names the plain one."""
        five, needed = self.red_five_in(move), 2 if move[0] == Choice.PON else 1
        if five is None or self.hand["counts"][five] == needed or self.own["riichi"]:
            return None
        return move[0], RED_OF[five] if move[0] in DISCARDING else five


def rows_of(sights: Sequence[Sight]) -> tuple[NDArray[np.uint8], NDArray[np.void]]:
    """The features and the actions, as a model takes them."""
    return np.concatenate([s.features for s in sights]), np.concatenate([s.actions for s in sights])


def tiles_for_the_wall(unseen: NDArray[np.int64], melds: Iterable[int], indicators: int) -> int:
    """The unseen tiles that neither the dead wall takes, nor opponents with so many `melds`."""
    in_hands = sum(HAND_SIZE - 3 * int(count) for count in melds)
    return int(unseen.sum()) - in_hands - (DEAD_WALL - int(indicators))


def is_kita(move: Move, players: int, is_offered: bool) -> bool:
    return move == (Choice.KAN, NORTH) and players == 3 and not is_offered


def is_twin(move: Move) -> bool:
    return move[1] != NO_TILE if move[0] in CHI_OR_PON else move[1] in RED_OF.values()


def answer_of(move: Move) -> tuple[int, int, int]:
    """As the tables take it."""
    return *move, 0 if is_twin(move) and move[0] in CHI_OR_PON else USUAL

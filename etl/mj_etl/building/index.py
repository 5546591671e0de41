"""A shard's tables for the index, made a column at a time for all of its games."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from mj_datasets.indexing.columns import (
    always,
    each_game,
    is_yakuman,
    joined,
    lists,
    named,
    parquet,
    yaku_names,
)
from mj_datasets.indexing.notes import Notes, take_notes
from mj_datasets.indexing.play import WINDS, play_tables
from mj_engine.hand.tiles import NO_TILE, TILE_NAMES
from mj_engine.rules.events import SEATS, Ending, EventType
from mj_engine.rules.game import Game
from mj_engine.rules.ruleset import nearest_preset
from mj_etl.building.filters import dan_of

if TYPE_CHECKING:
    from mj_engine.drivers.replay import Replay

_GAMES = pa.schema(
    {
        "game_id": pa.string(),
        "split": pa.string(),
        "date": pa.timestamp("us"),
        "room": pa.string(),
        "lobby": pa.int32(),
        "hanchan": pa.bool_(),
        "red_fives": pa.bool_(),
        "open_tanyao": pa.bool_(),
        "ruleset": pa.string(),
        "rule_changes": pa.list_(pa.string()),
        "rounds": pa.int16(),
        "decisions": pa.int32(),
        "shard": pa.string(),
        "seat": pa.list_(pa.int8()),
        "player": pa.list_(pa.string()),
        "dan": pa.list_(pa.int8()),
        "rating": pa.list_(pa.float64()),
        "final_score": pa.list_(pa.int32()),
        "final_rank": pa.list_(pa.int8()),
        "final_points": pa.list_(pa.float64()),
        "selected": pa.list_(pa.bool_()),
    }
)


class IndexWriter:
    def __init__(self, split: str) -> None:
        self._split = split
        self._games: list[dict[str, Any]] = []
        self._notes: dict[str, Notes] = {}
        self._results: list[NDArray[np.void]] = []
        self._events: list[NDArray[np.void]] = []

    def add(self, game: Game, played: "Replay", seats: Sequence[int]) -> None:
        """`played` holds the decisions of `seats` alone."""
        self._games.append(_game_row(game, played, seats) | {"split": self._split})
        notes = take_notes(game, played.decisions.actions, played.event_index)
        self._notes[str(game.game_id)] = notes
        self._results.append(played.results)
        self._events.append(game.events)

    def actions(self) -> NDArray[np.void]:
        return joined([each.actions for each in self._notes.values()])

    def finish(self, shard: str) -> dict[str, bytes]:
        """The Parquet files by table."""
        games = pa.Table.from_pylist([row | {"shard": shard} for row in self._games], _GAMES)
        return {
            "games": parquet(games),
            "rounds": parquet(self._rounds()),
            **play_tables(self._notes, self._split, shard),
        }

    def _rounds(self) -> pa.Table:
        results, events = joined(self._results), joined(self._events)
        types = events["type"].copy()
        scores, honba, sticks = (
            events["value"][types == type.value]
            for type in (EventType.SCORE, EventType.HONBA, EventType.STICKS)
        )
        # A double ron has two results, and the first speaks for the round.
        counts = [len(part) for part in self._results]
        keys = np.repeat(np.arange(len(counts)), counts) << 16 | results["round"]
        _, firsts, round_of = np.unique(keys, return_index=True, return_inverse=True)
        first, last = results[firsts], results[np.append(firsts[1:], len(results)) - 1]
        is_win = np.isin(results["ending"], (Ending.TSUMO, Ending.RON))
        players = len(self._games[0]["seat"])
        won = np.zeros((len(first), players), bool)
        won[round_of[is_win], results["winner"][is_win]] = True
        draw, not_ron = ~is_win[firsts], first["ending"] != Ending.RON
        ran_out = np.isin(first["ending"], (Ending.EXHAUSTED, Ending.NAGASHI))
        scores, seats = scores.reshape(-1, players), np.arange(players, dtype=np.int8)
        columns = {
            "game_id": each_game(list(self._notes), [game["rounds"] for game in self._games]),
            "split": always(self._split, len(first)),
            "round": first["round"].astype(np.int16),
            "wind": named(first["number"] // SEATS, WINDS),
            "number": first["number"] % SEATS + 1,
            "honba": honba,
            "sticks": sticks,
            "dealer": first["dealer"],
            "ending": named(first["ending"], [ending.name.lower() for ending in Ending]),
            "draw": draw,
            "winner": pa.array(first["winner"], mask=draw),
            "loser": pa.array(first["source"], mask=not_ron),
            "winning_tile": named(np.where(draw, NO_TILE, first["tile"]), TILE_NAMES),
            "points": pa.array(first["points"], mask=draw),
            "han": pa.array(first["han"], mask=draw),
            "fu": pa.array(first["fu"], mask=draw | is_yakuman(first)),
            "yaku": yaku_names((first["yaku"] > 0) & ~draw[:, None]),
            "seat": _by_seat(np.tile(seats, (len(first), 1))),
            "score": _by_seat(scores),
            "change": _by_seat((last["scores"] + last["changes"])[:, :players] - scores),
            "won": _by_seat(won),
            "dealt_in": _by_seat((first["source"][:, None] == seats) & ~not_ron[:, None]),
            "riichi": _by_seat(first["riichi"][:, :players] > 0),
            "calls": _by_seat(first["calls"][:, :players]),
            "discards": _by_seat(first["discards"][:, :players]),
            "tenpai": _by_seat(first["tenpai"][:, :players] > 0, unknown=~ran_out),
        }
        return pa.table(columns)


def _game_row(game: Game, played: "Replay", seats: Sequence[int]) -> dict[str, Any]:
    scores, ranks = list(map(int, played.scores)), list(map(int, played.ranks))
    return {
        "game_id": game.game_id,
        "date": game.date and game.date.replace(tzinfo=None),
        "room": game.room,
        "lobby": game.lobby,
        **vars(game.rules),
        **dict(zip(("ruleset", "rule_changes"), nearest_preset(game.rules), strict=True)),
        "rounds": int(played.results["round"][-1]) + 1,
        "decisions": len(played.decisions),
        "seat": list(range(len(scores))),
        "player": [player.name.encode(errors="replace").decode() for player in game.players],
        "dan": [dan_of(player) for player in game.players],
        "rating": [player.rating for player in game.players],
        "final_score": scores,
        "final_rank": ranks,
        "final_points": game.points(scores, ranks) or [None] * len(scores),
        "selected": [seat in seats for seat in range(len(scores))],
    }


def _by_seat(values: NDArray[Any], unknown: NDArray[np.bool_] | None = None) -> pa.Array:
    rounds, seats = values.shape
    flat = pa.array(values.ravel(), mask=None if unknown is None else unknown.repeat(seats))
    return lists(np.full(rounds, seats), flat)

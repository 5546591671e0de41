"""A shard's three tables for the index, made a column at a time for all of its games."""

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from mj_datasets.loading.batch import CHOICE_GROUPS, row_mask, was_legal
from mj_engine.features.declarations import FEATURES
from mj_engine.hand.tiles import KINDS, NO_TILE, TILE_NAMES, WIND_NAMES
from mj_engine.hand.yaku import YAKUMAN
from mj_engine.hand.yaku_list import Yaku
from mj_engine.rules.decisions import ACTION, Choice
from mj_engine.rules.events import SEATS, Ending, EventType
from mj_engine.rules.game import Game, placement_points
from mj_engine.rules.results import RESULT
from mj_engine.rules.ruleset import nearest_preset
from mj_etl.building.filters import dan_of
from mj_etl.building.hands import read_hands

if TYPE_CHECKING:
    from mj_engine.drivers.replay import Replay

WINDS = tuple(name.lower() for name in WIND_NAMES)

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
_SCALAR_BYTES = {  # by column: where a packed row has that value for the deciding seat
    "shanten": FEATURES.scalar_bytes["shanten"][0],
    "calls": FEATURES.scalar_bytes["calls"][0],
    "wall": FEATURES.scalar_bytes["wall"][0],
    "opponents_in_riichi": FEATURES.scalar_bytes["riichi_count"][0],
    "in_riichi": FEATURES.scalar_bytes["riichi"][0],
}
_SLOWLY_CHANGING = ("turn", "shanten", "wall", "row", "event")


class IndexWriter:
    def __init__(self, split: str) -> None:
        self._split = split
        self._games: list[dict[str, Any]] = []
        self._parts: dict[str, list[NDArray[Any]]] = {}

    def add(self, game: Game, played: "Replay", seats: Sequence[int]) -> None:
        """`played` holds the decisions of `seats` alone."""
        self._games.append(_game_row(game, played, seats) | {"split": self._split})
        features = played.decisions.features
        types, values = game.events["type"].copy(), game.events["value"]
        parts = {
            "actions": played.decisions.actions.view(np.uint8),
            "event": played.event_index,
            "scalars": features.take(list(_SCALAR_BYTES.values()), axis=1),
            **read_hands(features)._asdict(),
            "results": played.results.view(np.uint8),
            "score": values[types == EventType.SCORE.value],
            "sticks": values[types == EventType.STICKS.value],
            "honba": values[types == EventType.HONBA.value],
        }
        for name, part in parts.items():
            self._parts.setdefault(name, []).append(part)

    @cached_property
    def actions(self) -> NDArray[np.void]:
        """Of all games, once the last has been added."""
        return self._joined("actions").view(ACTION)

    def finish(self, shard: str) -> dict[str, bytes]:
        """The Parquet files by table."""
        games = pa.Table.from_pylist([row | {"shard": shard} for row in self._games], _GAMES)
        return {
            "games": _parquet(games),
            "rounds": _parquet(self._rounds()),
            "decisions": _parquet(self._decisions(shard)),
        }

    def _joined(self, name: str) -> NDArray[Any]:
        return np.concatenate(self._parts[name])

    def _spread(self, count: str) -> tuple[pa.Array, NDArray[np.int32]]:
        """Each game's id as often as its `count` says, and each entry's number in its game."""
        counts = np.array([game[count] for game in self._games])
        games = np.repeat(np.arange(len(counts), dtype=np.int32), counts)
        numbers = np.arange(len(games)) - (counts.cumsum() - counts)[games]
        return _named(games, [game["game_id"] for game in self._games]), numbers.astype(np.int32)

    def _decisions(self, shard: str) -> pa.Table:
        actions = self.actions
        game_ids, rows = self._spread("decisions")
        by_column = self._joined("scalars").view(np.int8).T.copy()
        scalars = dict(zip(_SCALAR_BYTES, by_column, strict=True))
        everywhere = np.zeros(len(actions), np.int8)
        columns = {
            "game_id": game_ids,
            "split": _named(everywhere, [self._split]),
            **{name: actions[name].copy() for name in ("round", "seat", "turn")},
            "choice": _named(actions["choice"], [choice.name.lower() for choice in Choice]),
            "tile": _named(actions["tile"], TILE_NAMES[:KINDS]),
            "hand": _texts(self._joined("text"), self._joined("lengths")),
            "offered": _named(self._joined("offered"), TILE_NAMES[:KINDS]),
            **scalars,
            "in_riichi": scalars["in_riichi"] > 0,
            "free_discard": row_mask(actions, "discard"),
            **{f"can_{group}": was_legal(actions, group) for group in CHOICE_GROUPS},
            "shard": _named(everywhere, [shard]),
            "row": rows,
            "event": self._joined("event"),
        }
        table = pa.table(columns)
        # A column that may hold no null is quicker to write.
        fields = [field.with_nullable(field.name in ("tile", "offered")) for field in table.schema]
        return pa.table(table.columns, schema=pa.schema(fields))

    def _rounds(self) -> pa.Table:
        results = self._joined("results").view(RESULT)
        game_ids, numbers = self._spread("rounds")
        # A double ron has two results, and the first speaks for the round.
        counts = [len(part) // RESULT.itemsize for part in self._parts["results"]]
        keys = np.repeat(np.arange(len(counts)), counts) << 16 | results["round"]
        _, firsts, round_of = np.unique(keys, return_index=True, return_inverse=True)
        first, last = results[firsts], results[np.append(firsts[1:], len(results)) - 1]
        is_win = np.isin(results["ending"], (Ending.TSUMO, Ending.RON))
        players = len(self._games[0]["seat"])
        won = np.zeros((len(first), players), bool)
        won[round_of[is_win], results["winner"][is_win]] = True
        draw, not_ron = ~is_win[firsts], first["ending"] != Ending.RON
        ran_out = np.isin(first["ending"], (Ending.EXHAUSTED, Ending.NAGASHI))
        scores, seats = (
            self._joined("score").reshape(-1, players),
            np.arange(players, dtype=np.int8),
        )
        columns = {
            "game_id": game_ids,
            "split": _named(np.zeros(len(first), np.int8), [self._split]),
            "round": numbers.astype(np.int16),
            "wind": _named(first["number"] // SEATS, WINDS),
            "number": first["number"] % SEATS + 1,
            "honba": self._joined("honba"),
            "sticks": self._joined("sticks"),
            "dealer": first["dealer"],
            "ending": _named(first["ending"], [ending.name.lower() for ending in Ending]),
            "draw": draw,
            "winner": pa.array(first["winner"], mask=draw),
            "loser": pa.array(first["source"], mask=not_ron),
            "winning_tile": _named(np.where(draw, NO_TILE, first["tile"]), TILE_NAMES),
            "points": pa.array(first["points"], mask=draw),
            "han": pa.array(first["han"], mask=draw),
            "fu": pa.array(first["fu"], mask=draw | _is_yakuman(first)),
            "yaku": _yaku_names((first["yaku"] > 0) & ~draw[:, None]),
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
        "lobby": game.lobby if game.lobby is not None and 0 <= game.lobby < 2**31 else None,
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
        "final_points": placement_points(scores, ranks, game.rules),
        "selected": [seat in seats for seat in range(len(scores))],
    }


def _is_yakuman(results: NDArray[np.void]) -> NDArray[np.bool_]:
    return results["yaku"][:, [yaku for yaku in Yaku if YAKUMAN >> yaku & 1]].max(axis=1) > 0


def _named(codes: NDArray[Any], names: Sequence[str]) -> pa.Array:
    """The name of each code; null for a negative one."""
    codes = np.ascontiguousarray(codes)
    known = pa.py_buffer(np.packbits(codes >= 0, bitorder="little"))  # `mask=` is much slower
    type = pa.dictionary(pa.from_numpy_dtype(codes.dtype), pa.string())
    return pa.DictionaryArray.from_buffers(
        type, len(codes), [known, pa.py_buffer(codes)], pa.array(names)
    )


def _texts(characters: NDArray[np.uint8], lengths: NDArray[np.int32]) -> pa.Array:
    ends = np.append(0, lengths.cumsum()).astype(np.int32)
    return pa.StringArray.from_buffers(len(lengths), pa.py_buffer(ends), pa.py_buffer(characters))


def _by_seat(values: NDArray[Any], unknown: NDArray[np.bool_] | None = None) -> pa.Array:
    seats = values.shape[1]
    flat = pa.array(values.ravel(), mask=None if unknown is None else unknown.repeat(seats))
    return pa.ListArray.from_arrays(np.arange(0, values.size + 1, seats, dtype=np.int32), flat)


def _yaku_names(held: NDArray[np.bool_]) -> pa.Array:
    ends = np.append(0, held.sum(axis=1).cumsum()).astype(np.int32)
    names = [yaku.name.lower() for yaku in Yaku]
    # Arrow's `take` would import pyarrow.compute, which delays the start of every build.
    listed = pa.array([names[yaku] for yaku in held.nonzero()[1].tolist()], pa.string())
    return pa.ListArray.from_arrays(ends, listed)


def _parquet(table: pa.Table) -> bytes:
    # Without Arrow's own schema, names are read back as plain strings by every tool.
    named = [field.name for field in table.schema if pa.types.is_dictionary(field.type)]
    slow = [name for name in _SLOWLY_CHANGING if name in table.schema.names]
    sink = pa.BufferOutputStream()
    pq.write_table(
        table,
        sink,
        compression="zstd",
        compression_level=1,
        use_dictionary=named,
        column_encoding=dict.fromkeys(slow, "DELTA_BINARY_PACKED"),
        write_batch_size=2**14,
        write_statistics=[name for name in ("game_id", "split", "shard") if name in named],
        store_schema=False,
    )
    return sink.getvalue().to_pybytes()

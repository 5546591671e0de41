"""The tables `wins` and `discards`, which follow from the games' events alone."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from mj_datasets.indexing.columns import (
    always,
    each_game,
    is_yakuman,
    joined,
    known_where,
    lists,
    members_of,
    named,
    parquet,
    yaku_names,
)
from mj_datasets.indexing.notes import Notes, take_notes
from mj_datasets.indexing.wait_shapes import WaitShape
from mj_datasets.shards.samples import Sample
from mj_engine.hand.tiles import KINDS, TILE_NAMES
from mj_engine.hand.yaku_list import Yaku
from mj_engine.rules.events import SEATS

_IN_TENPAI = ("unseen_waits", "han", "points", "least_points")


def play_tables(notes: Mapping[str, Notes], split: str) -> dict[str, bytes]:
    """The Parquet files by table, from each game's notes by its id."""
    return {"wins": _wins(notes, split), "discards": _discards(notes, split)}


def play_tables_of(samples: Iterable[Sample], split: str) -> dict[str, bytes]:
    """For a shard of a release that stored neither."""
    notes = {}
    for sample in samples:
        played = sample.moves
        notes[sample.game_id] = take_notes(
            sample.game(), played.decisions.actions, played.event_index
        )
    return play_tables(notes, split)


def _moments(parts: Mapping[str, NDArray[np.void]], split: str) -> tuple[Any, dict[str, Any]]:
    """All games' records, and the columns that both tables begin with."""
    rows = joined(list(parts.values()))
    _, waits = members_of(rows["waits"], KINDS)
    return rows, {
        "game_id": each_game(list(parts), [len(part) for part in parts.values()]),
        "split": always(split, len(rows)),
        **_copied(rows, "round", "seat", "turn", "event"),
        "tile": named(rows["tile"], TILE_NAMES[:KINDS]),
        **_copied(rows, "red", "calls", "in_riichi"),
        "waits": lists(np.bitwise_count(rows["waits"]), named(waits, TILE_NAMES[:KINDS])),
        "wait_shape": named(rows["wait_shape"], [shape.name.lower() for shape in WaitShape]),
    }


def _wins(notes: Mapping[str, Notes], split: str) -> bytes:
    wins, columns = _moments({game: each.wins for game, each in notes.items()}, split)
    results = joined([each.results for each in notes.values()])
    is_ron = results["source"] != results["winner"]
    columns |= {
        **_copied(wins, "unseen_waits"),
        "winner": columns["seat"],
        "payer": known_where(is_ron, results["source"]),
        "tsumo": ~is_ron,
        "yaku": yaku_names(results["yaku"] > 0),
        **_copied(results, "han"),
        "fu": known_where(~is_yakuman(results), results["fu"]),
        **{
            y.name.lower(): results["yaku"][:, y].copy()
            for y in (Yaku.DORA, Yaku.URA, Yaku.RED_FIVE)
        },
        **_copied(results, "points"),
    }
    return parquet(pa.table(columns), nullable=("payer", "fu"))


def _discards(notes: Mapping[str, Notes], split: str) -> bytes:
    discards, columns = _moments({game: each.discards for game, each in notes.items()}, split)
    is_tenpai, threats = discards["waits"] != 0, np.bitwise_count(discards["against"])
    rows, seats = members_of(discards["against"], SEATS)
    columns |= {
        **{name: known_where(is_tenpai, discards[name]) for name in _IN_TENPAI},
        **_copied(discards, "furiten", "shanten", "tsumogiri", "forced", "declares_riichi"),
        **_copied(discards, "called", "dealt_in", "copies_seen", "walled"),
        "against": lists(threats, seats),
        **{
            name: lists(threats, discards[name][rows] >> seats & 1 == 1)
            for name in ("genbutsu", "suji", "hit")
        },
    }
    return parquet(pa.table(columns), nullable=("wait_shape", *_IN_TENPAI))


def _copied(records: NDArray[np.void], *names: str) -> dict[str, Any]:
    return {name: records[name].copy() for name in names}

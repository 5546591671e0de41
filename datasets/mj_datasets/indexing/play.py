"""The tables `decisions`, `wins` and `discards`, which follow from the games' events alone."""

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
    texts,
    yaku_names,
)
from mj_datasets.indexing.notes import NO_GAP, Notes, take_notes
from mj_datasets.indexing.wait_shapes import WaitShape
from mj_datasets.shards.manifest import Shard
from mj_datasets.shards.row_kinds import CHOICE_GROUPS, row_mask, was_legal
from mj_datasets.shards.samples import Sample
from mj_engine.hand.tiles import KINDS, TILE_NAMES, WIND_NAMES
from mj_engine.hand.yaku_list import Yaku
from mj_engine.rules.decisions import Choice
from mj_engine.rules.events import SEATS

WINDS = tuple(name.lower() for name in WIND_NAMES)
_CLAIMS = ("win", "kan", "pon", "chi")  # the strongest first
_IN_TENPAI = ("unseen_waits", "han", "points", "least_points")


def play_tables(notes: Mapping[str, Notes], split: str, shard: str) -> dict[str, bytes]:
    """The Parquet files by table, from each game's notes by its id."""
    return {
        "decisions": _decisions(notes, split, shard),
        "wins": _wins(notes, split),
        "discards": _discards(notes, split),
    }


def play_tables_of(samples: Iterable[Sample], shard: Shard) -> dict[str, bytes]:
    """For a shard of an earlier release, which lacks some of them or of their columns."""
    notes = {}
    for sample in samples:
        played = sample.moves
        notes[sample.game_id] = take_notes(
            sample.game(), played.decisions.actions, played.event_index
        )
    return play_tables(notes, shard.split, shard.name)


def _decisions(notes: Mapping[str, Notes], split: str, shard: str) -> bytes:
    counts = [len(each.actions) for each in notes.values()]
    actions = joined([each.actions for each in notes.values()])
    noted = joined([each.decisions for each in notes.values()])
    letters = np.frombuffer(noted["hand"].tobytes().translate(None, b"\0"), np.uint8)
    can = {group: was_legal(actions, group) for group in CHOICE_GROUPS}
    strongest = np.select([can[each] for each in _CLAIMS], np.arange(len(_CLAIMS), dtype=np.int8))
    is_pass, threats = actions["choice"] == Choice.PASS.value, noted["riichi_seats"].copy()
    threat_counts = np.bitwise_count(threats).view(np.int8)
    columns = {
        "game_id": each_game(list(notes), counts),
        "split": always(split, len(actions)),
        **_copied(actions, "round", "seat", "turn"),
        "choice": named(actions["choice"], [choice.name.lower() for choice in Choice]),
        "tile": named(actions["tile"], TILE_NAMES[:KINDS]),
        "hand": texts(noted["length"], letters),
        "offered": named(noted["offered"], TILE_NAMES[:KINDS]),
        **_copied(noted, "shanten", "calls", "wall"),
        "opponents_in_riichi": threat_counts,
        **_copied(noted, "in_riichi"),
        "free_discard": row_mask(actions, "discard"),
        **{f"can_{group}": was for group, was in can.items()},
        "shard": always(shard, len(actions)),
        "row": np.concatenate([np.arange(count, dtype=np.int32) for count in counts]),
        **_copied(noted, "event"),
        "offered_by": known_where(noted["offered"] >= 0, noted["offered_by"]),
        "passed": named(np.where(is_pass, strongest, -1), _CLAIMS),
        "seat_wind": named(noted["seat_wind"], WINDS),
        "is_dealer": noted["seat_wind"] == 0,
        **_copied(noted, "place"),
        "gap_above": known_where(noted["gap_above"] != NO_GAP, noted["gap_above"]),
        "gap_below": known_where(noted["gap_below"] != NO_GAP, noted["gap_below"]),
        **_copied(noted, "rounds_left", "held_dora"),
        "riichi_seats": lists(threat_counts, members_of(threats, SEATS)[1]),
        **_copied(noted, "dealer_in_riichi", "pushes"),
    }
    nullable = "tile", "offered", "offered_by", "passed", "gap_above", "gap_below"
    return parquet(pa.table(columns), nullable)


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

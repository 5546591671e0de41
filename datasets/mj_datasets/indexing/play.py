"""The tables of the index that follow from the games' events, made a column at a time."""

from collections.abc import Iterable, Sequence
from enum import Enum
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from mj_datasets.indexing.columns import (
    always,
    known_where,
    lists,
    members_of,
    named,
    offsets,
    parquet,
)
from mj_datasets.indexing.notes import NO_GAP, Notes, joined, take_notes
from mj_datasets.indexing.wait_shapes import WaitShape
from mj_datasets.shards.manifest import Shard
from mj_datasets.shards.row_kinds import CHOICE_GROUPS, row_mask, was_legal
from mj_datasets.shards.samples import Sample
from mj_engine.drivers.replay import Replay
from mj_engine.hand.tiles import KINDS, TILE_NAMES, WIND_NAMES
from mj_engine.hand.yaku import YAKUMAN
from mj_engine.hand.yaku_list import Yaku
from mj_engine.rules.decisions import Choice
from mj_engine.rules.events import SEATS, Ending
from mj_engine.rules.game import RIICHI_STICK, Game

Records = NDArray[np.void]

WINDS = tuple(name.lower() for name in WIND_NAMES)
_CLAIMS = ("win", "kan", "pon", "chi")  # the strongest first
_IN_TENPAI = ("unseen_waits", "han", "points", "least_points")


def play_tables(games: Sequence[Game], replays: Sequence[Replay], shard: str) -> dict[str, bytes]:
    """The Parquet files of `decisions`, `wins` and `discards`."""
    notes, ids = take_notes(games, replays), [str(game.game_id) for game in games]
    results, split = joined([played.results for played in replays]), shard.partition("-")[0]
    return {
        "decisions": _decisions(notes, ids, split, shard),
        "wins": _wins(notes.wins, results[results["winner"] >= 0], ids, split),
        "discards": _discards(notes.discards, ids, split),
    }


def play_tables_of(samples: Iterable[Sample], shard: Shard) -> dict[str, bytes]:
    """For a shard of an earlier release, which lacks some of them or of their columns."""
    games, replays = zip(*((sample.game(), sample.moves) for sample in samples), strict=True)
    return play_tables(games, replays, shard.name)


def rounds_table(ids: Sequence[str], replays: Sequence[Replay], split: str) -> bytes:
    results = joined([played.results for played in replays])
    game_of = np.arange(len(ids), dtype=np.int32).repeat([len(each.results) for each in replays])
    # A double ron has two results, and the first speaks for the round.
    keys = game_of << 16 | results["round"]
    _, firsts, round_of = np.unique(keys, return_index=True, return_inverse=True)
    first, last = results[firsts], results[np.append(firsts[1:], len(results)) - 1]
    seats = np.arange(len(replays[0].scores), dtype=np.int8)
    won = np.zeros((len(first), len(seats)), bool)
    np.logical_or.at(won, round_of, results["winner"][:, None] == seats)
    draw, is_ron = first["winner"] < 0, first["ending"] == Ending.RON
    ran_out = np.isin(first["ending"], (Ending.EXHAUSTED, Ending.NAGASHI))
    paid = first["sticks_paid"].astype(np.int32)
    scores = first["scores"] + RIICHI_STICK * paid

    def by_seat(values: NDArray[Any], mask: NDArray[np.bool_] | None = None) -> pa.Array:
        flat = pa.array(values[:, : len(seats)].ravel(), mask=mask)
        return lists(np.full(len(first), len(seats)), flat)

    columns = {
        "game_id": named(game_of[firsts], ids),
        "split": always(split, len(first)),
        **_copied(first, "round"),
        "wind": named(first["number"] // SEATS, WINDS),
        "number": first["number"] % SEATS + 1,
        "honba": first["honba"].astype(np.int32),
        "sticks": first["sticks"] - paid.sum(axis=1, dtype=np.int32),
        **_copied(first, "dealer"),
        "ending": named(first["ending"], _names(Ending)),
        "draw": draw,
        "winner": known_where(~draw, first["winner"]),
        "loser": known_where(is_ron, first["source"]),
        "winning_tile": named(first["tile"], TILE_NAMES),
        **{name: known_where(~draw, first[name]) for name in ("points", "han")},
        "fu": known_where(~draw & ~_is_yakuman(first), first["fu"]),
        "yaku": _yaku_names(first["yaku"] > 0),
        "seat": by_seat(np.tile(seats, (len(first), 1))),
        "score": by_seat(scores),
        "change": by_seat(last["scores"] + last["changes"] - scores),
        "won": by_seat(won),
        "dealt_in": by_seat((first["source"][:, None] == seats) & is_ron[:, None]),
        "riichi": by_seat(first["riichi"] > 0),
        **{name: by_seat(first[name]) for name in ("calls", "discards")},
        "tenpai": by_seat(first["tenpai"] > 0, mask=~ran_out.repeat(len(seats))),
    }
    return parquet(pa.table(columns))


def _decisions(notes: Notes, ids: Sequence[str], split: str, shard: str) -> bytes:
    actions, noted = notes.actions, notes.decisions
    texts = offsets(noted["length"]), noted["hand"].tobytes().translate(None, b"\0")
    can = {group: was_legal(actions, group) for group in CHOICE_GROUPS}
    strongest = np.select([can[each] for each in _CLAIMS], np.arange(len(_CLAIMS), dtype=np.int8))
    is_pass, threats = actions["choice"] == Choice.PASS.value, noted["riichi_seats"].copy()
    threat_counts = np.bitwise_count(threats).view(np.int8)
    columns = {
        "game_id": named(noted["game"], ids),
        "split": always(split, len(actions)),
        **_copied(actions, "round", "seat", "turn"),
        "choice": named(actions["choice"], _names(Choice)),
        "tile": named(actions["tile"], TILE_NAMES[:KINDS]),
        "hand": pa.StringArray.from_buffers(len(noted), *map(pa.py_buffer, texts)),
        "offered": named(noted["offered"], TILE_NAMES[:KINDS]),
        **_copied(noted, "shanten", "calls", "wall"),
        "opponents_in_riichi": threat_counts,
        **_copied(noted, "in_riichi"),
        "free_discard": row_mask(actions, "discard"),
        **{f"can_{group}": was for group, was in can.items()},
        "shard": always(shard, len(actions)),
        **_copied(noted, "row", "event"),
        "offered_by": known_where(noted["offered"] >= 0, noted["offered_by"]),
        "passed": named(np.where(is_pass, strongest, -1), _CLAIMS),
        "seat_wind": named(noted["seat_wind"], WINDS),
        "is_dealer": noted["seat_wind"] == 0,
        **_copied(noted, "place"),
        "gap_above": known_where(noted["gap_above"] != NO_GAP, noted["gap_above"]),
        "gap_below": known_where(noted["gap_below"] != NO_GAP, noted["gap_below"]),
        **_copied(noted, "rounds_left", "held_dora"),
        "riichi_seats": lists(threat_counts, members_of(threats)[1]),
        **_copied(noted, "dealer_in_riichi", "pushes"),
    }
    nullable = "tile", "offered", "offered_by", "passed", "gap_above", "gap_below"
    return parquet(pa.table(columns), nullable)


def _moments(rows: Records, ids: Sequence[str], split: str) -> dict[str, Any]:
    """The columns that `wins` and `discards` begin with."""
    _, waits = members_of(rows["waits"])
    return {
        "game_id": named(rows["game"], ids),
        "split": always(split, len(rows)),
        **_copied(rows, "round", "seat", "turn", "event"),
        "tile": named(rows["tile"], TILE_NAMES[:KINDS]),
        **_copied(rows, "red", "calls", "in_riichi"),
        "waits": lists(np.bitwise_count(rows["waits"]), named(waits, TILE_NAMES[:KINDS])),
        "wait_shape": named(rows["wait_shape"], _names(WaitShape)),
    }


def _wins(wins: Records, results: Records, ids: Sequence[str], split: str) -> bytes:
    columns, is_ron = _moments(wins, ids, split), results["source"] != results["winner"]
    columns |= {
        **_copied(wins, "unseen_waits"),
        "winner": columns["seat"],
        "payer": known_where(is_ron, results["source"]),
        "tsumo": ~is_ron,
        "yaku": _yaku_names(results["yaku"] > 0),
        **_copied(results, "han"),
        "fu": known_where(~_is_yakuman(results), results["fu"]),
        **{name: results["yaku"][:, Yaku[name.upper()]] for name in ("dora", "ura", "red_five")},
        **_copied(results, "points"),
    }
    return parquet(pa.table(columns), nullable=("payer", "fu"))


def _discards(discards: Records, ids: Sequence[str], split: str) -> bytes:
    is_tenpai, threats = discards["waits"] != 0, np.bitwise_count(discards["against"])
    rows, seats = members_of(discards["against"])
    columns = _moments(discards, ids, split) | {
        **{name: known_where(is_tenpai, discards[name]) for name in _IN_TENPAI},
        **_copied(discards, "furiten", "shanten", "tsumogiri", "forced", "declares_riichi"),
        **_copied(discards, "called"),
        "dealt_in": discards["hit"] != 0,
        **_copied(discards, "copies_seen", "walled"),
        "against": lists(threats, seats),
        **{
            name: lists(threats, discards[name][rows] >> seats & 1 == 1)
            for name in ("genbutsu", "suji", "hit")
        },
    }
    return parquet(pa.table(columns), nullable=("wait_shape", *_IN_TENPAI))


def _copied(records: Records, *names: str) -> dict[str, Any]:
    return {name: records[name].copy() for name in names}


def _names(members: type[Enum]) -> list[str]:
    return [each.name.lower() for each in members]


def _yaku_names(held: NDArray[np.bool_]) -> pa.Array:
    return lists(held.sum(axis=1), named(held.nonzero()[1], _names(Yaku)))


def _is_yakuman(results: Records) -> NDArray[np.bool_]:
    return results["yaku"][:, [yaku for yaku in Yaku if YAKUMAN >> yaku & 1]].max(axis=1) > 0

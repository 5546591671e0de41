"""One decision as its seat saw it.

Whatever is private comes from the row's features, which are all that a network is given. The
game's events add only what lies face up on the table: scores, rivers in order, and melds.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from mj_common.errors import MjError
from mj_common.tenhou_id import find_id
from mj_datasets.inspecting.index import read_table
from mj_datasets.inspecting.public_table import Table, public_table
from mj_datasets.shards.dataset import Dataset
from mj_datasets.shards.manifest import Shard
from mj_engine.hand.tiles import TILE_NAMES
from mj_engine.rules.decisions import legal_moves


@dataclass(frozen=True)
class SeatView:
    game_id: str
    round: int
    seat: int
    turn: int
    nth: int
    of: int
    """How many decisions the seat made in this turn."""
    table: Table
    hand: str
    """With the drawn tile."""
    legal: dict[str, list[str]]
    """The choices, each with the tiles that it may name."""
    choice: str
    tile: str | None
    features: dict[str, NDArray[np.uint8]]


def view_of(
    dataset: Dataset, game: str, round: int, seat: int, turn: int, nth: int | None = None
) -> SeatView:
    """The `nth` decision of a turn, counted from 1; by default the last, such as its discard."""
    shard, game_id = _find_game(dataset, game)
    rows = _rows_of_turn(dataset, shard, game_id, round, seat, turn)
    nth = len(rows) if nth is None else nth
    if not 1 <= nth <= len(rows):
        raise MjError(f"There is no decision {nth} in that turn: it has {len(rows)}.")
    row = rows.row(nth - 1, named=True)
    sample = next(sample for sample in dataset.samples(shard) if sample.game_id == game_id)
    decisions = sample.decisions()
    packed = decisions.features[row["row"]]
    names = [player["name"] for player in sample.header["players"]]
    return SeatView(
        game_id=game_id,
        round=round,
        seat=seat,
        turn=turn,
        nth=nth,
        of=len(rows),
        table=public_table(sample.array("events")[: row["event"]], names),
        hand=row["hand"],
        legal={
            choice.name.lower(): [TILE_NAMES[kind] for kind in kinds]
            for choice, kinds in legal_moves(decisions.actions[row["row"]]).items()
        },
        choice=row["choice"],
        tile=row["tile"],
        features={name: dataset.layout.unpack(packed, name) for name in dataset.layout.names},
    )


def _find_game(dataset: Dataset, game: str) -> tuple[Shard, str]:
    """`game` is an id, or holds one of Tenhou's, as a viewer's URL or a file name does."""
    tenhou_id = find_id(game)
    game_id = tenhou_id.text if tenhou_id else game.strip().lower()
    for shard in dataset.manifest.shards:
        if game_id in read_table(dataset, shard, "games", ["game_id"])["game_id"]:
            return shard, game_id
    raise MjError(
        f"{dataset.location} has no game {game}. The game_id column of its index lists those "
        "that it has, and its report.jsonl those that were skipped or failed."
    )


def _rows_of_turn(
    dataset: Dataset, shard: Shard, game_id: str, round: int, seat: int, turn: int
) -> pl.DataFrame:
    rows = read_table(dataset, shard, "decisions").filter(game_id=game_id)
    place = game_id
    for name, value in {"round": round, "seat": seat, "turn": turn}.items():
        present = rows[name].unique().sort().to_list()
        if value not in present:
            raise MjError(
                f"The dataset has no decision for {name} {value} in {place}. "
                f"The {name}s with one are: {', '.join(map(str, present)) or 'none'}."
            )
        rows, place = rows.filter(pl.col(name) == value), f"{place}, {name} {value}"
    return rows

"""One decision as its seat saw it, as the JSON of `mj-inspect show`.

Whatever is private comes from the row's features, which are all that a network is given. The
game's events add only what lies face up on the table: scores, rivers in order, and melds.
"""

from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from mj_common.errors import MjError
from mj_common.tenhou_id import find_id
from mj_datasets.indexing.tables import game_ids, scan_table
from mj_datasets.shards.dataset import Dataset
from mj_engine.hand.tiles import KIND_OF, TILE_NAMES, WIND_NAMES
from mj_engine.rules.decisions import legal_moves
from mj_engine.rules.events import CALLS, CHIS, DECLARES_RIICHI, TSUMOGIRI, EventType
from mj_engine.rules.game import RIICHI_STICK, round_name
from mj_engine.rules.melds import tiles_from_hand

_CALL_NAMES = {**dict.fromkeys(CHIS, "chi"), EventType.PON: "pon", EventType.OPEN_KAN: "kan"}


def view_of(dataset: Dataset, game: str, place: dict[str, int], nth: int | None) -> dict[str, Any]:
    """The `nth` decision, from 1, of a round's seat's turn; by default the last, as its discard.

    `game` is an id, or holds one of Tenhou's, as a viewer's URL or a file name does.
    """
    game_id = found.text if (found := find_id(game)) else game.strip().lower()
    shard = next((s for s in dataset.manifest.shards if game_id in game_ids(dataset, s)), None)
    if shard is None:
        raise MjError(
            f"{dataset.location} has no game {game}. The game_id column of its index lists those "
            "that it has, and its report.jsonl those that were skipped or failed."
        )
    rows, where = scan_table(dataset, shard, "decisions").filter(game_id=game_id).collect(), game_id
    for name, value in place.items():
        if value not in (present := rows[name].unique().sort().to_list()):
            raise MjError(
                f"The dataset has no decision for {name} {value} in {where}. "
                f"The {name}s with one are: {', '.join(map(str, present)) or 'none'}."
            )
        rows, where = rows.filter(pl.col(name) == value), f"{where}, {name} {value}"
    nth = len(rows) if nth is None else nth
    if not 1 <= nth <= len(rows):
        raise MjError(f"There is no decision {nth} in that turn: it has {len(rows)}.")

    row, layout = rows.row(nth - 1, named=True), dataset.layout
    sample = next(sample for sample in dataset.samples(shard) if sample.game_id == game_id)
    names, decisions = [each["name"] for each in sample.header["players"]], sample.decisions()
    packed, legal = decisions.features[row["row"]], legal_moves(decisions.actions[row["row"]])
    return {
        **{name: row[name] for name in ("game_id", *place, "hand", "choice", "tile")},
        "nth": nth,
        "of": len(rows),
        "table": _public_table(sample.array("events")[: row["event"]], names),
        "legal": {choice.name.lower(): _names(kinds) for choice, kinds in legal.items()},
        "features": {name: layout.unpack(packed, name) for name in layout.names},
    }


def _public_table(events: NDArray[np.void], names: list[str]) -> dict[str, Any]:
    """The table after the events. The tiles of deals and draws are never looked at."""
    events = events[np.flatnonzero(events["type"] == EventType.ROUND)[-1] :]
    number, honba, sticks, *scores = events["value"].tolist()
    winds = np.roll(WIND_NAMES[: len(names)], events["seat"][0]).tolist()
    players: list[dict[str, Any]] = [
        {"name": name, "wind": wind, "score": score, "river": [], "melds": [], "norths": 0}
        for name, wind, score in zip(names, winds, scores, strict=False)
    ]
    owing = None
    for type, seat, tile, flags, source in events.tolist():
        player, melds = players[seat], players[seat]["melds"]
        if owing and (type == EventType.DRAW or type in CALLS):  # nobody won on the riichi
            owing["score"] -= RIICHI_STICK
            owing, sticks = None, sticks + 1
        if type == EventType.DISCARD:
            marks = {"tsumogiri": bool(flags & TSUMOGIRI), "riichi": bool(flags & DECLARES_RIICHI)}
            player["river"].append({"tile": TILE_NAMES[tile], **marks, "called": False})
            owing = player if marks["riichi"] else None
        elif type in CALLS:
            tiles = _names([*tiles_from_hand(type, tile, flags), tile])
            melds.append({"type": _CALL_NAMES[type], "tiles": tiles, "source": source})
            players[source]["river"][-1]["called"] = True
        elif type == EventType.CLOSED_KAN:
            tiles = _names(tiles_from_hand(type, tile, flags))
            melds.append({"type": "closed kan", "tiles": tiles, "source": None})
        elif type == EventType.ADDED_KAN:
            plain = TILE_NAMES[KIND_OF[tile]]
            pon = next(meld for meld in melds if meld["type"] == "pon" and plain in meld["tiles"])
            pon.update(type="added kan", tiles=[*pon["tiles"], TILE_NAMES[tile]])
        elif type == EventType.KITA:
            player["norths"] += 1
    return {"players": players, "round": round_name(number), "honba": honba, "sticks": sticks}


def _names(tiles: list[int]) -> list[str]:
    return [TILE_NAMES[tile] for tile in tiles]

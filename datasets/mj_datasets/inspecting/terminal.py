"""The summary and a seat's view as plain text that fits 80 columns."""

import textwrap
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from rich.filesize import decimal

from mj_common import cli
from mj_common.cli import percent
from mj_datasets.inspecting.figures import filter_arguments
from mj_datasets.inspecting.public_table import Discard, Player
from mj_datasets.inspecting.seat_view import SeatView
from mj_engine.features.layout import Layout
from mj_engine.hand.tiles import KINDS, RANKS, TILE_NAMES, format_tiles, parse_tiles
from mj_engine.rules.game import PLACES

WIDTH = 80
RIVER_ROW = 6
"""As on a real table."""

_PLANE_LABEL = 25
_GLUE = "\0"  # stands for a space at which no line may break


def summary_lines(location: str, summary: Mapping[str, Any]) -> Iterator[str]:
    yield cli.safe(location)
    yield (
        f"{summary['games']:,} games, {summary['rounds']:,} rounds and "
        f"{summary['decisions']:,} decisions in {decimal(summary['bytes'])}"
    )
    yield ""
    if summary["first_day"]:
        yield from _entry("Dates", [f"{summary['first_day']} to {summary['last_day']}"])
    yield from _entry("Rooms", _counted(summary["rooms"]))
    yield from _entry("Lengths", _counted(summary["lengths"]))
    yield from _entry("Rules", _counted(summary["rulesets"]))
    if summary["rule_changes"]:
        yield from _entry("Changes", _counted(summary["rule_changes"]))
    yield from _entry("Filters", filter_arguments(summary["filters"]), " ")
    yield from _entry("Skipped", _counted(summary["skipped"]))
    yield from _entry("Failed", _counted(summary["failed_by_reason"]))
    yield from _columns(
        ("Split", "Games", "Decisions", "Shards", "Size"),
        *(
            (
                name,
                *(f"{s[key]:,}" for key in ("games", "decisions", "shards")),
                decimal(s["bytes"]),
            )
            for name, s in summary["splits"].items()
        ),
    )
    yield from _columns(
        ("Choice", "Legal", "Taken", "Rate"),
        *(
            (name, f"{label['legal']:,}", f"{label['taken']:,}", percent(label["rate"]))
            for name, label in summary["labels"].items()
        ),
    )
    yield ""
    yield from _entry("Discards", [f"{summary['free_discards']:,} chosen freely"])
    rates = [f"{name.replace('_', '-')} {percent(rate)}" for name, rate in summary["rates"].items()]
    yield from _entry("A round", rates)


def view_lines(view: SeatView, layout: Layout) -> Iterator[str]:
    table, features = view.table, view.features
    yield f"{view.game_id}, round {view.round}, seat {view.seat}, turn {view.turn}"
    if view.of > 1:
        yield f"Decision {view.nth} of {view.of} in this turn; --nth shows the others."
    yield ""
    yield (
        f"{table.round}   honba {table.honba}   sticks {table.sticks}   "
        f"wall {features['wall']}   dora {' '.join(_tiles(features['dora']))}"
    )
    players = len(table.players)
    for place in (*range(1, players), 0):  # in the order of play, so that the own hand comes last
        seat = (view.seat + place) % players
        yield ""
        yield from _player_lines(table.players[seat], seat, view.seat, players)
    yield from _entry("  hand", [f"{view.hand}   shanten {features['shanten']}"])
    yield ""
    yield from _moment_lines(view)
    yield from _entry("Legal", [_move(*each) for each in view.legal.items()])
    yield from _entry("Chose", [_move(view.choice, [view.tile] if view.tile else [])])
    yield ""
    yield "z: 1-4 the winds, 5-7 white, green, red.  0: a red five."
    yield "' tsumogiri   * riichi   ( ) called"
    yield ""
    yield from _plane_lines(features, layout, PLACES[players])
    yield ""
    yield from _scalar_lines(features, layout, PLACES[players])


def _player_lines(player: Player, seat: int, viewer: int, players: int) -> Iterator[str]:
    riichi = "riichi" if any(discard.riichi for discard in player.river) else ""
    words = [f"seat {seat}", player.wind, f"{player.score:,}", riichi, cli.safe(player.name)]
    yield f"{_place(seat, viewer, players).title():<10}" + "   ".join(filter(None, words))
    river = [f"{_discard(discard):<7}" for discard in player.river]
    for start in range(0, len(river), RIVER_ROW):
        label = "" if start else "  river"
        yield f"{label:<9}{''.join(river[start : start + RIVER_ROW])}".rstrip()
    melds = [
        _move(meld.type, meld.tiles)
        + ("" if meld.source is None else f" from {_place(meld.source, viewer, players)}")
        for meld in player.melds
    ]
    if melds:
        yield from _entry("  melds", melds)
    if player.norths:
        yield from _entry("  kita", [str(player.norths)])


def _discard(discard: Discard) -> str:
    text = discard.tile + ("'" if discard.tsumogiri else "") + ("*" if discard.riichi else "")
    return f"({text})" if discard.called else f" {text}"


def _moment_lines(view: SeatView) -> Iterator[str]:
    features = view.features
    for tile in _tiles(features["drawn"]):
        yield from _entry("Drew", [tile])
    for tile in _tiles(features["offered"]):
        name = f"0{tile[1]}" if features["offered_red"] else tile
        yield from _entry(
            "Offered",
            [f"{name} from {PLACES[len(view.table.players)][int(features['offered_by'])]}"],
        )


def _plane_lines(
    features: Mapping[str, NDArray[np.uint8]], layout: Layout, places: Sequence[str]
) -> Iterator[str]:
    yield f"{'Planes':<{_PLANE_LABEL}}123456789m 123456789p 123456789s 1234567z"
    blank = []
    for plane in layout.planes:
        values = features[plane.name].reshape(plane.seats, KINDS)
        if not values.any():
            blank.append(plane.name)
        for place, line in zip(places[1:] if plane.seats == 3 else places, values, strict=False):
            label = f"{plane.name} {place}" if plane.seats > 1 else plane.name
            if line.max() > 9:  # too wide for the grid
                items = [f"{TILE_NAMES[kind]}:{line[kind]}" for kind in np.flatnonzero(line)]
                yield from _entry(label, items, " ", _PLANE_LABEL)
            elif line.any():
                digits = "".join(str(value or ".") for value in line)
                suits = (digits[start : start + RANKS] for start in range(0, KINDS, RANKS))
                yield f"{label:<{_PLANE_LABEL}}{'  '.join(suits)}"
    yield from _entry("All zero", blank, " ")


def _scalar_lines(
    features: Mapping[str, NDArray[np.uint8]], layout: Layout, places: Sequence[str]
) -> Iterator[str]:
    yield f"Scalars, as stored; seats in the order {', '.join(places)}"
    items = [
        f"{scalar.name}={','.join(map(str, np.atleast_1d(features[scalar.name])))}"
        for scalar in layout.scalars
    ]
    yield from _entry("", items, "  ", 2)


def _place(seat: int, viewer: int, players: int) -> str:
    return PLACES[players][(seat - viewer) % players]


def _move(name: str, tiles: Sequence[str]) -> str:
    return f"{name.replace('_', ' ')} {format_tiles(parse_tiles(''.join(tiles)))}".strip()


def _tiles(plane: NDArray[np.uint8]) -> list[str]:
    return [TILE_NAMES[kind] for kind in np.repeat(np.arange(KINDS), plane)]


def _counted(counts: Mapping[str, int]) -> list[str]:
    return [f"{count:,} {name}" for name, count in counts.items() if count]


def _entry(
    label: str, items: Sequence[str], between: str = ", ", indent: int = 10
) -> Iterator[str]:
    """Items after a label, wrapped between one and the next."""
    text = between.join(cli.safe(item).replace(" ", _GLUE) for item in items) or "none"
    lines = textwrap.wrap(
        text,
        WIDTH,
        initial_indent=label.ljust(indent),
        subsequent_indent=" " * indent,
        break_long_words=False,
        break_on_hyphens=False,
    )
    return (line.replace(_GLUE, " ") for line in lines)


def _columns(*rows: Sequence[str]) -> Iterator[str]:
    yield ""
    for name, *cells in rows:
        yield f"{name:<8}" + "".join(f"{cell:>15}" for cell in cells)

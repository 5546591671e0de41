"""The summary and a seat's view as plain text that fits 80 columns."""

import textwrap
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from rich.filesize import decimal

from mj_common import cli
from mj_datasets.inspecting.figures import filter_arguments
from mj_engine.features.layout import Layout
from mj_engine.hand.tiles import KINDS, RANKS, TILE_NAMES, format_tiles, parse_tiles
from mj_engine.rules.game import PLACES

WIDTH = 80
RIVER_ROW = 6
"""As on a real table."""

_PLANE_LABEL = 25
_COUNTED = {
    "Rooms": "rooms",
    "Lengths": "lengths",
    "Rules": "rulesets",
    "Changes": "rule_changes",
    "Skipped": "skipped",
    "Failed": "failed_by_reason",
}


def show_summary(location: str, summary: Mapping[str, Any]) -> None:
    totals = "{games:,} games, {rounds:,} rounds and {decisions:,} decisions".format(**summary)
    cli.say(f"{cli.safe(location)}\n{totals} in {decimal(summary['bytes'])}\n")
    if summary["first_day"]:
        cli.say(_entry("Dates", [f"{summary['first_day']} to {summary['last_day']}"]))
    for label, key in _COUNTED.items():
        cli.say(_entry(label, (f"{n:,} {name}" for name, n in summary[key].items() if n)))
    cli.say(_entry("Filters", filter_arguments(summary["filters"]), " ") + "\n")
    splits = cli.table("Split", "Games", "Decisions", "Shards", "Size")
    for name, sizes in summary["splits"].items():
        counts = (f"{sizes[key]:,}" for key in ("games", "decisions", "shards"))
        splits.add_row(name, *counts, decimal(sizes["bytes"]))
    labels = cli.table("Choice", "Legal", "Taken", "Rate")
    for name, each in summary["labels"].items():
        labels.add_row(name, f"{each['legal']:,}", f"{each['taken']:,}", cli.percent(each["rate"]))
    cli.show(splits, labels)
    cli.say(_entry("Discards", [f"{summary['free_discards']:,} chosen freely"]))
    rates = summary["rates"].items()
    cli.say(_entry("A round", (f"{k.replace('_', '-')} {cli.percent(rate)}" for k, rate in rates)))


def view_lines(view: Mapping[str, Any], layout: Layout) -> Iterator[str]:
    table, features = view["table"], view["features"]
    players = len(table["players"])
    places = {(view["seat"] + n) % players: name for n, name in enumerate(PLACES[players])}
    yield "{game_id}, round {round}, seat {seat}, turn {turn}".format(**view)
    if view["of"] > 1:
        yield "Decision {nth} of {of} in this turn; --nth shows the others.".format(**view)
    counters = "{round}   honba {honba}   sticks {sticks}".format(**table)
    yield f"\n{counters}   wall {features['wall']}   dora {' '.join(_tiles(features['dora']))}"
    own, *others = places
    for seat in *others, own:  # in the order of play, so that the own hand comes last
        yield from _player_lines(table["players"][seat], seat, places)
    yield _entry("  hand", [f"{view['hand']}   shanten {features['shanten']}"]) + "\n"
    for tile in _tiles(features["drawn"]):
        yield _entry("Drew", [tile])
    for tile in _tiles(features["offered"]):
        name = f"0{tile[1]}" if features["offered_red"] else tile
        yield _entry("Offered", [f"{name} from {PLACES[players][int(features['offered_by'])]}"])
    yield _entry("Legal", (_move(*each) for each in view["legal"].items()))
    yield _entry("Chose", [_move(view["choice"], [view["tile"] or ""])])
    yield "\nz: 1-4 the winds, 5-7 white, green, red.  0: a red five."
    yield "' tsumogiri   * riichi   ( ) called\n"
    yield from _plane_lines(features, layout, PLACES[players])
    yield f"\nScalars, as stored; seats in the order {', '.join(PLACES[players])}"
    values = {each.name: np.atleast_1d(features[each.name]) for each in layout.scalars}
    yield _entry("", (f"{name}={','.join(map(str, v))}" for name, v in values.items()), "  ", 2)


def _player_lines(player: Mapping[str, Any], seat: int, places: dict[int, str]) -> Iterator[str]:
    riichi = "riichi" if any(discard["riichi"] for discard in player["river"]) else ""
    words = f"seat {seat}", player["wind"], f"{player['score']:,}", riichi, cli.safe(player["name"])
    yield f"\n{places[seat].title():<10}" + "   ".join(filter(None, words))
    river = [f"{_discard(**discard):<7}" for discard in player["river"]]
    for start in range(0, len(river), RIVER_ROW):
        label = "" if start else "  river"
        yield f"{label:<9}{''.join(river[start : start + RIVER_ROW])}".rstrip()
    sources = {None: ""} | {other: f" from {place}" for other, place in places.items()}
    if melds := [_move(m["type"], m["tiles"]) + sources[m["source"]] for m in player["melds"]]:
        yield _entry("  melds", melds)
    if player["norths"]:
        yield _entry("  kita", [str(player["norths"])])


def _discard(tile: str, tsumogiri: bool, riichi: bool, called: bool) -> str:
    text = tile + ("'" if tsumogiri else "") + ("*" if riichi else "")
    return f"({text})" if called else f" {text}"


def _plane_lines(
    features: Mapping[str, NDArray[np.uint8]], layout: Layout, places: Sequence[str]
) -> Iterator[str]:
    yield f"{'Planes':<{_PLANE_LABEL}}123456789m 123456789p 123456789s 1234567z"
    for plane in layout.planes:
        values = features[plane.name].reshape(plane.seats, KINDS)
        for place, line in zip(places[1:] if plane.seats == 3 else places, values, strict=False):
            label = f"{plane.name} {place}" if plane.seats > 1 else plane.name
            if line.max() > 9:  # too wide for the grid
                items = [f"{TILE_NAMES[kind]}:{line[kind]}" for kind in np.flatnonzero(line)]
                yield _entry(label, items, " ", _PLANE_LABEL)
            elif line.any():
                digits = "".join(str(value or ".") for value in line)
                yield _entry(label, textwrap.wrap(digits, RANKS), "  ", _PLANE_LABEL)
    yield _entry("All zero", (p.name for p in layout.planes if not features[p.name].any()), " ")


def _move(name: str, tiles: Sequence[str]) -> str:
    return f"{name.replace('_', ' ')} {format_tiles(parse_tiles(''.join(tiles)))}".strip()


def _tiles(plane: NDArray[np.uint8]) -> list[str]:
    return [TILE_NAMES[kind] for kind in np.repeat(np.arange(KINDS), plane)]


def _entry(label: str, items: Iterable[str], between: str = ", ", indent: int = 10) -> str:
    """Items after a label, on as many lines as they need."""
    lines = textwrap.TextWrapper(WIDTH, label.ljust(indent), " " * indent, break_on_hyphens=False)
    return lines.fill(cli.safe(between.join(items)) or "none")

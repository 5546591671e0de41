"""Several players side by side. They met the same opponents on the same walls, which pairs them."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from mj_agent.arena.experiments import short_names
from mj_agent.arena.interval import even_rank, mean_interval
from mj_agent.arena.match import Match, ranks_by_seed
from mj_common import cli


def compare_players(names: Sequence[str], matches: Mapping[tuple[int, int], Match]) -> list[Any]:
    """A row for each challenger. `matches` are by the places of the two players in `names`."""
    ranks = {pair: ranks_by_seed(match) for pair, match in matches.items()}
    players = next(iter(matches.values())).players
    even, rows = even_rank(players), []
    for place in dict.fromkeys(challenger for challenger, _ in ranks):
        met = [opponent for challenger, opponent in ranks if challenger == place]
        own = np.mean([ranks[place, other] for other in met], axis=0)
        low, high = mean_interval(own, players)
        row = {"mean_rank": own.mean(), "ci95": [max(low, 1), min(high, players)]}
        if place:
            shared = [other for other in met if (0, other) in ranks]
            gaps = np.mean([ranks[place, other] - ranks[0, other] for other in shared], axis=0)
            low, high = (end - even for end in mean_interval(even + gaps, players))
            ends = [max(low, 1 - players), min(high, players - 1)]
            verdict = "stronger" if high < 0 else "weaker" if low > 0 else "not shown"
            row["minus_first"] = {"mean_rank": gaps.mean(), "ci95": ends, "verdict": verdict}
        rows.append({"player": names[place], **row})
    return rows


def print_comparison(rows: Sequence[Mapping[str, Any]]) -> None:
    table = cli.table("", "mean rank", "95% interval", "minus first", "95% interval", "")
    for column in table.columns[1:]:
        column.no_wrap = True
    for label, row in zip(short_names([row["player"] for row in rows]), rows, strict=True):
        cells = [f"{row['mean_rank']:.3f}", "{:.3f}-{:.3f}".format(*row["ci95"])]
        if gap := row.get("minus_first"):
            interval = "{:+.3f} to {:+.3f}".format(*gap["ci95"])
            cells += [f"{gap['mean_rank']:+.3f}", interval, gap["verdict"]]
        table.add_row(label, *cells)
    cli.show(table)

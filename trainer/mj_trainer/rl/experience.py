"""What actors hand to the learner, and how each seat's decisions in it follow one another."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

import numpy as np
import torch
from torch import Tensor

from mj_agent.model.graphs import Named, Step, constant
from mj_agent.model.policy import choice_of, kind_of
from mj_datasets import Tensors
from mj_datasets.loading.batch import NO_GAME
from mj_datasets.loading.packed import Fields, action_fields
from mj_engine import FEATURES, Choice
from mj_engine.drivers.simulator.luck import LUCK_SHAPE
from mj_engine.drivers.simulator.reports import NEWS
from mj_engine.rules.events import SEATS, seat_order
from mj_trainer.run.settings import POINTS

news_fields = Fields(NEWS)


@dataclass(eq=False)
class Rollout:
    """Arrays of time by table. A cell has the tables' buffers, and what `Actor._act` made of them.

    Its `news` are of the way to its row, so a round's reward lies in the next round's first cell.
    """

    arrays: Named
    version: int
    """How many steps the weights that acted had been trained for."""
    seconds: float
    waited: float
    """Of those, for the tables."""

    def __getstate__(self) -> dict[str, Any]:
        """As numpy's arrays. torch would send its own through shared memory, which may be small."""
        return vars(self) | {"arrays": {n: each.cpu().numpy() for n, each in self.arrays.items()}}

    def __setstate__(self, state: dict[str, Any]) -> None:
        arrays = {n: torch.from_numpy(np.require(a, None, "W")) for n, a in state["arrays"].items()}
        vars(self).update(state, arrays=arrays)


class Timeline:
    """Links each cell of some rollouts to its seat's next, or to the end of its episode.

    An episode is a seat's round, or with `whole_games` its game.
    """

    def __init__(self, actions: Tensor, news: Tensor, players: int, whole_games: bool) -> None:
        self._news, told, seats = news, news_fields(news), _SEAT_ORDERS[players]
        self.seat = seat = action_fields(actions)["seat"].long()
        self._from_viewer = constant(seats, seat.device)[seat]
        self._luck_cells = constant(_LUCK_CELLS[players], seat.device)
        is_seats = seat[..., None] == torch.arange(SEATS, device=seat.device)
        following = _next(is_seats).gather(2, seat[..., None])[..., 0]
        self._round_end = _next(told["ends_round"] > 0)
        end = _next(told["ends_game"] > 0) if whole_games else self._round_end
        self._then, self._order = following.minimum(end), seat.argsort(dim=0, stable=True)
        self.goes_on, self.round_goes_on = following < end, following < self._round_end
        self.is_known = self._then < len(seat)
        """Whether the seat's next decision, or the episode's end, lies within these rollouts."""

    def later(self, values: Tensor, times: Tensor | None = None) -> Tensor:
        """For each cell, the value at that next moment."""
        steps, tables = self.seat.shape
        times = (self._then if times is None else times).clamp(max=steps - 1)
        cells = times * tables + torch.arange(tables, device=times.device)
        return values.flatten(0, 1).index_select(0, cells.flatten()).view(values.shape)

    def earned(self, by_seat: Tensor) -> Tensor:
        """What the cell's seat gains until then."""
        return self._until_then(by_seat).gather(2, self.seat[..., None])[..., 0]

    def luck(self) -> Tensor:
        """That of the draws until then, flat and with the seats counted from the viewer."""
        luck = self._until_then(news_fields(self._news)["luck"].flatten(2))
        cells = self._luck_cells.index_select(0, self.seat.flatten())
        return luck.gather(2, cells.view(luck.shape))

    def outcomes(self) -> Named:
        """How the cell's round ended, if it `has_ended`, and whether the seat decides again."""
        told = news_fields(self.later(self._news, self._round_end))
        change = (told["after"]["scores"] - told["before"]["scores"]) // POINTS
        own = {name: told[name].gather(2, self.seat[..., None])[..., 0] for name in _DEEDS}
        changes = change.gather(2, self._from_viewer)
        own["has_ended"] = self._round_end < len(self.seat)
        return own | {"round_change": changes, "goes_on": self.round_goes_on}

    def in_turn(self, values: Tensor) -> Tensor:
        """Each table's cells sorted by seat, so that a seat's next decision is the next in time."""
        return values.gather(0, self._order)

    def by_time(self, in_turn: Tensor) -> Tensor:
        return in_turn.scatter(0, self._order, in_turn)

    def _until_then(self, gains: Tensor) -> Tensor:
        totals = torch.stack(list(accumulate(gains)))  # on a CPU `cumsum` is slow across rows
        return self.later(totals) - totals


def joined(parts: list[Tensor], axis: int) -> Tensor:
    return torch.cat(parts, axis) if len(parts) > 1 else parts[0]


def flat(cells: Named) -> Named:
    return {name: each.flatten(0, 1) for name, each in cells.items()}


def split(rows: Named, count: int) -> Iterator[Named]:
    parts = zip(*(each.tensor_split(count) for each in rows.values()), strict=True)
    return (dict(zip(rows, part, strict=True)) for part in parts)


def in_batches(step: Step, cells: Named, count: int) -> Named:
    parts, shape = list(map(step, split(flat(cells), count))), cells["move"].shape
    return {n: joined([part[n] for part in parts], 0).unflatten(0, shape) for n in parts[0]}


def labels(rows: Named, legal: tuple[Tensor, Tensor]) -> Tensors:
    """As a dataset would have them, but for the final ranks, which are not known yet."""
    ends, moves = {name: rows[name].long() for name in ("round_change", *_DEEDS)}, rows["move"]
    made = legal[0], *legal[1].unbind(1), choice_of(moves), kind_of(moves)
    ends |= {"weights": rows["weights"] * rows["has_ended"], "games": moves * 0 + NO_GAME}
    ends |= {"hidden": rows["hidden"], "final_rank": 0 * ends["round_change"]}
    return Tensors(rows["features"], *made, **ends)


def rates_of_play(rows: Named) -> Named:
    """The learner's decisions and rounds, and in how many it won, dealt in, called and so on."""
    choice, is_last = choice_of(rows["move"]), ~rows["goes_on"]
    is_call = (choice >= Choice.CHI_LOW.value) & (choice <= Choice.PON.value)
    counted = {
        **{"count/decisions": rows["learns"], "count/rounds": is_last},
        "rates_of_play/win": is_last * rows["won"],
        "rates_of_play/deal_in": is_last * rows["dealt_in"],
        "rates_of_play/call": is_call & (rows["features"][:, _CALLS] == 0),
        "rates_of_play/riichi": choice == Choice.RIICHI.value,
    }
    sums = {name: (each * rows["learns"]).sum() for name, each in counted.items()}
    return sums | {"count/games": news_fields(rows["news"])["ends_game"].sum()}


def _next(flags: Tensor) -> Tensor:
    """For each time, the first later one with its flag set, or else the number of times."""
    times = torch.arange(len(flags), device=flags.device).view(-1, *[1] * (flags.ndim - 1))
    marked = torch.where(flags & (times > 0), times, len(flags)).roll(-1, 0)
    return marked.flip(0).cummin(0).values.flip(0)


def _luck_cells(seats: tuple[int, ...]) -> tuple[int, ...]:
    sorts = *seats, *range(SEATS, LUCK_SHAPE[1])
    return tuple(drawer * LUCK_SHAPE[1] + sort for drawer in seats for sort in sorts)


_DEEDS, _CALLS = ("won", "dealt_in"), FEATURES.scalar_bytes["calls"][0]
_SEAT_ORDERS = {players: tuple(map(tuple, seat_order(players).tolist())) for players in (3, 4)}
_LUCK_CELLS = {players: tuple(map(_luck_cells, each)) for players, each in _SEAT_ORDERS.items()}

"""What actors hand to the learner: whole episodes, each one seat's decisions in order."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from mj_agent.model.policy import Floats
from mj_agent.players.player import Flags, Integers
from mj_datasets.loading.batch import CHOICE_GROUPS
from mj_engine.rules.decisions import Choice


@dataclass(frozen=True, eq=False)
class Columns:
    """Arrays with a row for each of the same things."""

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        if len(parts) == 1:
            return parts[0]
        columns = zip(*(vars(part).values() for part in parts), strict=True)
        return cls(*map(_concatenate, columns))

    def __len__(self) -> int:
        return len(next(iter(vars(self).values())))

    def take(self, rows: Integers) -> Self:
        return type(self)(*(column.take(rows, axis=0) for column in vars(self).values()))


def _concatenate(parts: Sequence[NDArray[Any]]) -> NDArray[Any]:
    """As bytes, because numpy copies records field by field."""
    if not parts[0].dtype.names:
        return np.concatenate(parts)
    whole = np.concatenate([part.reshape(-1).view(np.uint8) for part in parts])
    return whole.view(parts[0].dtype).reshape(-1, *parts[0].shape[1:])


@dataclass(frozen=True, eq=False)
class Steps(Columns):
    """Decisions as an actor made them."""

    features: NDArray[np.uint8]
    actions: NDArray[np.void]
    """ACTION records, with the move made."""
    hidden: NDArray[np.uint8]
    log_probs: Floats
    """`(rows, heads)`: of each head's pick."""
    versions: Integers
    """How many steps the weights that acted had been trained for."""
    facts: Floats
    """For the critic: those of `facts.py`, and then the network's embedding."""
    luck: NDArray[Any]
    """The table's tallies so far. In `Episodes`, what they gained before the seat's next decision,
    flat and with the seats counted from the viewer."""


@dataclass(frozen=True, eq=False)
class Episodes(Steps):
    """An episode is a seat's round, or its game when the reward is the final placement."""

    outcomes: NDArray[np.void]
    """OUTCOME records, without the final ranks."""
    rewards: Floats
    """In hundreds of points: all that the seat earned before its next decision."""
    ends_round: Flags
    ends_episode: Flags

    def returns(self) -> Floats:
        """Each episode's total reward."""
        return np.add.reduceat(self.rewards, timeline(self.ends_episode)[0])

    def rounds_with(self) -> dict[str, int]:
        """In how many of its rounds a seat won, dealt in, called and declared riichi."""
        choices, starts = self.actions["choice"], timeline(self.ends_round)[0]
        deeds = {
            "win": self.outcomes["won"],
            "deal_in": self.outcomes["dealt_in"],
            "call": np.isin(choices, [*CHOICE_GROUPS["chi"], Choice.PON]),
            "riichi": choices == Choice.RIICHI.value,
        }
        return {name: int(np.logical_or.reduceat(did, starts).sum()) for name, did in deeds.items()}

    def shuffled(self, count: int, random: np.random.Generator) -> Iterator[Integers]:
        """The rows of `count` batches of whole episodes. If those are too few, some come twice."""
        episodes = timeline(self.ends_episode).T
        order = np.resize(random.permutation(len(episodes)), max(count, len(episodes)))
        for batch in np.array_split(order, count):
            rows = episodes[batch].flatten()
            yield rows[rows >= 0]


def timeline(ends: Flags) -> Integers:
    """`(time, sequences)`: the rows of each stretch that `ends` marks off, and then -1s."""
    stops = np.flatnonzero(ends) + 1
    lengths = np.diff(stops, prepend=0)
    time = np.arange(lengths.max())[:, None]
    return np.where(time < lengths, stops - lengths + time, -1)

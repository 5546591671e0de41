"""A coach: a fast player, and a network that has learned how its games end after each move."""

from dataclasses import dataclass, field
from functools import reduce
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from mj_agent.coach.inputs import Inputs
from mj_agent.coach.network import UNITS, CostNetwork
from mj_agent.coach.playouts import expected_place
from mj_agent.model import checkpoint
from mj_agent.model.model import Model
from mj_agent.model.moves import MOVES, NO_MOVE, Move
from mj_agent.model.policy import Floats, Prediction
from mj_agent.model.starters import COACHES
from mj_agent.players.player import Integers
from mj_common.errors import MjError
from mj_common.files import expanded

VERSION = 2
LEAST_MISTAKE = 0.005
"""In places. A mistake costs at least this, even at the low end of its margin."""

_KEY = "mjforge.coach"
_Z95 = 1.96


class Cost(NamedTuple):
    """The expected loss of a move against the best."""

    places: float
    margin: float
    """Of `places`, either way."""
    points: float
    """In this round. It is below 0 if the best move gives up points for a place."""
    wins: float = 0
    """In the chance to win this round."""

    @property
    def is_mistake(self) -> bool:
        return self.places - self.margin >= LEAST_MISTAKE


@dataclass(frozen=True, eq=False)
class Appraisal:
    """A row for each decision."""

    moves: Integers
    """`(rows, most)`: the legal ones by number, in order, and then NO_MOVE."""
    values: Floats
    """`(members, rows, most, outcomes)`."""
    place: Floats
    """The expected place."""
    prediction: Prediction
    """The player's."""

    def costs(self, *rows: int) -> dict[Move, Cost]:
        """Best first. Of several rows, the mean, for the moves that are legal in all."""
        moves = reduce(np.intersect1d, self.moves[list(rows)])
        moves = moves[moves != NO_MOVE]
        each = [self.values[:, row, np.isin(self.moves[row], moves), :3] for row in rows]
        places, points, wins = np.moveaxis(np.mean(each, axis=0), -1, 0)
        best = places.mean(0).argmin()
        lost = places - places[:, best, None]
        forgone = ((gain[:, best, None] - gain).mean(0) for gain in (points, wins))
        columns = lost.mean(0).clip(0), _Z95 * lost.std(0, ddof=1), *forgone
        costs = zip(moves.tolist(), np.transpose(columns).tolist(), strict=True)
        return {MOVES[move]: Cost(*cost) for move, cost in sorted(costs, key=lambda c: c[1][:2])}


@dataclass(frozen=True, eq=False)
class Coach:
    player: Model
    network: CostNetwork
    history: dict[str, Any] = field(default_factory=dict)

    @torch.no_grad()
    def appraise(self, features: NDArray[np.uint8], actions: NDArray[np.void]) -> Appraisal:
        """Of the ACTION records, only what is legal is read."""
        inputs = Inputs(self.player, features, actions)
        is_legal = np.isfinite(inputs.log_policy)
        rows, legal = np.nonzero(is_legal)
        columns = (is_legal.cumsum(1) - 1)[rows, legal]
        moves = np.full((len(features), columns.max() + 1), NO_MOVE)
        described = np.zeros((*moves.shape, self.network.shape[1]), np.float32)
        moves[rows, columns], described[rows, columns] = legal, inputs.moves(rows, legal)
        for_each = (
            torch.from_numpy(part).expand(self.network.members, *part.shape)
            for part in (inputs.situations(), described)
        )
        estimates = self.network(*for_each)
        assert inputs.prediction.placements is not None
        place = expected_place(inputs.prediction.placements[:, 0])
        place += UNITS[0] * estimates.outlook.mean(0).numpy()
        values = estimates.values.numpy() * np.array(UNITS, np.float32)
        return Appraisal(moves, values, place.clip(1, self.player.players), inputs.prediction)


def find_coach(coach: str | Path) -> Path:
    is_ours = coach in COACHES.values()
    path = Path(__file__).parents[1] / f"{coach}.safetensors" if is_ours else expanded(coach)
    path = path / "coach.safetensors" if path.is_dir() else path
    if not path.is_file():
        raise MjError(f"There is no coach at {path}. Leave --coach out to use the one included.")
    return path


def save_coach(coach: Coach, path: Path) -> None:
    networks = {"player": coach.player.network, "costs": coach.network}
    weights = {
        f"{part}.{name}": weight.half() if weight.ndim > 1 and part == "costs" else weight
        for part, network in networks.items()
        for name, weight in network.state_dict().items()
    }
    parts = {"player": checkpoint.describe(coach.player), "costs": coach.network.shape}
    checkpoint.write_tensors(
        path, weights, _KEY, {"version": VERSION, **parts, "history": coach.history}
    )


def load_coach(coach: str | Path, players: int | None = None) -> Coach:
    weights, described = checkpoint.read_tensors(path := find_coach(coach), _KEY, VERSION)

    def of(part: str) -> dict[str, torch.Tensor]:
        return {name.removeprefix(part): w for name, w in weights.items() if name.startswith(part)}

    player = checkpoint.restore(of("player."), described.get("player", {}), path)
    if players and player.players != players:
        raise MjError(
            f"{coach} is a coach for {player.players} players, and the games have {players}. "
            f"Leave --coach out to use {COACHES[players]}."
        )
    try:
        if CostNetwork.fewest_weights(*described["costs"]) > sum(
            map(torch.numel, weights.values())
        ):
            raise ValueError("a small file must not ask for a huge network")
        with torch.random.fork_rng(devices=[]):
            network = CostNetwork(*described["costs"])
        network.load_state_dict(of("costs."))
    except (KeyError, TypeError, ValueError, RuntimeError) as error:
        raise MjError(f"{path} does not hold the coach that it describes.") from error
    return Coach(player, network, described.get("history", {}))

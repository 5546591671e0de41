"""A coach: the three learned things that search needs, and their file."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import torch

from mj_agent.model import checkpoint
from mj_agent.model.model import Model
from mj_agent.model.starters import COACHES
from mj_agent.networks.heads import Head
from mj_agent.search.estimate import Estimate
from mj_agent.search.hands.model import HandModel
from mj_common.errors import MjError
from mj_common.files import expanded
from mj_engine.features.declarations import BUILT_IN

VERSION = 3

_KEY = "mjforge.coach"


@dataclass(frozen=True, eq=False)
class Coach:
    player: Model
    """A fast one, which plays every seat of a playout."""
    hands: HandModel
    estimate: Estimate
    history: dict[str, Any] = field(default_factory=dict)


def check_player(player: Model, name: object) -> None:
    is_plain = set(player.features) <= set(BUILT_IN.names)
    has_past = player.network.memory_shape or player.network.reads_history
    if player.heads != set(Head) or has_past or not is_plain:
        raise MjError(
            f"{name} cannot play a coach's playouts. That takes every head, only the built-in "
            "features, and neither memory nor history."
        )


def find_coach(coach: str | Path) -> Path:
    is_ours = coach in COACHES.values()
    path = Path(__file__).parents[1] / f"{coach}.safetensors" if is_ours else expanded(coach)
    path = path / "coach.safetensors" if path.is_dir() else path
    if not path.is_file():
        raise MjError(f"There is no coach at {path}. Leave --coach out to use the one included.")
    return path


def save_coach(coach: Coach, path: Path) -> None:
    networks = {"player": coach.player.network, "hands": coach.hands, "estimate": coach.estimate}
    weights = {
        f"{part}.{name}": weight.half() if part == "hands" else weight
        for part, network in networks.items()
        for name, weight in network.state_dict().items()
    }
    described = {"player": checkpoint.describe(coach.player), "history": coach.history}
    checkpoint.write_tensors(path, weights, _KEY, {"version": VERSION, **described})


def load_coach(
    coach: str | Path, players: int | None = None, device: str | torch.device = "cpu"
) -> Coach:
    weights, described = checkpoint.read_tensors(path := find_coach(coach), _KEY, VERSION)

    def of(part: str) -> dict[str, torch.Tensor]:
        return {name.removeprefix(part): w for name, w in weights.items() if name.startswith(part)}

    player = checkpoint.restore(of("player."), described.get("player", {}), path)
    if players and player.players != players:
        raise MjError(
            f"{coach} is a coach for {player.players} players, and the games have {players}. "
            f"Leave --coach out to use {COACHES[players]}."
        )
    check_player(player, coach)
    player.network.to(device)
    history = described.get("history", {})
    if described["version"] < 3:  # those had a network of costs in place of the other two
        return replace(load_coach(COACHES[player.players]), player=player, history=history)
    with torch.random.fork_rng(devices=[]):
        loaded = Coach(player, HandModel(player.players), Estimate(), history)
    try:
        loaded.hands.load_state_dict(of("hands."))
        loaded.estimate.load_state_dict(of("estimate."))
    except RuntimeError as error:
        raise MjError(f"{path} does not hold the coach that it describes.") from error
    return loaded

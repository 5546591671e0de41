"""python -m mj_trainer.coaching data/runs/all --shards data/shards"""

import sys
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import tyro

from mj_common import cli
from mj_common.errors import UsageError


@dataclass
class CoachingOptions(cli.DataOptions):
    """Make a coach for mj-review and mj-ask. The same command carries on, and more games add up."""

    player: tyro.conf.Positional[str]
    """The model that plays the playouts. It needs every head, and should be a `quick` one."""
    name: str = "coach"
    """Of the folder under runs/."""
    shards: str | None = None
    """Learn the hidden hands from these games. By default the included coach's model deals them."""
    epochs: float = 0.2
    """Over those shards."""
    games: int = 2400
    """Of self-play, from which it learns what moves are likely to cost."""
    workers: int = field(default_factory=cli.cores)

    def __post_init__(self) -> None:
        if self.games < 8 or self.workers < 1 or not 0 < self.epochs <= 100:
            raise UsageError(
                "It needs 8 or more --games, 1 or more --workers, and 0 to 100 --epochs."
            )


def command(options: CoachingOptions) -> cli.Result:
    import torch

    from mj_agent import load_model
    from mj_agent.model.checkpoint import weights_digest
    from mj_agent.model.starters import COACHES, STRONGEST, check_players
    from mj_agent.search.coach import check_player, load_coach, save_coach
    from mj_agent.search.hands.model import HandModel
    from mj_agent.search.searcher import Searcher
    from mj_common.processes import keep_freed_memory
    from mj_datasets import Dataset
    from mj_trainer.coaching.estimates import fit, measure
    from mj_trainer.coaching.hands import learn_hands

    keep_freed_memory()
    torch.set_num_threads(options.workers)
    player, folder = load_model(options.player), options.folder.runs / options.name
    check_player(player, options.player)
    coach, history = replace(load_coach(COACHES[player.players]), player=player), {}
    if options.shards:
        dataset = Dataset(options.shards)
        check_players(options.player, player.players, dataset.manifest.players)
        torch.manual_seed(0)
        coach = replace(coach, hands=HandModel(player.players))
        if player.players == 3:  # whose games are few
            coach.hands.load_state_dict(load_coach(COACHES[4]).hands.state_dict())
        surprise = learn_hands(coach.hands, dataset, options.epochs, folder / "hands.safetensors")
        history = {"epochs": options.epochs, "surprise": round(surprise, 3)}
    adviser = STRONGEST[player.players]
    searcher = Searcher(coach, load_model(adviser), options.workers)
    digest = f"{weights_digest(options.player)} {weights_digest(adviser)} {history}"
    measured = measure(searcher, folder / "playouts", options.games, digest)
    history |= {"games": options.games, "playouts": measured["lost"].numel()}
    out = folder / "coach.safetensors"
    save_coach(replace(coach, estimate=fit(measured), history=history), out)
    cli.say(f"Learned from {history['playouts']:,} pairs of playouts.")
    cli.say(f"Next: mj-review LOG --coach {cli.command_line(out)}")
    return {"coach": out, **history}


def main(argv: Sequence[str] | None = None) -> int:
    return cli.run("python -m mj_trainer.coaching", CoachingOptions, command, argv)


if __name__ == "__main__":
    sys.exit(main())

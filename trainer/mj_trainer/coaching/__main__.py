"""python -m mj_trainer.coaching data/runs/all --games 20000"""

import sys
from collections.abc import Sequence
from dataclasses import dataclass, field

import tyro

from mj_common import cli
from mj_common.errors import MjError, UsageError


@dataclass
class CoachingOptions(cli.DataOptions):
    """Make a coach for mj-review and mj-ask. The same command carries on, and more games add up."""

    player: tyro.conf.Positional[str]
    """The model that plays the positions out. It needs every head, and should be a `quick` one."""
    name: str = "coach"
    """Of the folder under runs/."""
    games: int = 20_000
    """That positions are taken from."""
    epochs: float = 6
    workers: int = field(default_factory=cli.cores)

    def __post_init__(self) -> None:
        if self.games < 8 or self.workers < 1 or not 0 < self.epochs <= 100:
            raise UsageError(
                "It needs 8 or more --games, 1 or more --workers, and 0 to 100 --epochs."
            )


def command(options: CoachingOptions) -> cli.Result:
    from mj_agent import Head, load_model
    from mj_agent.coach.coach import Coach, save_coach
    from mj_agent.model.checkpoint import DamagedFile, find_checkpoint, weights_digest
    from mj_agent.model.hardware import keep_freed_memory
    from mj_common.files import write_bytes
    from mj_trainer.coaching.fitting import fit, read_samples
    from mj_trainer.coaching.measuring import measure

    keep_freed_memory()
    player, folder = load_model(options.player), options.folder.runs / options.name
    if (
        player.heads != set(Head)
        or not player.network.embedding_shape
        or player.network.memory_shape
    ):
        raise MjError(f"{options.player} must have every head, an embedding and no memory.")
    weights, kept = find_checkpoint(options.player).read_bytes(), folder / "player.safetensors"
    try:
        if kept.exists() and weights_digest(kept) != weights_digest(options.player):
            raise MjError(f"{folder} holds the playouts of another player. Give another --name.")
    except DamagedFile as error:
        raise MjError(f"{error.cause} Delete it, if the playouts are this player's.") from error
    write_bytes(kept, weights)
    parts = measure(kept, folder / "playouts", options.games, options.workers)
    samples = read_samples(player, parts)
    network, scores = fit(samples, options.epochs)
    counts = {"positions": len(samples.games), "playouts": int(samples.tried.count_nonzero())}
    history = {"games": options.games, "epochs": options.epochs, **counts, **scores}
    save_coach(Coach(player, network, history), out := folder / "coach.safetensors")
    cli.say(f"Learned from {counts['playouts']:,} playouts of {counts['positions']:,} positions.")
    cli.say(f"Next: mj-review LOG --coach {cli.command_line(out)}")
    return {"coach": out, **history}


def main(argv: Sequence[str] | None = None) -> int:
    return cli.run("python -m mj_trainer.coaching", CoachingOptions, command, argv)


if __name__ == "__main__":
    sys.exit(main())

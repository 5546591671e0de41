"""mj-bot --model starter 0"""

import json
import os
import secrets
import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, TextIO

import tyro

from mj_agent.model.starters import STRONGEST
from mj_common import cli
from mj_common.errors import MjError, UsageError
from mj_common.toml import read_toml

if TYPE_CHECKING:
    from mj_agent.mjai.bot import Bot


@tyro.conf.configure(tyro.conf.DisallowNone)
@dataclass
class BotOptions(cli.Options):
    """Play through the mjai protocol, on stdin and stdout or over TCP.

    A line with one event is answered only if the seat can act. A line with an array of events is
    always answered. With MORTAL_REVIEW_MODE=1 it is an engine for mjai-reviewer.
    """

    seat: tyro.conf.Positional[Literal[0, 1, 2, 3] | None] = None
    """By default, the id in start_game."""
    model: Annotated[str | None, tyro.conf.arg(metavar="PLAYER")] = None
    """Any player of mj-arena but an mjai command. By default strong, or starter3 with three."""
    rules: Annotated[str | None, tyro.conf.arg(metavar="PRESET|FILE")] = None
    """Of the games, unless start_game says. By default Tenhou's."""
    mix_per: Literal["game", "round"] = "game"
    """How often a mixture picks its variant."""
    always_reply: bool = False
    """Answer every event, with `none` where the seat cannot act."""
    connect: Annotated[str | None, tyro.conf.arg(metavar="ADDRESS")] = None
    """Play at an mjai server, such as mjsonp://localhost:11600/default."""
    games: int = 1
    """With --connect: how many to play, each over a new connection."""
    name: str = "mjforge"
    """To join a host's room with."""
    length: Literal["hanchan", "east"] | None = None
    """Of the games, unless start_game says; by default a hanchan."""
    seconds: float = 2
    """For a reply. When that runs low, averaging over symmetries is left out."""
    reserve: float = 0
    """Further seconds for a whole game."""
    seed: int | None = None
    """For sampling and mixtures; by default a random one."""
    device: str = "cpu"
    """cpu, cuda or cuda:N."""

    def __post_init__(self) -> None:
        if self.games < 1 or (self.games > 1 and not self.connect):
            raise UsageError("--games must be at least 1, and goes with --connect.")
        if not (self.seconds >= 0 and self.reserve >= 0):
            raise UsageError("--seconds and --reserve cannot be negative.")


def command(options: BotOptions, output: TextIO) -> None:
    from mj_agent.mjai import serving

    def say(reply: Any) -> None:
        print(json.dumps(reply, separators=(",", ":")), file=output, flush=True)

    if options.connect:
        bot = _bot(options)
        for _ in range(options.games):
            if not serving.play_at(bot, options.connect, options.name):
                raise MjError(f"The host at {options.connect} hung up before the game's end.")
    elif os.environ.get("MORTAL_REVIEW_MODE") == "1":
        from mj_agent.mjai import reviewer

        bot = _bot(options := replace(options, model=options.model or _configured_model()))
        for reply in serving.replies(bot, sys.stdin.buffer, options.name, reviewer.IDLE):
            say(reviewer.for_the_viewer(reply))
        say(reviewer.last_line(f"mjforge {Path(options.model or STRONGEST[4]).name}", bot.deals))
    else:
        idle = serving.PASS if options.always_reply else None
        for reply in serving.replies(_bot(options), sys.stdin.buffer, options.name, idle):
            say(reply)


def _configured_model() -> str | None:
    """mjai-reviewer passes no flag, and only the path of a TOML file."""
    path = Path(os.environ.get("MORTAL_CFG", ""))
    model = read_toml(path).get("model") if path.is_file() else None
    if not isinstance(model, str):
        cli.warn(f'mj-bot: {path} has no line such as model = "starter", so the usual model plays.')
        return None
    return model


def _bot(options: BotOptions) -> "Bot":
    from mj_agent.mjai.bot import Bot
    from mj_agent.naming import GUEST, load_player
    from mj_agent.players.player import Player, rules_for
    from mj_engine.drivers.warm_up import SPECTATING, expect_compilation
    from mj_etl.formats import load_rules

    load = cache(partial(load_player, mix_per=options.mix_per, device=options.device))

    def player_for(players: int) -> Player:
        return load(options.model or STRONGEST[players])

    if GUEST.fullmatch(options.model or ""):
        raise UsageError("mj-bot cannot play as another mjai command. Run that command itself.")
    given = load_rules(options.rules) if options.rules else None
    rules = rules_for({options.model or "": player_for(given.players if given else 4)}, given)
    if torch := sys.modules.get("torch"):
        torch.set_num_threads(1)  # one row is too little to share, and hosts run four bots
    expect_compilation(*SPECTATING)
    rules = replace(rules, hanchan=options.length == "hanchan") if options.length else rules
    seed = secrets.randbits(63) if options.seed is None else options.seed % 2**63
    return Bot(player_for, options.seat, rules, seed, options.seconds, options.reserve)


def main(argv: Sequence[str] | None = None) -> int:
    output = sys.stdout  # the protocol's, with --json too
    return cli.run("mj-bot", BotOptions, lambda options: command(options, output), argv)

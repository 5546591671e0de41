"""mj-bot --model starter 0"""

import json
import secrets
import sys
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Annotated, Any, Literal, TextIO

import tyro

from mj_agent.model.starters import STARTERS
from mj_common import cli
from mj_common.errors import UsageError

if TYPE_CHECKING:
    from mj_agent.mjai.bot import Bot

MAX_LINE_BYTES = 2**20
_PASS = {"type": "none"}


@tyro.conf.configure(tyro.conf.DisallowNone)
@dataclass
class BotOptions(cli.Options):
    """Play through the mjai protocol on stdin and stdout.

    A line with one event is answered only if the seat can act. A line with an array of events is
    always answered.
    """

    seat: tyro.conf.Positional[Literal[0, 1, 2, 3] | None] = None
    """By default, the id in start_game."""
    model: Annotated[str | None, tyro.conf.arg(metavar="PLAYER")] = None
    """Any player of mj-arena but an mjai command. By default starter, or starter3 with three."""
    rules: Annotated[str | None, tyro.conf.arg(metavar="PRESET|FILE")] = None
    """Of the games, unless start_game says. By default Tenhou's."""
    mix_per: Literal["game", "round"] = "game"
    """How often a mixture picks its variant."""
    always_reply: bool = False
    """Answer every event, with `none` where the seat cannot act."""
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
        if (self.model or "").startswith(("mjai:", "mjai-array:", "mjai-each:")):
            raise UsageError("mj-bot cannot play as another mjai command. Run that command itself.")
        if not (self.seconds >= 0 and self.reserve >= 0):
            raise UsageError("--seconds and --reserve cannot be negative.")


def serve(bot: "Bot", output: TextIO, always_reply: bool) -> None:
    for number, line in enumerate(_lines(), 1):
        asked_at, is_array = time.monotonic(), line.lstrip(b"\xef\xbb\xbf \t").startswith(b"[")
        if not line.strip():
            continue
        try:
            value: Any = json.loads(line)
        except (ValueError, RecursionError) as error:
            fault = "is over 1 MiB" if len(line) >= MAX_LINE_BYTES else f"is not JSON ({error})"
            cli.warn(f"mj-bot: line {number} {fault}.")
            value = []
        reply = bot.react(value if isinstance(value, list) else [value], asked_at)
        if reply or is_array or always_reply:
            print(json.dumps(reply or _PASS, separators=(",", ":")), file=output, flush=True)


def _lines() -> Iterator[bytes]:
    """Of a line that is too long, only the start."""
    read = sys.stdin.buffer.readline
    while line := read(MAX_LINE_BYTES):
        yield line
        while len(line) == MAX_LINE_BYTES and not line.endswith(b"\n"):
            line = read(MAX_LINE_BYTES)


def main(argv: Sequence[str] | None = None) -> int:
    output = sys.stdout  # the protocol's, with --json too

    def command(options: BotOptions) -> None:
        from mj_agent.mjai.bot import Bot, Clock
        from mj_agent.players.naming import load_player
        from mj_agent.players.player import Player, rules_for
        from mj_etl.formats import load_rules

        def player_for(players: int) -> Player:
            name = options.model or STARTERS[players]
            return load_player(name, mix_per=options.mix_per, device=options.device)

        given = load_rules(options.rules) if options.rules else None
        player = player_for(given.players if given else 4)
        rules = rules_for({options.model or "": player}, given)
        if torch := sys.modules.get("torch"):
            torch.set_num_threads(1)  # one row is too little to share, and hosts run four bots
        from mj_engine.compiling.cache import announce_compilation

        announce_compilation("spectator")
        bot = Bot(
            player,
            options.seat,
            replace(rules, hanchan=options.length == "hanchan") if options.length else rules,
            clock=Clock(options.seconds, options.reserve),
            seed=secrets.randbits(63) if options.seed is None else options.seed % 2**63,
            log=lambda text: cli.warn(cli.safe(f"mj-bot: {text}")),
            other_player=player_for,
        )
        serve(bot, output, options.always_reply)

    return cli.run("mj-bot", BotOptions, command, argv)

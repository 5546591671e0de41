"""mj-arena starter rule --games 4000"""

import io
import re
import sys
import tempfile
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import tyro

from mj_common import cli
from mj_common.errors import MjError, UsageError
from mj_common.files import expanded, write_bytes
from mj_common.processes import keep_freed_memory

if TYPE_CHECKING:
    from mj_agent.arena.match import Match
    from mj_agent.players.player import Player
    from mj_engine import Game, Rules

Matches = dict[tuple[int, int], "Match"]


@tyro.conf.configure(tyro.conf.DisallowNone)
@dataclass
class ArenaOptions(cli.DataOptions):
    """Play one player against a table of another, on the same walls from every seat.

    More than two players give a round robin, unless --against names one opponent for them all.

    A PLAYER is `random`, `rule` or a model (`starter`, a checkpoint or a run folder), with
    settings as in starter@temperature=1; models that play as one, as in runs/discard+runs/riichi;
    a mixture such as 15%starter,85%rule; or mjai:COMMAND.
    """

    players: Annotated[tuple[str, ...], tyro.conf.Positional, tyro.conf.arg(metavar="PLAYER")]
    """The challenger, then its opponent."""
    against: Annotated[str | None, tyro.conf.arg(metavar="PLAYER")] = None
    """Each of the players challenges this one, and is compared with the first of them."""
    games: int = 400
    """For each pair of players, rounded up to whole seeds. With --until-sure, the most."""
    until_sure: bool = False
    """Stop once one player is clearly stronger. Without --games, it gives up at 40,000."""
    seed: int = 0
    """Chooses the walls. Another seed shares none of them."""
    rules: Annotated[str | None, tyro.conf.arg(metavar="PRESET|FILE")] = None
    """Such as majsoul or tenhou3. By default Tenhou's, for as many players as the models know."""
    length: Literal["hanchan", "east"] | None = None
    """Of each game; by default a hanchan, unless --rules says otherwise."""
    mix_per: Literal["game", "round"] = "game"
    """How often a mixture picks its variant."""
    save: Annotated[Path | None, tyro.conf.arg(metavar="DIR")] = None
    """Write each game into this folder."""
    format: Literal["mjlog", "mjai"] = "mjlog"
    """Of the saved games."""
    out: Annotated[Path | None, tyro.conf.arg(metavar="DIR")] = None
    """Where seats.parquet and rounds.parquet go; by default under arena/ in the data folder."""
    device: str = "auto"
    """cpu, cuda or cuda:N; auto takes a GPU if there is one."""
    precision: Literal["auto", "bf16", "fp32"] | None = None
    """Of models; by default fp32 on a CPU, and auto on a GPU. auto takes bf16 where the hardware
    has it: faster, but a few moves change."""
    threads: int | None = None
    """Of the simulator and of @search; by default one for each core."""
    timeout: float = 30
    """Seconds that an mjai command may take to answer."""

    def __post_init__(self) -> None:
        if self.against is not None:
            if self.until_sure and len(self.players) > 1:
                raise UsageError("Players are compared over the same games: drop --until-sure.")
            self.players += (self.against,)
        if len(self.players) < 2:
            raise UsageError("Name at least two players, as in: mj-arena starter rule")
        for name, least, most in ("games", 1, 10**7), ("seed", 0, 2**31 - 1), ("threads", 1, 1024):
            if (value := getattr(self, name)) is not None and not least <= value <= most:
                raise UsageError(f"--{name} must be from {least} to {most:,}, not {value}.")
        if not 0 < self.timeout < 10**6:
            raise UsageError("--timeout must be a number of seconds above 0.")

    @property
    def pairs(self) -> list[tuple[int, int]]:
        """The places in `players` of each match's challenger and opponent."""
        *others, last = places = range(len(self.players))
        if self.against or len(places) == 2:
            return [(place, last) for place in others]
        return [(first, second) for first in places for second in places if first != second]

    @property
    def title(self) -> str:
        """Fit for a file's name, and different for other players and settings."""
        from mj_datasets.shards.manifest import digest_of

        names = [re.sub(r"[^\w]+", "-", Path(name).name).strip("-")[:20] for name in self.players]
        facts = [self.players, self.games, self.length or "hanchan", self.mix_per, self.precision]
        facts += filter(None, [self.rules, self.against])
        digest = digest_of([*facts, "until sure"] if self.until_sure else facts)
        return f"{'-vs-'.join(names[:3])}-seed{self.seed}-{digest[:6]}"


def command(options: ArenaOptions) -> cli.Result:
    from mj_agent.arena import report
    from mj_agent.arena.experiments import compare_runs
    from mj_agent.naming import load_player
    from mj_agent.players.player import rules_for
    from mj_engine.rules.ruleset import rules_as_text
    from mj_etl.formats import load_rules

    names, shared = options.players, ("mix_per", "device", "precision", "timeout", "threads")
    settings: Any = {name: getattr(options, name) for name in shared}
    players = {name: load_player(name, **settings) for name in dict.fromkeys(names)}
    rules = rules_for(players, load_rules(options.rules) if options.rules else None)
    rules = replace(rules, hanchan=options.length == "hanchan") if options.length else rules
    out = expanded(options.out or options.folder.arena / options.title)
    for folder in filter(None, (out, options.save)):
        expanded(folder).mkdir(parents=True, exist_ok=True)  # fails now, not after the games
    matches = _play(options, players, rules, out)
    out = _write_tables(matches, names, out, may_replace=bool(options.out))

    summaries = {(a, b): report.summarise(m, names[a], names[b]) for (a, b), m in matches.items()}
    result = dict(summaries[options.pairs[0]])
    for summary in summaries.values():
        if len(names) == 2 or summary["variants"]:
            report.print_match(summary)
    if len(names) > 2:
        result["matches"] = list(summaries.values())
        if options.against:
            games = result["games"]
            cli.say(f"Each against a table of {cli.safe(options.against)}, in {games:,} games:\n")
        else:
            report.print_round_robin(names, summaries)
        if not options.until_sure:  # whose matches end apart, and so are not paired
            result["comparison"] = report.compare_players(names, matches)
            report.print_comparison(result["comparison"])
    parts = {name: getattr(players[name], "models", []) for name in names}
    models = {name: each[0] for name, each in parts.items() if len(each) == 1}
    result |= compare_runs(models, out / "comparison.png")
    cli.say(f"Results: {cli.safe(out)}")
    if options.save:
        build = "mj-build-shards", options.save, *(["--players", 3] if rules.players == 3 else [])
        cli.say(f"Games:   {cli.safe(options.save)}")
        cli.say(f"Next:    {cli.command_line(*build)}{options.data_flag}")
    return result | {"rules": rules_as_text(rules), "seed": options.seed, "results": out}


def _play(
    options: ArenaOptions, players: dict[str, "Player"], rules: "Rules", out: Path
) -> Matches:
    """If a player fails, the games so far are written to `out`."""
    from mj_agent.arena.match import BrokenOff, play_match
    from mj_engine.drivers.warm_up import REPLAYING, SIMULATING, expect_compilation

    keep_freed_memory()
    expect_compilation(*SIMULATING, *(REPLAYING if options.save else ()))
    games = options.games + -options.games % rules.players
    matches: Matches = {}
    try:
        for pair in options.pairs:
            first, second = (players[options.players[place]] for place in pair)
            with cli.Progress("Playing", games) as bar:
                matches[pair] = play_match(
                    first,
                    second,
                    games,
                    options.seed,
                    rules=rules,
                    threads=options.threads or cli.cores(),
                    until_sure=options.until_sure,
                    on_log=_saver(options, pair) if options.save else None,
                    on_progress=lambda ended, share: bar.advance(ended, fraction=share),
                )
    except BrokenOff as error:
        matches |= {pair: error.match} if error.match else {}
        if not (games := sum(match.games for match in matches.values())):
            raise MjError(str(error), {"games": 0}) from error
        if (out / "seats.parquet").exists():  # of an earlier match, which may be whole
            out = Path(tempfile.mkdtemp(prefix="broken-off-", dir=out))
        _write_tables(matches, options.players, out, may_replace=True)
        kept = f"The {games:,} games before it are in {out}."
        raise MjError(f"{error}\n{kept}", {"games": games, "results": out}) from error
    return matches


def _saver(options: ArenaOptions, pair: tuple[int, int]) -> Callable[[int, "Game"], None]:
    from mj_engine.rules.game import PlayerInfo
    from mj_etl.formats import write_game

    assert options.save
    folder, (challenger, opponent) = expanded(options.save), pair
    stem = options.title + (f"-{1 + challenger}v{1 + opponent}" if len(options.players) > 2 else "")
    suffix = {"mjlog": "mjlog", "mjai": "json"}[options.format]

    def save(number: int, game: "Game") -> None:
        seats = game.rules.players
        places = (challenger if seat == number % seats else opponent for seat in range(seats))
        named = replace(game, players=tuple(PlayerInfo(options.players[place]) for place in places))
        log, file = write_game(named, options.format), folder / f"{stem}-{number:06d}.{suffix}"
        if _holds_other(file, log):
            file = file.with_stem(f"{file.stem}-{zlib.crc32(log):08x}")
        write_bytes(file, log, durable=False)

    return save


def _holds_other(file: Path, data: bytes) -> bool:
    """The same command plays other games once a run has trained on, and the old ones are kept."""
    return file.exists() and file.read_bytes() != data


def _write_tables(matches: Matches, names: Sequence[str], out: Path, may_replace: bool) -> Path:
    """Returns their folder, which is a new one where that spares other results."""
    import polars as pl

    is_challenger, files = pl.when(pl.col("challenger")), {}
    for table in "seats", "rounds":
        parts = []
        for number, (pair, match) in enumerate(matches.items()):
            first, second = (pl.lit(cli.safe(names[place])) for place in pair)
            player = is_challenger.then(first).otherwise(second).alias("player")
            against = is_challenger.then(second).otherwise(first).alias("against")
            parts.append(getattr(match, table).with_columns(player, against, match=number))
        pl.concat(parts).write_parquet(buffer := io.BytesIO())
        files[f"{table}.parquet"] = buffer.getvalue()
    if not may_replace and any(_holds_other(out / name, data) for name, data in files.items()):
        out = Path(tempfile.mkdtemp(prefix="again-", dir=out))
    for name, data in files.items():
        write_bytes(out / name, data)
    return out


def main(argv: Sequence[str] | None = None) -> int:
    arguments = list(sys.argv[1:] if argv is None else argv)
    if {"--until-sure", "--until_sure"}.intersection(arguments):
        arguments.insert(0, "--games=40000")  # of a repeated flag the last counts
    return cli.run("mj-arena", ArenaOptions, command, arguments)

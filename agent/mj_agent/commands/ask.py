"""mj-ask 6678m3445p4567s44z --dora 2z"""

import re
import sys
import textwrap
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Annotated, Any, Literal

import tyro
from rich.cells import cell_len

from mj_agent.asking.notation import read_wind
from mj_agent.coach.wording import move_in_words, round_in_words
from mj_agent.commands.searching import SearchOptions
from mj_agent.model.starters import STARTERS, check_players
from mj_agent.search.worth import with_value_joined, worth_of
from mj_common import cli
from mj_common.errors import MjError, UsageError
from mj_common.language import msg, sentences, translated
from mj_crawler.etiquette import TENHOU
from mj_engine.hand.tiles import format_tiles, parse_tiles
from mj_engine.rules.ruleset import Rules, usual_rules
from mj_etl.formats.rules_file import load_rules

if TYPE_CHECKING:
    from mj_agent.asking.answer import Answer, Wait
    from mj_agent.asking.question import Question
    from mj_agent.coach.judgement import Judgement
    from mj_agent.model.model import Model
    from mj_agent.search.sight import Sight

Repeated = Annotated[tuple[str, ...], tyro.conf.UseAppendAction]
Tiles = Annotated[Repeated, tyro.conf.arg(metavar="TILE")]
SeatTiles = Annotated[Repeated, tyro.conf.arg(metavar="[SEAT:]TILES")]
Wind = Annotated[str | None, tyro.conf.arg(metavar="WIND")]
_BAR, _EXPLAINED = 12, 3
_VERDICTS = {
    "style": msg("as good"),
    "unclear": msg("too close to call"),
    "mistake": msg("a mistake"),
}
_SEATS = msg("east seat"), msg("south seat"), msg("west seat"), msg("north seat")


@tyro.conf.configure(tyro.conf.DisallowNone)
@dataclass
class AskOptions(SearchOptions):
    """Ask what to discard, or whether to call. A SEAT is a wind, or self, right, across or left."""

    hand: Annotated[tuple[str, ...], tyro.conf.Positional, tyro.conf.arg(metavar="HAND")] = ()
    """The hand with its drawn tile, as in 6678m3445p4567s44z or m34p456s22345z1,p999-, or a
    tenhou.net/2 address."""
    dora: Tiles = ()
    """The dora itself."""
    indicator: Tiles = ()
    """Or the tile that points at it."""
    model: str | None = None
    """A checkpoint or a run folder. By default `starter`, or `starter3` for three players."""
    rules: Annotated[str | None, tyro.conf.arg(metavar="PRESET|FILE")] = None
    """Such as majsoul or tenhou3. By default Tenhou's."""
    players: Literal[3, 4] | None = None
    """By default as --rules or the model has it."""
    drawn: Annotated[str | None, tyro.conf.arg(metavar="TILE")] = None
    """The tile just drawn."""
    offered: Annotated[str | None, tyro.conf.arg(metavar="[SEAT:]TILE")] = None
    """Or a discard that the hand could call or win on, by default from the left."""
    log: Annotated[str | None, tyro.conf.arg(metavar="FILE")] = None
    """Start from a position of this game. The other flags then change it."""
    at: Annotated[str | None, tyro.conf.arg(metavar="ADDRESS")] = None
    """That position, as a review's page has it after its #, such as 3.41."""
    seat: Wind = None
    """Your wind; by default south. With --log, who decides: a wind, a number or a name."""
    round: Wind = None
    """Such as E or S4; by default East 1."""
    turn: int | None = None
    """Your discards so far, plus 1; by default what is usual for the hand's shanten."""
    scores: Annotated[tuple[str, ...], tyro.conf.arg(metavar="POINTS")] = ()
    """Of east, south, west and north, in points, hundreds or thousands."""
    honba: int | None = None
    """Repeat counters."""
    meld: SeatTiles = ()
    """A meld, by default your own. A closed kan stands in brackets: [1111z]."""
    river: SeatTiles = ()
    """Discards in order, without the called ones. A star follows a riichi: right:1z9m4p*2s."""
    riichi: Annotated[Repeated, tyro.conf.arg(metavar="SEAT")] = ()
    """A seat that is in riichi."""
    kita: Annotated[Repeated, tyro.conf.arg(metavar="[SEAT:]COUNT")] = ()
    """With three players: the norths that a seat has set aside, by default your own."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if bool(self.log) != bool(self.at):
            raise UsageError(msg("--log and --at go together, as in --log game.mjlog --at 3.41."))
        if not (self.hand or self.log):
            raise UsageError(msg("Give a hand, as in 6678m3445p4567s44z, or --log and --at."))

    def facts(self) -> dict[str, Any]:
        """Those that were given, as `read_question` takes them."""
        plain = ("drawn", "offered", "seat", "round", "turn", "honba", "riichi")
        typed = re.sub(r"(?<![\d,])(\d{1,3}),(\d00)(?!,?\d)", r"\1\2", " ".join(self.scores))
        scores = re.split(r"[\s,;/]+", typed.strip()) if self.scores else []
        if not all(re.fullmatch(r"-?\d{1,8}(\.\d{1,3})?", score) for score in scores):
            raise ValueError(msg("scores are numbers of points, as in 25000 24000 26000 25000"))
        counts = {seat: "".join(parts).strip() for seat, parts in _by_seat(self.kita).items()}
        if not all(count.isdecimal() and len(count) == 1 for count in counts.values()):
            raise ValueError(msg("--kita takes one count for a seat, as in 2 or left:1"))
        facts = {name: getattr(self, name) for name in plain} | {
            "hand": " ".join(self.hand),
            "dora": " ".join(self.dora),
            "indicator": " ".join(self.indicator),
            "scores": list(map(float, scores)) or None,
            "kita": {seat: int(count) for seat, count in counts.items()},
            "melds": _by_seat(self.meld),
            "rivers": {seat: " ".join(parts) for seat, parts in _by_seat(self.river).items()},
        }
        return {name: fact for name, fact in facts.items() if fact or fact == 0}


def _by_seat(texts: Sequence[str]) -> dict[str, list[str]]:
    parts: dict[str, list[str]] = {}
    for text in texts:
        seat, _, tiles = text.replace("：", ":").rpartition(":")
        parts.setdefault(seat or "self", []).append(tiles)
    return parts


def command(options: AskOptions) -> cli.Result:
    from mj_agent.asking.question import Question, read_question
    from mj_engine.drivers.warm_up import ASKING, expect_compilation

    rules = load_rules(options.rules) if options.rules else None
    if rules and options.players not in (None, rules.players):
        slots = {"rules": options.rules, "count": options.players}
        raise UsageError(msg("--rules {rules} is not for {count} players.", **slots))
    model = _load_model(options.model) if options.model else None
    try:
        if options.log:
            position, rules = _from_log(options, options.log, rules)
        else:
            rules = rules or usual_rules(options.players or (model.players if model else 4))
            position = read_question(**options.facts(), rules=rules)
        worth = worth_of(options.value, rules)
        expect_compilation(*ASKING)  # before torch, whose import the helper need not wait for

        from mj_agent.asking.answer import Asked, advise
        from mj_agent.search.searcher import load_searcher

        asked = Asked.of(position) if isinstance(position, Question) else Asked.at(position)
    except ValueError as error:
        raise UsageError(msg("{cause}.", cause=error)) from error
    model = model or _load_model(STARTERS[rules.players])
    check_players(options.model, model.players, rules.players)
    searcher = load_searcher(rules.players, options.coach, options.device)
    _print(given := advise(asked, model, searcher, options.effort, worth))
    return asdict(given)


def _load_model(name: str) -> "Model":
    import torch

    from mj_agent.model.checkpoint import load_model

    torch.set_num_threads(1)  # on a busy machine, threads would only wait for each other
    return load_model(name)


def _from_log(
    options: AskOptions, name: str, rules: Rules | None
) -> tuple["Question | Sight", Rules]:
    from mj_agent.asking.logged import position_at
    from mj_agent.review.source import find_games, find_seat, read_game
    from mj_engine.drivers.warm_up import SPECTATING, expect_compilation

    logs, failures = find_games([name], options.folder, TENHOU)
    if not logs:
        raise MjError(failures[0])
    if len(logs) > 1:
        raise UsageError(msg("{path} holds several games. Name one.", path=name))
    game, _, hidden = read_game(logs[0], rules)
    if options.players not in (None, game.rules.players):
        slots = {"path": name, "count": options.players}
        raise UsageError(msg("{path} is not a game of {count} players.", **slots))
    changes, seats, wind = options.facts(), set(range(game.rules.players)) - hidden, None
    if seat := changes.pop("seat", None):
        try:
            wind = read_wind(seat)
        except ValueError:
            seats &= {find_seat(game, seat, logs[0].source)}
    expect_compilation(*SPECTATING)
    return position_at(game, options.at or "", sorted(seats), wind, changes), game.rules


def _print(answer: "Answer") -> None:
    slots = {"hand": answer.hand, "dora": " ".join(answer.dora) or msg("not given")}
    slots |= {"round": round_in_words(answer.round), "seat": _SEATS[answer.seat]}
    cli.say(msg("{hand}   dora {dora}   {round}, {seat}, turn {turn}", turn=answer.turn, **slots))
    if answer.offered:
        cli.say()
        widths, offered = (-16, -_BAR - 7, 5, 5), msg("{tile} is offered", tile=answer.offered)
        _row(widths, offered, msg("policy"), msg("cost"), "±")
        for move in answer.moves:
            costs = f"{move.cost:.3f}", f"{move.margin:.3f}"
            _row(widths, _words(move), _bar(move.chance or 0), *costs)
    else:
        _print_discards(answer)
    _print_costs(answer)


def _row(widths: Sequence[int], *cells: object) -> None:
    """A width below 0 aligns to the left. A Chinese character takes two columns."""
    padded = []
    for text, width in zip(map(translated, cells), widths, strict=True):
        padding = " " * (abs(width) - cell_len(text))
        padded.append(padding + text if width > 0 else text + padding)
    cli.say("  ".join(padded))


def _bar(share: float) -> str:
    return f"{'█' * round(_BAR * share):·<{_BAR}} {share:6.1%}"


def _paragraph(*texts: str | None) -> None:
    cli.say("\n" + translated(sentences(*texts)))


def _print_discards(answer: "Answer") -> None:
    if answer.can_win:
        _paragraph(msg("This hand is complete, and can win by tsumo."))
    if answer.kita is not None:
        _paragraph(msg("The policy of kita is {share}.", share=f"{answer.kita:.1%}"))
    cli.say()
    widths, headings = (-7, -_BAR - 7, 5, 5, 7, 5, 0), (msg("discard"), msg("policy"), msg("cost"))
    _row(widths, *headings, "±", msg("shanten"), msg("tiles"), msg("accepts"))
    for each in answer.discards:
        facts = f"{each.cost or 0:.3f}", f"{each.margin or 0:.3f}", each.shanten, each.acceptance
        accepts = format_tiles(parse_tiles("".join(each.accepted)))
        _row(widths, each.tile, _bar(each.probability), *facts, accepts)
    for each in (each for each in answer.discards if each.waits):
        after = msg("After {tile}", tile=each.tile)
        after = msg("After {tile}, furiten", tile=each.tile) if each.furiten else after
        share = None if each.riichi is None else f"{each.riichi:.1%}"
        _paragraph(after, share and msg("(policy of riichi {share})", share=share))
        for wait in each.waits:
            cli.say("  " + translated(_wait_line(wait)))


def _print_costs(answer: "Answer") -> None:
    best, *others = answer.moves
    is_quiet = any((each.choice, each.tiles) == ("riichi", best.tiles) for each in others)
    quiet = msg("Stay quiet.") if is_quiet and best.choice == "discard" else None
    _paragraph(msg("Best move: {move}.", move=_words(best)), quiet, answer.standings)
    if not best.playouts:
        cli.say(
            msg("Nothing was played out, so this is a model's opinion and the costs are guesses.")
        )
    # A move with few playouts may look cheap by chance.
    for move in sorted(others, key=lambda move: move.cost + move.margin)[:_EXPLAINED]:
        cost = msg("{cost} ± {margin} places", cost=f"{move.cost:.3f}", margin=f"{move.margin:.3f}")
        if move.playouts and (points := round(move.points, -1)) > 0:
            cost = msg("{places} and {points} points", places=cost, points=f"{points:,}")
        verdict = msg("only the model's opinion") if move.is_opinion else _VERDICTS[move.verdict]
        _paragraph(
            msg("{move} costs {cost}: {verdict}.", move=_words(move), cost=cost, verdict=verdict)
        )
        but = [msg("But: {reason}", reason=move.but)] if move.but else []
        for text in map(translated, [*(reason["text"] for reason in move.reasons), *but]):
            # textwrap breaks only at spaces, so the terminal is left to break Chinese characters.
            lines = textwrap.wrap(text, 98) if text.isascii() else [text]
            cli.say("\n".join(f"  {line}" for line in lines))


def _words(move: "Judgement") -> str:
    if move.choice == "discard":
        # Translators: a discard, as in "5p costs 0.02".
        return msg("{tile}", tile=move.tiles[0])
    return move_in_words(move.choice, *move.tiles)


def _wait_line(wait: "Wait") -> str:
    def value(points: int | None, han: int) -> str:
        return msg("{points} ({han} han)", points=f"{points:,}", han=han) if han else msg("no yaku")

    ron = value(wait.points, wait.han)
    if wait.riichi_han:
        declared = value(wait.riichi_points, wait.riichi_han)
        ron = msg("{quiet}, with riichi {value}", quiet=ron, value=declared)
    return msg("{tile}, {count} left: ron {value}", tile=wait.tile, count=wait.left, value=ron)


def main(argv: Sequence[str] | None = None) -> int:
    arguments = with_value_joined(sys.argv[1:] if argv is None else argv)
    return cli.run("mj-ask", AskOptions, command, arguments)

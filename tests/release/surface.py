"""Record what this version offers to its users: python -m tests.release.surface NAME

A record in frozen/ is never made again or edited. See docs/storage.md.
Only the public API and the commands are used here, so that this runs on any release.
"""

import ast
import contextlib
import dataclasses
import enum
import inspect
import io
import json
import os
import pkgutil
import re
import runpy
import shlex
import sys
import tempfile
import tomllib
import typing
from collections import defaultdict
from functools import partialmethod
from importlib import import_module
from pathlib import Path
from unittest import mock

import numpy as np

import mj_agent
from mj_agent import Moves, Questions, load_model, load_player
from mj_engine import TILE_NAMES, Choice, Rules, Simulator
from mj_etl import write_game
from tests.crawler.stand_in import StandIn, tiny_logs

FROZEN = Path(__file__).with_name("frozen")
CHECKOUT = Path(mj_agent.__file__).parents[2]
EAST_ONLY = Rules(hanchan=False)
NEAR_TIE = "?"

_PROTOCOLS = ("__call__", "__contains__", "__enter__", "__getitem__", "__iter__", "__len__")
_CHIS = [Choice.CHI_LOW, Choice.CHI_MIDDLE, Choice.CHI_HIGH]
_SEEDS = (0, 1, 47)  # the last deals a game of the validation split
_GAME_ID = "2024010112gm-00a1-0000-{:08x}"
_GAME = _GAME_ID.format(0)
_RUN = (
    "--seed 1 --device cpu --precision fp32 --compile off --checkpoint-seconds 60 "
    "--shards data/shards --optimizer adamw --learning-rate 0.001 --clip 1 --average 0.9 "
    "--hidden-weight 0.1 --value-weight 0.1 --batch-size 32 --steps 2"
)
# In order: each may read what an earlier one wrote.
_EXAMPLES = (
    "mj-crawl --recent --dry-run --base-url SITE --delay 0 --data crawled",
    "mj-crawl --recent --base-url SITE --delay 0 --data crawled",
    "mj-import logs",
    "mj-convert logs --to mjai --out converted",
    "mj-build-shards --workers 1",
    "mj-inspect summary",
    "mj-inspect verify",
    f"mj-inspect show {_GAME} 0 0 2",
    "mj-inspect report",
    f"mj-train all --name all {_RUN} --preset tiny --width 8 --residual-blocks 1 "
    "--transformer-blocks 0 --attention-heads 1 --expansion 2 --compression 0 --accumulate 1 "
    "--symmetries 6 --warmup 0.1 --decay 0.5 --weight-decay 0.1 --log-steps 1 "
    "--validation-rows 64 --without dora --where 'turn > 1'",
    f"mj-rl ppo --name ppo --init data/runs/all {_RUN} --rollout 64 --tables 8 --actors 0 "
    "--actor-device cpu --iterations 1 --trial-games 8 --cloning-rows 8 "
    "--learn all --reward points --places 3,1,-1,-3 "
    "--win-bonus 1 --deal-in-penalty 1 --shanten-bonus 1 --scale-returns on --discount 1 "
    "--trace 0.9 --passes 1 --clip-ratio 0.1 --critic-learning-rate 0.01 --critic-warmup 0 "
    "--memory 0 --entropy-bonus 0.01 --adapt-entropy on --entropy-fall 0.1 --entropy-reset 0.9 "
    "--teacher-weight 0.1 --teacher-value-weight 0.1 --cloning-weight 0.1 --teacher-share 0.1 "
    "--pool-share 0.1",
    "mj-eval starter --device cpu",
    "mj-eval starter --device cpu --problems problems.csv",
    "mj-arena rule random 50%rule,50%random --games 4 --length east --threads 1",
    "mj-ask 123m456p789s1122z5m --dora 2z",
    f"mj-review logs/{_GAME}.mjlog --seat 0",
    "mj-bot 0 --seed 0",
    "mj-import missing",
)


def api():
    """Each name in an `__all__`, and each member of those, with its parameters or its value."""
    exports = {}
    for source in sorted(CHECKOUT.glob("[!.]*/mj_*/**/*.py")):
        if re.search(rb"^__all__\b", source.read_bytes(), re.MULTILINE):
            _, *parts = source.relative_to(CHECKOUT).with_suffix("").parts
            module = import_module(".".join(parts).removesuffix(".__init__"))
            exports |= {f"{module.__name__}.{n}": getattr(module, n) for n in module.__all__}
    found = {}
    for path, thing in exports.items():
        found |= _described(path, thing)
        if inspect.isfunction(thing):  # what it returns may have no public name
            found |= _members(f"{path}()", inspect.signature(thing).return_annotation)
    return found


def _described(path, thing):
    if inspect.isclass(thing) and issubclass(thing, enum.Enum):
        return {f"{path}.{name}": each.value for name, each in thing.__members__.items()}
    if inspect.isclass(thing):
        errors = [base for base in thing.__mro__[1:] if issubclass(base, Exception)]
        caught = {f"{path} is a {error.__name__}": None for error in errors}
        return {path: _parameters(thing)} | caught | _members(path, thing)
    if typing.get_origin(thing) is typing.Literal:
        return {f"{path}[{choice}]": None for choice in typing.get_args(thing)}
    if callable(thing):
        return {path: _parameters(thing)}
    if isinstance(thing, dict):
        return {f"{path}[{key}]": None for key in thing}
    return _members(path, type(thing)) or {path: repr(thing)}


def _members(path, cls):
    """What the project's own classes declare or assign to `self`. Only methods have a value."""
    names = set()
    for base in getattr(cls, "__mro__", ()):
        if base.__module__.startswith("mj_"):
            names |= {*vars(base), *inspect.get_annotations(base)}
            for node in ast.walk(ast.parse(inspect.getsource(base))):
                match node:
                    case ast.Attribute(ast.Name("self"), name, ast.Store()):
                        names.add(name)
    members = {}
    for name in sorted(name for name in names if not name.startswith("_") or name in _PROTOCOLS):
        member = getattr(cls, name, None)
        is_method = inspect.isfunction(member) or inspect.ismethod(member)
        members[f"{path}.{name}"] = _parameters(member) if is_method else None
    if hasattr(cls, "_fields"):  # a named tuple is also unpacked
        members[f"{path}._fields"] = " ".join(cls._fields)
    return members


def _parameters(function):
    """As they are written in a `def`, without annotations."""
    written = []
    for parameter in inspect.signature(function).parameters.values():
        if parameter.kind is parameter.KEYWORD_ONLY and not any("*" in each for each in written):
            written.append("*")
        bare = str(parameter.replace(annotation=parameter.empty, default=parameter.empty))
        is_required = parameter.default is parameter.empty
        written.append(bare if is_required else f"{bare}={_default(parameter.default)}")
    return [each for each in written if each != "self"]


def _default(value):
    if dataclasses.is_dataclass(value) and value == type(value)():  # it may gain fields
        return f"{type(value).__name__}()"
    if isinstance(value, tuple):  # a long one, such as all the features, may grow too
        return f"({', '.join(map(_default, value)) if len(value) < 10 else '...'})"
    text = repr(value)
    return type(value).__name__ if " at 0x" in text else text


def commands():
    scripts = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]["scripts"]
    mains = {name: pkgutil.resolve_name(target) for name, target in scripts.items()}
    return mains | {"python -m mj_trainer": _run_trainer_module}


def _run_trainer_module(arguments):
    with mock.patch.object(sys, "argv", ["mj_trainer", *arguments]):
        try:
            runpy.run_module("mj_trainer", run_name="__main__")
        except SystemExit as stop:
            return stop.code


def _call(main, arguments, stdin=b""):
    with (
        contextlib.redirect_stdout(io.StringIO()) as output,
        contextlib.redirect_stderr(io.StringIO()) as said,
        mock.patch.object(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin))),
    ):
        return main(arguments), output.getvalue(), said.getvalue()


def flags(main):
    """Each `--flag`, `--flag=choice` and positional `=choice` that heads a line of the help."""
    code, text, _ = _call(main, ["--help-all"])
    if code or "--json" not in text:
        _, text, _ = _call(main, ["--help"])
    found = []
    entry = r"^[│| ] {0,3}(?:-\w, )?(--\w[\w.-]*)?(?: ?\[?\{(.*?)\})?"
    for flag, choices in re.findall(entry, re.sub(r"\x1b\[[\d;]*m", "", text), re.MULTILINE):
        found += [flag, *(f"{flag}={choice}" for choice in re.findall(r"[^,\s]+", choices))]
    return sorted(set(found) - {""})


def json_keys(examples):
    """Run these commands in an empty folder. The keys of each one's JSON, and of each config."""
    mains, keys = commands(), {}
    one_round = partialmethod(Simulator.__init__, rounds=1)  # whole games would take a minute
    with (
        tempfile.TemporaryDirectory() as folder,
        contextlib.chdir(folder),
        contextlib.closing(StandIn()) as site,
        mock.patch.dict(os.environ, MJ_DATA="data", XDG_STATE_HOME=folder, no_proxy="127.0.0.1"),
    ):
        site.publish(tiny_logs("20240101", 2), "recent")
        events = _write_inputs()
        for example in examples:
            name, *arguments = shlex.split(example.replace("SITE", site.url))
            arguments += ["--playouts", "600"] if name in ("mj-ask", "mj-review") else []
            with mock.patch.object(Simulator, "__init__", one_round):
                code, output, said = _call(mains[name], [*arguments, "--json"], stdin=events)
            assert bool(code) == ("missing" in arguments), f"{example}\n{said}"
            keys[example] = _key_tree([json.loads(line) for line in output.splitlines()])
        for config in sorted(Path().glob("data/runs/*/config.json")):
            keys[config.as_posix()] = _key_tree([json.loads(config.read_bytes())])
    return keys


def _write_inputs():
    """Logs, and a problem with a wrong answer. Returns a game's first events, for the bot."""
    simulator = Simulator(_SEEDS, tables=len(_SEEDS), rules=EAST_ONLY, record=True)
    player, games = load_player("rule"), {}
    while len(simulator.pending):
        ended = simulator.step(*player.decide(Questions.of(simulator.pending)))
        games.update(zip(ended.games["game"].tolist(), ended.logs, strict=True))
    Path("logs").mkdir()
    for number, game in games.items():
        Path("logs", f"{_GAME_ID.format(number)}.mjlog").write_bytes(write_game(game, "mjlog"))
    Path("problems.csv").write_text("hand,dora,answer\n123m456p789s1122z5m,2z,8s\n")
    return b"".join(write_game(games[0], "mjai").splitlines(keepends=True)[:3])


def _key_tree(values):
    """The keys that any of these has, each with the keys below it. Lists are looked through."""
    below, values = defaultdict(list), list(values)
    for value in values:
        if isinstance(value, list):
            values += value
        elif isinstance(value, dict):
            for key, item in value.items():
                below[key].append(item)
    return {key: _key_tree(items) for key, items in below.items()}


def starter_moves(recorded=None, name="starter"):
    """The moves of each seat of three seeded games, which follow the `recorded` ones if given.

    Without those, a move that another CPU's rounding could change is marked with NEAR_TIE.
    """
    player, model = load_player(name, device="cpu"), load_model(name)
    simulator, moves = Simulator(range(3), tables=3, rules=EAST_ONLY), defaultdict(list)
    while len(pending := simulator.pending):
        choices, tiles, _ = player.decide(Questions.of(pending))
        prediction = None if recorded else model.predict(pending.features, pending.actions)
        for row, game in enumerate(pending.game):
            seat = f"game {game}, seat {pending.actions['seat'][row]}"
            move = _move_name(Choice(choices[row]), tiles[row])
            if recorded:
                choices[row], tiles[row] = _move_of(recorded[seat][len(moves[seat])])
            elif _is_near_tie(prediction, row):
                move += NEAR_TIE
            moves[seat].append(move)
        simulator.step(*Moves.of(choices, tiles))
    return dict(sorted(moves.items()))


def _move_name(choice, tile):
    if choice == Choice.DISCARD:
        return TILE_NAMES[tile]
    name = choice.name.lower()
    return f"{name}:{TILE_NAMES[tile]}" if choice in (Choice.RIICHI, Choice.KAN) else name


def _move_of(name):
    choice, _, tile = name.removesuffix(NEAR_TIE).rpartition(":")
    if tile in TILE_NAMES:
        return Choice[choice.upper() or "DISCARD"], TILE_NAMES.index(tile)
    return Choice[tile.upper()], 0


def _is_near_tie(prediction, row):
    """Between sorts of move, between the runs of a chi, or between tiles."""
    choices, tiles = prediction.choice_probabilities()[row], defaultdict(list)
    for (choice, _), probability in prediction.move_probabilities(row).items():
        tiles[choice].append(probability)
    sorts = [choices[_CHIS].sum(), *np.delete(choices, _CHIS)]
    contests = (sorted([0, *each]) for each in (sorts, choices[_CHIS], *tiles.values()))
    return any(second > 0.99 * best for *_, second, best in contests)


def record(file):
    if file.exists():
        raise SystemExit(f"{file} is frozen. Choose another name.")
    parts = {
        "api": api(),
        "flags": {name: flags(main) for name, main in commands().items()},
        "keys": json_keys(_EXAMPLES),
        "starter": {seat: " ".join(moves) for seat, moves in starter_moves().items()},
    }
    texts = []
    for name, part in parts.items():  # an entry a line
        lines = (f"  {json.dumps(key)}: {json.dumps(value)}" for key, value in part.items())
        texts.append(f' "{name}": {{\n' + ",\n".join(lines) + "\n }")
    file.write_text("{\n" + ",\n".join(texts) + "\n}\n")


if __name__ == "__main__":
    (name,) = sys.argv[1:]
    record(FROZEN / f"{name}.json")

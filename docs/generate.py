"""Writes the pages' reference sections from the code's declarations: make docs"""

import ast
import inspect
import json
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import MISSING, Field, fields, is_dataclass
from enum import Enum
from importlib.metadata import distribution
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Any, Literal, get_args, get_origin
from unittest import mock

import tyro

from mj_agent.model import checkpoint
from mj_agent.search import coach
from mj_common import cli
from mj_datasets.shards import manifest, samples
from mj_datasets.store import logs as store
from mj_engine import FEATURES, HIDDEN, RULESETS, Choice, Ending, EventType, Rules
from mj_trainer.run import folder as runs

DOCS = Path(__file__).parent
MARK = "<!-- `make docs` writes the rest of this page. -->\n"


def commands() -> str:
    sections = []
    for script in sorted(distribution("mjforge").entry_points, key=lambda script: script.name):
        with mock.patch.object(cli, "run") as run:
            script.load()([])
        options = run.call_args.args[1]
        summary = inspect.cleandoc(options.__doc__).partition("\n\n")[0]
        table = _table(("Argument", "Default", "Meaning"), _arguments(options))
        sections.append(f"## {script.name}\n\n{summary}\n\n{table}")
    return "\n".join(sections)


def storage() -> str:
    formats = {"Log store": store, "Shards": manifest, "Checkpoint": checkpoint, "Run": runs}
    formats["Coach"] = coach
    versions = [(name, module.VERSION) for name, module in formats.items()]
    records = [(f"`{name}.npy.zst`", _record(dtype)) for name, dtype in samples.ARRAYS.items()]
    codes = {"`choice`": Choice, "An event's `type`": EventType, "An ending": Ending}
    objects = {
        "The dataset": json.loads(manifest.Manifest((), ()).to_bytes()),
        "Each of `shards`": [each.name for each in fields(manifest.Shard)],
        "Each of `files`": [each.name for each in fields(manifest.File)],
    }
    keys = [(name, ", ".join(f"`{key}`" for key in each)) for name, each in objects.items()]
    tables = {
        "Versions": _table(("Format", "Version"), versions),
        "The store's tables": _table(("Table", "Columns"), _store_tables()),
        "The manifest's keys": _table(("Object", "Keys"), keys),
        "A sample's arrays": _table(("Member", "Fields"), records),
        "Codes": _table(("Field", "Values"), [(name, _codes(c)) for name, c in codes.items()]),
    }
    return "\n".join(f"## {title}\n\n{table}" for title, table in tables.items())


def features() -> str:
    planes = len(FEATURES.plane_channels(FEATURES.names).strip)
    scalars = len(FEATURES.scalar_channels(FEATURES.names).byte)
    sections = [
        f"## Sizes\n\nA packed row has {FEATURES.width} bytes, and its hidden labels "
        f"{HIDDEN.width}.\nIt expands to 34 × {planes} plane channels and {scalars} scalar ones.\n"
    ]
    seats = {1: "", 3: "opponents", 4: "all"}
    for title, declared in (
        ("Planes", FEATURES.planes),
        ("Scalars", FEATURES.scalars),
        ("Hidden labels", [*HIDDEN.planes, *HIDDEN.scalars]),
    ):
        rows = ((f"`{f.name}`", seats[f.seats], f.maximum, f.meaning) for f in declared)
        sections.append(f"## {title}\n\n" + _table(("Name", "Seats", "Most", "Meaning"), rows))
    return "\n".join(sections)


def rules() -> str:
    def row(field: Field[Any]) -> tuple[str, str, str, str]:
        presets = defaultdict(list)
        for name, preset in RULESETS.items():
            if (value := getattr(preset, field.name)) != field.default:
                presets[json.dumps(value)].append(name)
        others = "; ".join(f"`{value}` in {', '.join(names)}" for value, names in presets.items())
        return f"`{field.name}`", f"`{json.dumps(field.default)}`", others, _meaning(Rules, field)

    headings = "Field", "In tenhou", "In other presets", "Meaning"
    return f"## The fields\n\n{_table(headings, map(row, fields(Rules)))}"


PAGES: dict[str, Callable[[], str]] = {
    "commands.md": commands,
    "features.md": features,
    "rules.md": rules,
    "storage.md": storage,
}


def current(page: str) -> str:
    """The page as it should be."""
    head, mark, _ = (DOCS / page).read_text("utf-8").partition(MARK)
    return f"{head}{mark}\n{PAGES[page]()}"


def _table(headings: tuple[str, ...], rows: Iterable[tuple[Any, ...]]) -> str:
    lines = [" | ".join(map(str, row)) for row in rows]
    top = f"| {' | '.join(headings)} |\n|{'---|' * len(headings)}\n"
    return top + "".join(f"| {line} |\n" for line in lines)


def _arguments(options: type) -> Iterator[tuple[str, str, str]]:
    for each in sorted(fields(options), key=lambda each: not _is_positional(each.type)):
        if is_dataclass(each.default_factory):  # a group of flags
            yield from _arguments(each.default_factory)
        elif each.name not in ("json", "data"):
            yield _flag(each), _default(each), _meaning(options, each)


def _meaning(options: type, field: Field[Any]) -> str:
    """Python keeps no string that follows a field, so those are read from the source."""
    for mark in getattr(field.type, "__metadata__", ()):
        if getattr(mark, "help", None):
            return mark.help
    for base in (each for each in options.__mro__[:-1] if each.__module__ != "types"):
        (definition,) = ast.parse(inspect.getsource(base)).body
        for first, second in pairwise(definition.body):
            if isinstance(first, ast.AnnAssign) and first.target.id == field.name:
                return " ".join(second.value.value.split())
    raise KeyError(field.name)


def _is_positional(annotation: Any) -> bool:
    return get_origin(annotation) is Annotated and tyro.conf.Positional in annotation.__metadata__


def _choices(annotation: Any) -> list[str]:
    if get_origin(annotation) is Literal:
        return list(map(str, get_args(annotation)))
    return [choice for part in get_args(annotation) for choice in _choices(part)]


def _flag(field: Field[Any]) -> str:
    name = field.name.upper() if _is_positional(field.type) else f"--{field.name.replace('_', '-')}"
    return f"`{name}` {', '.join(_choices(field.type))}".strip()


def _default(field: Field[Any]) -> str:
    is_unset = field.default in (MISSING, None, ()) or field.default is False
    return "" if is_unset else f"`{field.default}`"


def _store_tables() -> Iterator[tuple[str, str]]:
    with (
        tempfile.TemporaryDirectory() as folder,
        store.LogStore(Path(folder, "logs.sqlite"), write=True) as logs,
    ):
        sql = "SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT LIKE 'sqlite%'"
        for (table,) in logs.query(sql):
            columns = logs.query("SELECT name, lower(type) FROM pragma_table_info(?)", [table])
            yield f"`{table}`", ", ".join(f"`{name}` {type}" for name, type in columns)


def _record(dtype: Any) -> str:
    if not dtype.names:
        return f"Packed rows of {dtype}"
    return ", ".join(
        f"`{name}` " + " × ".join(map(str, (dtype[name].base, *dtype[name].shape)))
        for name in dtype.names
    )


def _codes(names: type[Enum]) -> str:
    return ", ".join(f"{each.value} `{each.name.lower()}`" for each in names)


if __name__ == "__main__":
    for name in PAGES:
        (DOCS / name).write_text(current(name), "utf-8", newline="\n")

"""A condition in SQL, made to say what was meant, or refused where that cannot be told."""

import re
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from typing import Any, ClassVar, get_args

import polars as pl
from sqlglot import Dialect, exp, parse_one, parser
from sqlglot.errors import SqlglotError

from mj_common.errors import BadValue
from mj_common.tenhou_id import Room
from mj_datasets.indexing.wait_shapes import WaitShape
from mj_datasets.shards.manifest import SPLITS
from mj_engine import RULESETS, TILE_NAMES, Choice, Ending
from mj_engine.hand.tiles import KINDS, TILES, WIND_NAMES
from mj_engine.hand.yaku_list import Yaku
from mj_engine.rules.events import SEATS
from mj_engine.rules.ruleset import spelled, unspelled, usual_rules

_COMPARISONS = (exp.EQ, exp.NEQ, exp.LT, exp.LTE, exp.GT, exp.GTE, exp.In, exp.Between)
_EQUALITIES = (exp.EQ, exp.NEQ, exp.In, exp.NullSafeEQ, exp.NullSafeNEQ)
_BITWISE = (exp.BitwiseAnd, exp.BitwiseOr)
_PARTS = ("starts_with", "ends_with")
_NUMBER, _TEXT, _TRUTH, _DATE = "a number", "text", "true or false", "a date"
_VALUES: dict[str, Sequence[Any]] = {
    **dict.fromkeys(("tile", "offered", "waits"), TILE_NAMES[:KINDS]),
    **dict.fromkeys(("seat", "dealer", "winner", "loser", "payer", "against"), range(SEATS)),
    **dict.fromkeys(("offered_by", "riichi_seats"), range(SEATS)),
    **dict.fromkeys(("number", "final_rank", "place"), range(1, SEATS + 1)),
    "choice": [*Choice.__members__],
    "ending": [*Ending.__members__][1:],
    "passed": ("chi", "pon", "kan", "win"),
    "room": get_args(Room),
    "ruleset": [*RULESETS],
    "split": SPLITS,
    "wait_shape": [*WaitShape.__members__],
    **dict.fromkeys(("wind", "seat_wind"), WIND_NAMES),
    "winning_tile": TILE_NAMES[:TILES],
    "yaku": [*Yaku.__members__],
}
_DAY = re.compile(r"\d{4}-\d\d-\d\d")


class _AsWritten(Dialect):
    """Functions are polars' business, and sqlglot would translate those that it knows."""

    class Parser(parser.Parser):
        FUNCTIONS: ClassVar[dict[str, Any]] = {}


def column_names(condition: str) -> list[str]:
    return [column.name for column in _parsed(condition).find_all(exp.Column)]


def _parsed(condition: str) -> exp.Expr:
    """In which `win.han` is the name of one column."""
    try:
        tree = exp.Paren(this=parse_one(condition, _AsWritten, into=exp.Condition))
    except (SqlglotError, RecursionError) as error:
        raise pl.exceptions.SQLSyntaxError("it is not a condition in SQL") from error
    for column in [each for each in tree.find_all(exp.Column) if each.table]:
        column.replace(exp.column(f"{column.table}.{column.name}", quoted=True))
    return tree


def as_meant(condition: str, rows: pl.LazyFrame) -> str:
    """The SQL that picks from these rows what the condition means. Raises BadValue."""
    tree = _parsed(condition)
    for fault in _misreadings(tree, rows):
        raise BadValue(fault)
    for comparison in [*tree.find_all(exp.Predicate, exp.Anonymous)]:
        _settle_values(comparison)
    negations: list[exp.Expr] = [*tree.find_all(exp.Not, exp.NEQ, exp.Like, exp.ILike)]
    for node in reversed(negations):
        # What is not true is false, so that a condition and its opposite share out all rows.
        if isinstance(node, exp.Not):
            node.replace(_is_not_true(node.this))
        elif isinstance(node, exp.NEQ):
            node.replace(_is_not_true(exp.EQ(**node.args)))
        elif node.args.pop("negate", False):
            node.replace(_is_not_true(node.copy()))
    return tree.sql(_AsWritten)


def _is_not_true(condition: exp.Expr) -> exp.Expr:
    return exp.Paren(this=exp.Not(this=exp.Coalesce(this=condition, expressions=[exp.false()])))


def _misreadings(tree: exp.Expr, rows: pl.LazyFrame) -> Iterator[str]:
    """What is wrong with a condition on these rows, and what to write in its place."""
    for node in tree.find_all(*_COMPARISONS, *_BITWISE, exp.Not, exp.Is):
        operands = list(node.iter_expressions())
        sorts = {_sort_of(each, rows) for each in operands} - {None}
        if isinstance(node, exp.Is):
            if len(sorts) > 1:
                yield f"IS TRUE and IS FALSE need a condition, and {node.this} is none"
        elif isinstance(node, exp.NEQ) and isinstance(node.expression, exp.Any):
            yield "!= ANY is ambiguous. Write NOT x = ANY(list), or false = ANY(list)"
        elif isinstance(node, exp.Not):
            if sorts - {_TRUTH}:
                yield f"NOT needs a condition, and {node.this} is {sorts.pop()}"
        elif isinstance(node, _BITWISE):
            if len(sorts) > 1:
                yield "& and | work on bits. Join conditions with AND and OR"
        elif any(isinstance(each, _COMPARISONS) for each in operands):
            yield "comparisons do not chain. Join them with AND or OR, as in turn > 2 AND turn < 5"
        elif any(isinstance(each, exp.Null) for each in operands):
            yield "nothing equals NULL, or differs from it. Write IS NULL or IS NOT NULL"
        elif len(sorts) > 1 and not _can_be_compared(node, operands, sorts):
            advice = "Text and dates go in single quotes, as in '5m' and '2024-03-01'"
            yield f"{node} compares {' with '.join(sorted(map(str, sorts)))}. {advice}"


def _settle_values(node: exp.Expr) -> None:
    """Spell what a column is compared with as the column does. A day stands for all its hours."""
    operands = [
        (each.this if isinstance(each, exp.Any) else each).unnest()
        for each in node.iter_expressions()
    ]
    columns = [each for each in operands if isinstance(each, exp.Column)]
    if len(columns) != 1:
        return
    name = columns[0].name.rpartition(".")[2]
    for negative in (each for each in operands if isinstance(each, exp.Neg)):
        if isinstance(node, _EQUALITIES):  # as in winner != -1, where nobody is null
            _known_value(name, exp.Literal(this=negative.sql(), is_string=False))
    for value in (each for each in operands if isinstance(each, exp.Literal)):
        if isinstance(node, _EQUALITIES) or node.name.lower() == "array_contains":
            value.set("this", _known_value(name, value))
        elif isinstance(node, exp.Like):
            value.set("this", _known_value(name, value, is_pattern=True))
        elif name in _VALUES and (isinstance(node, _COMPARISONS) or node.name.lower() in _PARTS):
            value.set("this", value.name.lower())  # a bound or a part need not occur
    if name == "date" and isinstance(node, _COMPARISONS):
        days = [each for each in operands if _DAY.fullmatch(each.name)]
        if len(days) == len(operands) - 1:
            day = exp.cast(columns[0].copy(), "date")  # polars reads no dates in a list
            columns[0].replace(exp.cast(day, "text") if isinstance(node, exp.In) else day)
        elif (last := node.args.get("high")) in days:
            last.set("this", f"{last.name} 23:59:59")


def _known_value(column: str, value: exp.Literal, is_pattern: bool = False) -> str:
    if column == "rule_changes" and not is_pattern:
        rule, setting = unspelled(value.name)
        is_for_three = rule == "uma" and isinstance(setting, list) and len(setting) == 3
        usual_rules(3 if is_for_three else 4).altered({rule: setting})
        return spelled(rule, setting)
    if column not in _VALUES:
        return value.name
    known, text = [str(each).lower() for each in _VALUES[column]], value.name.strip().lower()
    pattern = text.replace("%", "*").replace("_", "?")
    if not (any(fnmatchcase(each, pattern) for each in known) if is_pattern else text in known):
        raise BadValue(f"{column} is never {value}. Its values are {', '.join(known)}")
    return text


def _can_be_compared(node: exp.Expr, operands: Sequence[exp.Expr], sorts: set[str | None]) -> bool:
    """A date may be written as text, and true and false as 1 and 0."""
    is_equality = isinstance(node, exp.EQ | exp.NEQ) and {"0", "1"} & set(map(str, operands))
    return sorts == {_DATE, _TEXT} or (sorts == {_TRUTH, _NUMBER} and bool(is_equality))


def _sort_of(node: exp.Expr, rows: pl.LazyFrame) -> str | None:
    """None for one that says nothing, such as ANY(waits)."""
    try:
        (type,) = rows.sql(f"SELECT {node.sql(_AsWritten)} FROM self").collect_schema().dtypes()
    except (pl.exceptions.PolarsError, ValueError):
        return None
    if type.is_numeric():
        return _NUMBER
    return {pl.String: _TEXT, pl.Boolean: _TRUTH, pl.Datetime: _DATE, pl.Date: _DATE}.get(
        type.base_type()
    )

"""Refusing the conditions that polars' SQL would answer, though not as they were meant."""

import re
from collections.abc import Iterator, Sequence
from typing import get_args

import polars as pl
import sqlglot
from sqlglot import exp

from mj_common import cli
from mj_common.tenhou_id import Room
from mj_datasets.indexing.wait_shapes import WaitShape
from mj_engine import TILE_NAMES, Choice, Ending
from mj_engine.hand.tiles import KINDS, WIND_NAMES
from mj_engine.hand.yaku_list import Yaku

_COMPARISONS = (exp.EQ, exp.NEQ, exp.LT, exp.LTE, exp.GT, exp.GTE, exp.In, exp.Between)
_BITWISE = (exp.BitwiseAnd, exp.BitwiseOr)
_NUMBER, _TEXT, _TRUTH, _DATE = "a number", "text", "true or false", "a date"
_NAMES = {
    **dict.fromkeys(("tile", "offered", "winning_tile", "waits"), TILE_NAMES[:KINDS]),
    **{
        column: tuple(name.lower() for name in names)
        for column, names in {
            "choice": Choice.__members__,
            "ending": Ending.__members__,
            "room": get_args(Room),
            "wait_shape": WaitShape.__members__,
            "wind": WIND_NAMES,
            "yaku": Yaku.__members__,
        }.items()
    },
}
_DAY = re.compile(r"\d{4}-\d\d-\d\d")


def misreadings(condition: str, rows: pl.LazyFrame) -> Iterator[str]:
    """What is wrong with a condition on these rows, and what to write in its place."""
    try:
        tree = sqlglot.parse_one(condition, into=exp.Condition)
    except (sqlglot.errors.SqlglotError, RecursionError) as error:
        raise pl.exceptions.SQLSyntaxError("it is not a condition in SQL") from error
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
        else:
            _warn_of_unknown_names(node)
            _warn_of_midnight(node)


def _warn_of_unknown_names(comparison: exp.Expr) -> None:
    """Such as the tile 'E'. That is no fault in a list that has the right name too."""
    if not isinstance(comparison, exp.EQ | exp.NEQ | exp.In):
        return
    operands = [
        each.this.unnest() if isinstance(each, exp.Any) else each
        for each in comparison.iter_expressions()
    ]
    for column in (each for each in operands if isinstance(each, exp.Column)):
        names = _NAMES.get(column.name, ())
        for text in (each for each in operands if each.is_string):
            if names and text.name not in names:
                cli.warn(f"Warning: {column} is never {text}. Its values are {', '.join(names)}.")


def _warn_of_midnight(comparison: exp.Expr) -> None:
    """Only `date < day` and `date >= day` keep a day's games together."""
    first, *others = comparison.iter_expressions()
    if isinstance(comparison, exp.Between):
        others = others[1:]
    whole = exp.GT | exp.LTE if first.is_string else exp.LT | exp.GTE
    operands = first, *others
    has_date = any(isinstance(each, exp.Column) and each.name == "date" for each in operands)
    days = [each for each in operands if each.is_string and _DAY.fullmatch(each.name)]
    if has_date and days and not isinstance(comparison, whole):
        cli.warn(
            f"Warning: {days[0]} means only the start of that day. For whole days, write "
            "date >= the first day AND date < the day after the last."
        )


def _can_be_compared(node: exp.Expr, operands: Sequence[exp.Expr], sorts: set[str | None]) -> bool:
    """A date may be written as text, and true and false as 1 and 0."""
    is_equality = isinstance(node, exp.EQ | exp.NEQ) and {"0", "1"} & set(map(str, operands))
    return sorts == {_DATE, _TEXT} or (sorts == {_TRUTH, _NUMBER} and bool(is_equality))


def _sort_of(node: exp.Expr, rows: pl.LazyFrame) -> str | None:
    """None for one that says nothing, such as ANY(waits)."""
    try:
        (type,) = rows.sql(f"SELECT {node} FROM self").collect_schema().dtypes()
    except (pl.exceptions.PolarsError, ValueError):
        return None
    if type.is_numeric():
        return _NUMBER
    return {pl.String: _TEXT, pl.Boolean: _TRUTH, pl.Datetime: _DATE, pl.Date: _DATE}.get(
        type.base_type()
    )

"""Refusing the conditions that polars' SQL would answer, though not as they were meant."""

from collections.abc import Iterator, Sequence

import polars as pl
import sqlglot
from sqlglot import exp

from mj_common import cli
from mj_engine import TILE_NAMES, Choice, Ending
from mj_engine.hand.tiles import KINDS

_COMPARISONS = (exp.EQ, exp.NEQ, exp.LT, exp.LTE, exp.GT, exp.GTE, exp.In, exp.Between)
_BITWISE = (exp.BitwiseAnd, exp.BitwiseOr)
_NUMBER, _TEXT, _TRUTH, _DATE = "a number", "text", "true or false", "a date"
_NAMES = {
    **dict.fromkeys(("tile", "offered"), TILE_NAMES[:KINDS]),
    **{
        column: tuple(name.lower() for name in names.__members__)
        for column, names in {"choice": Choice, "ending": Ending}.items()
    },
}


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


def _warn_of_unknown_names(comparison: exp.Expr) -> None:
    """Such as the tile 'E'. That is no fault in a list that has the right name too."""
    column, *others = comparison.iter_expressions()
    is_equality = isinstance(comparison, exp.EQ | exp.NEQ | exp.In)
    if is_equality and isinstance(column, exp.Column) and (names := _NAMES.get(column.name)):
        for text in (each for each in others if each.is_string and each.name not in names):
            cli.warn(f"Warning: {column} is never {text}. Its values are {', '.join(names)}.")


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

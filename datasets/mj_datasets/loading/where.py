"""What a `where` is, for code that does not load polars until it meets one."""

from typing import TYPE_CHECKING, TypeAlias

if TYPE_CHECKING:
    import polars as pl

Where: TypeAlias = "pl.Expr | str | list[pl.Expr | str]"
"""A polars expression or a condition in SQL, or several that must all hold."""


def in_words(where: Where) -> str:
    return " and ".join(map(str, where if isinstance(where, list) else [where]))

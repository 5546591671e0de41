"""What `--where` and `--player` select."""

from typing import TYPE_CHECKING

from mj_datasets.errors import UsageError

if TYPE_CHECKING:
    import polars as pl


def condition(where: str | None, player: str | None) -> "pl.Expr | str | None":
    """The loader's `where`. A name is compared as a value, and is never part of SQL."""
    if player is None:
        return where
    import polars as pl

    is_player = pl.col("player") == player
    try:
        return is_player if where is None else is_player & pl.sql_expr(where)
    except pl.exceptions.PolarsError as error:
        raise UsageError(f"Cannot select by {where}: {str(error).splitlines()[0]}.") from error

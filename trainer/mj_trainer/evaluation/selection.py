"""What `--where` and `--player` select."""

from mj_datasets.loading.where import Where


def condition(where: str | None, player: str | None) -> "Where | None":
    """The loader's `where`. A name is compared as a value, and is never part of SQL."""
    if player is None:
        return where
    import polars as pl

    is_player = pl.col("player") == player
    return is_player if where is None else [is_player, where]

"""The models that come with mjforge. Needs no torch."""

from mj_common.errors import MjError

STARTERS = {4: "starter", 3: "starter3"}
STRONGEST = STARTERS | {4: "strong"}
COACHES = {4: "coach", 3: "coach3"}
"""All three by the number of players."""
SHIPPED = (*STARTERS.values(), "strong", "starter1")
"""The last was the starter of release 0.1, and is kept as a yardstick."""


def check_players(model: object, own: int, wanted: int) -> None:
    """Refuse a model, which is for `own` players, if the games have another number."""
    if own != wanted:
        raise MjError(
            f"{model} is a model for {own} players, and the games have {wanted}. Use "
            f"{STARTERS[wanted]}, or a model that was trained on games of {wanted} players."
        )

"""Rounds, places and moves as a sentence has them. Needs neither torch nor numba."""

from mj_common.language import msg
from mj_engine.hand.tiles import WIND_NAMES
from mj_engine.rules.events import SEATS

ORDINALS = msg("1st"), msg("2nd"), msg("3rd"), msg("4th")


def round_in_words(number: int) -> str:
    wind, deal = divmod(number, SEATS)
    template = WIND_NAMES[wind % len(WIND_NAMES)] + " {number}"
    return msg(template, number=deal + 1)


def move_in_words(choice: str, *tiles: str) -> str:
    shown = " ".join(tiles)
    if choice == "riichi":
        return msg("riichi {tile}", tile=shown)
    return msg("{choice} {tiles}", choice=msg(choice), tiles=shown) if tiles else msg(choice)

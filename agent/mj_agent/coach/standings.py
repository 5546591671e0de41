"""What the scores and the rounds that are left ask of a seat."""

from dataclasses import dataclass
from typing import Any

from mj_engine.rules.events import SEATS
from mj_engine.rules.game import HONBA_SHARE, RIICHI_STICK

ORDINALS = ("1st", "2nd", "3rd", "4th")

_LATE = 2  # rounds after this one
_WIDE = 8000  # a mangan
_STEP = 100


@dataclass(frozen=True)
class Standings:
    advice: str
    needed: int | None = None
    """In the last round: the least that a ron from a third seat must be worth to gain a place."""


def standings_of(table: Any, seat: int) -> Standings:
    players, is_dealer = int(table["rules"]["players"]), table["dealer"] == seat
    number, last = int(table["number"]), int(table["last_number"])
    left = sum(later % SEATS < players for later in range(number + 1, last + 1))
    scores, first_dealer = table["scores"].tolist(), int(table["dealer"]) - number % SEATS

    def precedence(each: int) -> int:  # which breaks a tie
        return (each - first_dealer) % players

    order = sorted(range(players), key=lambda each: (-scores[each], precedence(each)))
    rank = order.index(seat)
    above, below = order[max(rank - 1, 0)], order[min(rank + 1, players - 1)]
    behind, ahead = scores[above] - scores[seat], scores[seat] - scores[below]
    gaps = [_gap(behind, "behind", rank - 1)] if above != seat else []
    gaps += [_gap(ahead, "ahead of", rank + 1)] if below != seat else []
    facts = f"you are {ORDINALS[rank]}, {' and '.join(gaps)}."
    if not behind and not ahead and 0 < rank < players - 1:
        tied = f"{ORDINALS[rank - 1]} and {ORDINALS[rank + 1]}"
        facts = f"you are {ORDINALS[rank]}, level with {tied}."
    if len(set(scores[:players])) == 1:
        facts = "the scores are level."

    if left:
        ask = "For now, play for points."
        if left <= _LATE and rank == 0 and ahead >= _WIDE:
            ask = "Keeping that lead matters more than adding to it."
        elif left <= _LATE and below == seat and behind >= _WIDE:
            ask = "A cheap win will not close that gap."
        return Standings(f"With {left} more round{'s' * (left > 1)} to come, {facts} {ask}")
    target = int(table["rules"]["target_score"])
    if table["rules"]["extension"] and (max(scores) < target or number > last):
        when = "In this extra round" if number > last else "In the last round"
        return Standings(f"{when} {facts} The game goes on until somebody has {target:,}.")
    if rank == 0:
        ask = "The size of a win matters less than ending the round without dealing in."
        return Standings(f"In the last round {facts} {ask}")
    bonus = RIICHI_STICK * table["sticks"] + HONBA_SHARE * (players - 1) * table["honba"]
    needed = int(behind - bonus + (_STEP if precedence(above) < precedence(seat) else 0))
    ask = f"To gain a place with a ron from a third seat, you need {needed:,}."
    if needed <= RIICHI_STICK:
        ask = "Any win gains a place."
    elif is_dealer:
        ask = "As the dealer, any win gives you another round."
    return Standings(f"In the last round {facts} {ask}", None if is_dealer else needed)


def _gap(points: int, side: str, rank: int) -> str:
    return f"{points:,} {side} {ORDINALS[rank]}" if points else f"level with {ORDINALS[rank]}"

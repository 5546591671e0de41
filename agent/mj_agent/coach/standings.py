"""What the scores and the rounds that are left ask of a seat."""

from typing import NamedTuple

from mj_agent.coach.wording import ORDINALS
from mj_agent.search.endings import standings_at
from mj_agent.search.sight import Sight
from mj_common.language import listed, msg, sentences
from mj_engine.rules.events import SEATS
from mj_engine.rules.game import HONBA_SHARE, RIICHI_STICK

_LATE = 2  # rounds after this one
_WIDE = 8000  # a mangan
_STEP = 100


class Standings(NamedTuple):
    advice: str
    needed: int | None = None
    """In the last round: the least that a ron from a third seat must be worth to gain a place."""


def standings_of(sight: Sight) -> Standings:
    table, seat, players = sight.table, sight.seat, sight.players
    number, last, scores = int(table["number"]), int(table["last_number"]), table["scores"].tolist()
    left = sum(later % SEATS < players for later in range(number + 1, last + 1))
    order = standings_at(sight.tables)["ranks"][:players].argsort().tolist()
    rank, is_dealer = order.index(seat), sight.wind == 0
    above, below = order[max(rank - 1, 0)], order[min(rank + 1, players - 1)]
    behind, ahead = scores[above] - scores[seat], scores[seat] - scores[below]
    gaps = [_gap(-behind, rank - 1)] if above != seat else []
    gaps += [_gap(ahead, rank + 1)] if below != seat else []
    if not behind and not ahead and len(gaps) > 1:
        gaps = [msg("level with {place}", place=listed([ORDINALS[rank - 1], ORDINALS[rank + 1]]))]
    if len(gaps) > 1:
        gaps = [msg("{gap} and {other_gap}", gap=gaps[0], other_gap=gaps[1])]
    facts = msg("you are {place}, {gaps}", place=ORDINALS[rank], gaps=gaps[0])
    if len(set(scores[:players])) == 1:
        facts = msg("the scores are level")

    ask, needed, target = None, None, int(table["rules"]["target_score"])
    when = msg("In the last round {facts}.", facts=facts)
    if left:
        when = msg("With {count} more rounds to come, {facts}.", count=left, facts=facts)
        when = when if left > 1 else msg("With 1 more round to come, {facts}.", facts=facts)
        if left <= _LATE and rank == 0 and ahead >= _WIDE:
            ask = msg("Keeping that lead matters more than adding to it.")
        elif left <= _LATE and below == seat and behind >= _WIDE:
            ask = msg("A cheap win will not close that gap.")
    elif table["rules"]["extension"] and (max(scores) < target or number > last):
        when = msg("In this extra round {facts}.", facts=facts) if number > last else when
        ask = msg("The game goes on until somebody has {points}.", points=f"{target:,}")
    elif rank == 0:
        ask = msg("The size of a win matters less than ending the round without dealing in.")
    else:
        bonus = RIICHI_STICK * table["sticks"] + HONBA_SHARE * (players - 1) * table["honba"]
        (level := sight.tables.copy())["scores"] = 0
        in_a_tie = standings_at(level)["ranks"]
        needed = int(behind - bonus + (_STEP if in_a_tie[above] < in_a_tie[seat] else 0))
        ask = msg(
            "To gain a place with a ron from a third seat, you need {points}.", points=f"{needed:,}"
        )
        if needed <= RIICHI_STICK:
            ask = msg("Any win gains a place.")
        elif is_dealer:
            ask = msg("As the dealer, any win gives you another round.")
    return Standings(sentences(when, ask), None if is_dealer else needed)


def _gap(lead: int, rank: int) -> str:
    slots = {"points": f"{abs(lead):,}", "place": ORDINALS[rank]}
    if lead > 0:
        return msg("{points} ahead of {place}", **slots)
    return msg("{points} behind {place}", **slots) if lead else msg("level with {place}", **slots)

"""The reasons that are about dealing in."""

from collections.abc import Iterator

from mj_agent.coach.situation import CALLS, USUAL_HAND, Opponent, Outlook, Situation
from mj_common.language import msg, sentences
from mj_engine import Choice
from mj_engine.hand.tiles import EAST, kinds_in

Said = tuple[str, float]
"""A reason's text and its weight."""

_AS_DEALER = 1.5
_NOTICEABLE_RISK, _NOTICEABLE_SHARE = 0.01, 0.2  # that one discard saves beside another
_SLIGHT = 300  # points
_SEATS = {
    "right": (msg("the player on your right"), msg("the dealer on your right")),
    "across": (msg("the player across"), msg("the dealer across")),
    "left": (msg("the player on your left"), msg("the dealer on your left")),
}


def safety_reasons(situation: Situation, a: Outlook, b: Outlook, stake: float) -> Iterator[Said]:
    """Of `a` over `b`."""
    if in_riichi := [opponent for opponent in situation.opponents if opponent.is_in_riichi]:
        rules = situation.table["rules"]
        if b.is_kan and not a.is_kan and rules["kan_dora"]:
            both = msg("A kan turns up dora and ura dora for a seat in riichi.")
            text = both if rules["ura_dora"] else msg("A kan turns up dora for a seat in riichi.")
            yield text, _SLIGHT
        if b.choice == Choice.RIICHI != a.choice:
            text = msg("After riichi the hand can no longer fold, and another seat is in riichi.")
            yield text, _SLIGHT
        is_fresh = rules["ippatsu"] and any(each.record["ippatsu"] for each in in_riichi)
        if is_fresh and a.choice in CALLS and b.choice == Choice.PASS:
            yield msg("A call takes away the riichi's chance of ippatsu."), _SLIGHT / 2
    if b.discard is None or a.discard == b.discard or a.choice == Choice.KAN:
        return
    saved = (risk := situation.risk(b.discard)) - situation.risk(a.discard)
    if saved >= max(_NOTICEABLE_RISK, _NOTICEABLE_SHARE * risk):
        dangers = []
        for opponent in situation.opponents:
            own = 0 if a.discard is None else opponent.risks[a.discard]
            loss = USUAL_HAND * (_AS_DEALER if opponent.is_dealer else 1) + stake
            weight = float((opponent.risks[b.discard] - own) * loss)
            dangers.append((weight, _danger(situation, opponent, a.discard, b.discard)))
        (worst, text), *lesser = sorted(dangers, reverse=True)
        opening = []
        for each in a, b:
            if each.choice in CALLS and each.discard is not None:
                slots = {"move": each.name, "tile": situation.tile_of(each.discard)}
                opening.append(msg("After {move}, the most efficient discard is {tile}.", **slots))
        others = (words for weight, words in lesser if weight > max(worst / 2, _SLIGHT / 2))
        if worst >= _NOTICEABLE_RISK * USUAL_HAND:
            yield sentences(*opening, text, *others), sum(weight for weight, _ in dangers)
    elif (
        a.choice == Choice.DISCARD
        and a.shanten > 0
        and saved > -_NOTICEABLE_RISK / 2  # else this is the time for the safe tile
        and _is_refuge(situation, b.discard) > _is_refuge(situation, a.discard)
    ):
        slots = {"best": a.name, "tile": situation.tile_of(b.discard)}
        yield msg("{Best} keeps {tile}, a safe tile for later.", **slots), 0.03 * stake


def _danger(situation: Situation, opponent: Opponent, safe: int | None, risky: int) -> str:
    def said(kind: int) -> str:
        slots = {"tile": situation.tile_of(kind), "risk": f"{opponent.risks[kind]:.1%}"}
        if opponent.name in situation.unknown_rivers:
            return msg("{tile} deals in {risk} of the time", **slots)
        if (sort := situation.safety(opponent, kind)) == "genbutsu":
            return msg("{tile} is genbutsu", **slots)
        return msg("{tile} is {sort} ({risk} to deal in)", sort=sort, **slots)

    who = _SEATS[opponent.name][opponent.is_dealer]
    if opponent.is_in_riichi:
        who = msg("{player}, in riichi", player=who)
    elif (melds := int(opponent.record["hand"]["melds"])) > 1:
        who = msg("{player}, with {count} melds", player=who, count=melds)
    if safe is None:
        return msg("Against {player}, {risky}.", player=who, risky=said(risky))
    return msg(
        "Against {player}, {safe}, and {risky}.", player=who, safe=said(safe), risky=said(risky)
    )


def _is_refuge(situation: Situation, kind: int | None) -> bool:
    """A lone honour that only a single wait can take, or a lone tile that all others discarded."""
    if kind is None or situation.held[kind] > 1:
        return False
    rivers = (kinds_in(int(opponent.record["discarded"])) for opponent in situation.opponents)
    return bool(kind >= EAST and situation.unseen[kind] <= 1) or all(kind in r for r in rivers)

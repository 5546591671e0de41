"""Why one move is better than another, in a player's words.

Every sentence states facts of the position. A reason's weight is a rough guess at its worth in
points. It only orders the reasons and drops the slight ones, and is never shown.
"""

from collections.abc import Iterator
from copy import copy
from typing import Any, Literal, NamedTuple

from mj_agent.coach.safety import Said, safety_reasons
from mj_agent.coach.situation import CALLS, USUAL_HAND, Outlook, Situation
from mj_agent.coach.wording import ORDINALS
from mj_agent.model.moves import Move
from mj_agent.search.costs import Cost, Costs, Rates
from mj_common.language import listed, msg, sentences
from mj_engine import TILE_NAMES, Choice
from mj_engine.hand.yaku_list import yaku_name

Kind = Literal["speed", "value", "safety", "standings", "playouts", "unexplained"]

_MOST_REASONS, _MINOR = 3, 0.1  # a minor one weighs less than this share of the first
_LISTED_TILES = 6
_NOTICEABLE_POINTS, _LARGE_HAND = 300, 5200
_NOTICEABLE_RATE, _RARE = 0.03, 0.005
_LAST_TILES = 20  # of the wall, when tenpai at the end begins to count
_UNEXPLAINED = msg("Speed, value and safety do not explain this choice.")


class Reason(NamedTuple):
    kind: Kind
    text: str
    weight: float = 0


def compare(
    situation: Situation, better: Move, other: Move, costs: Costs
) -> tuple[list[Reason], Reason | None]:
    """The reasons for the better move, the weightiest first, and the best one for the other."""
    first, cost = costs[better], costs[other]
    good, bad = situation.outlook(better), situation.outlook(other)
    good, bad = _named_beside(good, bad), _named_beside(bad, good)
    # Only a mistake's playouts are many enough to overrule what the position suggests.
    rates = (first.rates, cost.rates) if cost.is_mistake and first.rates and cost.rates else None
    reasons = _advantages(situation, good, bad, rates)
    against = _advantages(situation, bad, good, rates and (rates[1], rates[0]))
    shown = rates and _shown(good, bad, *rates)
    weights = [each.weight for each in (*reasons, shown) if each]
    least = _MINOR * max([*weights, _NOTICEABLE_POINTS if rates else 0])
    reasons, against = ([r for r in side if r.weight >= least] for side in (reasons, against))
    if shown and all(each.kind != shown.kind for each in reasons):
        reasons.append(shown)
    if cost.is_mistake and cost.points < -_NOTICEABLE_POINTS:
        text = msg("{Other} earns more points, but places count.", other=bad.name)
        reasons.insert(0, Reason("standings", sentences(text, situation.standings.advice)))
    if ending := _ending(first) or _ending(cost):
        goes_on = cost.is_mistake and bad.choice == Choice.WIN
        text = sentences(ending, msg("Playing on finishes higher on average.") if goes_on else None)
        reasons, against = [Reason("standings", text)], []
    reasons = reasons[:_MOST_REASONS] or [Reason("unexplained", _UNEXPLAINED)]
    told = [_told(good, first.rates), _told(bad, cost.rates)] if first.rates and cost.rates else []
    if any(told):
        reasons.append(Reason("playouts", sentences(*told)))
    return reasons, next(iter(against), None)


def _named_beside(a: Outlook, b: Outlook) -> Outlook:
    if (a.choice, a.shanten, b.choice) == (Choice.DISCARD, 0, Choice.RIICHI):
        a = copy(a)
        a.name = msg("{move} without riichi", move=a.name)
    return a


def _ending(win: Cost) -> str | None:
    if (place := win.final_place) is None:
        return None
    text = msg("A win now ends the game, with you {place}.", place=ORDINALS[round(place) - 1])
    if abs(place - round(place)) > 1e-4:
        text = msg(
            "A win now ends the game, and your place, {place} on average, hangs on the ura dora.",
            place=f"{place:.2f}",
        )
    return text


def _told(outlook: Outlook, rates: Rates) -> str | None:
    if outlook.choice == Choice.WIN:
        return msg("A win now gains {points}.", points=_points(rates.win_points))
    if outlook.choice == Choice.ABORT:
        return None
    won, lost = msg("hardly ever won"), msg("hardly ever dealt in")
    if rates.win > _RARE:
        share, points = f"{rates.win:.0%}", _points(rates.win_points)
        won = msg("won {share} of the time, for {points} on average", share=share, points=points)
    if rates.deal_in > _RARE:
        share, points = f"{rates.deal_in:.0%}", _points(rates.deal_in_points)
        lost = msg("dealt in {share} of the time, for {points}", share=share, points=points)
    return msg("After {move} you {won}, and {lost}.", move=outlook.name, won=won, lost=lost)


def _shown(a: Outlook, b: Outlook, own: Rates, other: Rates) -> Reason | None:
    """Where most of the playouts' gain came from. That may lie beyond the next draw."""
    names = {"best": a.name, "other": b.name}
    wins = msg("As the round goes on, {best} wins more often than {other}.", **names)
    larger = msg("As the round goes on, {best} leads to larger wins than {other}.", **names)
    safer = msg("As the round goes on, {best} loses less by dealing in than {other}.", **names)
    lost, others_lost = (each.deal_in * each.deal_in_points for each in (own, other))
    found = [
        Reason("speed", wins, (own.win - other.win) * min(own.win_points, other.win_points)),
        Reason("value", larger, (own.win_points - other.win_points) * min(own.win, other.win)),
        Reason("safety", safer, others_lost - lost),
    ]
    most = max(found, key=lambda reason: reason.weight)
    return most if most.weight >= _NOTICEABLE_POINTS and a.choice != Choice.WIN else None


def _advantages(
    situation: Situation, a: Outlook, b: Outlook, rates: tuple[Rates, Rates] | None
) -> list[Reason]:
    """Of `a` over `b`, without those that the playouts belie."""
    if a.choice == Choice.WIN:
        return [Reason("value", msg("The hand is complete, and a win now is certain."), USUAL_HAND)]
    if {a.choice, b.choice} & {Choice.WIN, Choice.ABORT}:
        return []
    chance = max(each.win for each in rates) if rates else max(situation.win_chance, 0.05)
    stake = chance * (max(a.points or 0, b.points or 0) or USUAL_HAND)
    found = [
        *(Reason("speed", *each) for each in _speed(situation, a, b, stake)),
        *(Reason("value", *each) for each in _value(situation, a, b, stake)),
        *(Reason("safety", *each) for each in safety_reasons(situation, a, b, stake)),
        *(Reason("standings", *each) for each in _standings(situation, a, b, stake)),
    ]
    if rates:
        own, other = rates
        is_belied = {
            "speed": own.win < other.win - _NOTICEABLE_RATE and not _is_paid(situation, a, b),
            "safety": own.deal_in > other.deal_in + _NOTICEABLE_RATE,
        }
        found = [reason for reason in found if not is_belied.get(reason.kind)]
    return sorted(found, key=lambda reason: -reason.weight)


def _is_paid(situation: Situation, a: Outlook, b: Outlook) -> bool:
    """Whether `a` is the nearer to a tenpai that is paid soon, and has the draws to reach it."""
    wall = int(situation.table["round"]["wall"])
    return a.shanten < min(b.shanten, 2) and a.shanten * situation.players <= wall <= _LAST_TILES


def _speed(situation: Situation, a: Outlook, b: Outlook, stake: float) -> Iterator[Said]:
    names = {"best": a.name, "other": b.name}
    if a.shanten < b.shanten:
        slots = names | {"near": _distance(a), "far": _distance(b)}
        text = msg("{Best} leaves the hand {near}; {other} leaves it {far}.", **slots)
        weight = 0.5 * stake * (b.shanten - a.shanten)
        if _is_paid(situation, a, b):
            wall = int(situation.table["round"]["wall"])
            paid = msg(
                "The wall is down to {count}, and tenpai is paid if it runs out.", count=wall
            )
            text, weight = sentences(text, paid), weight + (200 if a.shanten else 1000)
        yield text, weight
    if a.shanten != b.shanten:
        return
    share = 1 - b.acceptance / max(a.acceptance, 1)
    if a.shanten == 0:
        if b.is_furiten and not a.is_furiten:
            yield msg("After {other} the wait is furiten, which bars a ron.", **names), 0.6 * stake
        if a.acceptance > b.acceptance:
            slots = names | {"wide": _waits(a), "narrow": _waits(b)}
            text = msg("{Best} waits on {wide}; {other} waits on {narrow}.", **slots)
            yield text, 0.8 * stake * share
        return
    if a.acceptance > b.acceptance and share >= 0.05:
        slots = _beside(a, b, str(a.acceptance), str(b.acceptance))
        text = msg("{Best} accepts {more} tiles, against {less} after {other}.", **slots)
        if 0 < len(extra := [k for k in a.accepted if k not in b.accepted]) <= _LISTED_TILES:
            text = sentences(text, msg("It also takes {tiles}.", tiles=_tiles(extra)))
        yield text, 0.6 * stake * share
    if (gained := a.good_acceptance - b.good_acceptance) > 1:
        text = msg(
            "After {best}, {more} tiles give a good wait, of five or more winning tiles, against "
            "{less} after {other}.",
            **_beside(a, b, a.good_acceptance, b.good_acceptance or msg("none")),
        )
        yield text, 0.25 * stake * gained / max(a.acceptance, b.acceptance)


def _value(situation: Situation, a: Outlook, b: Outlook, stake: float) -> Iterator[Said]:
    names = {"best": a.name, "other": b.name}
    if b.is_twin and not a.is_twin:
        text = msg(
            "{Other} throws the red five and keeps a plain one, which gives up a dora.", **names
        )
        if b.choice in CALLS:
            text = msg(
                "{Other} leaves the red five in the hand, where it may have to go. In the meld it "
                "is safe.",
                **names,
            )
        yield text, stake * (0.4 if a.dora > b.dora else 0.1)
    if a.choice in CALLS and a.has_yakuhai and not b.has_yakuhai:
        yield msg("{Best} makes a yakuhai, so the hand is sure of a yaku.", **names), 0.3 * stake
    if a.is_kan and not b.is_kan and situation.table["rules"]["kan_dora"]:
        yield msg("A kan draws another tile, and adds a dora indicator."), 0.2 * stake
    if b.points == 0 and (a.points or (b.is_open and not a.is_open)):
        text = msg("After {other} the hand has no yaku, so it cannot ron.", **names)
        if b.shanten:
            text = msg("After {other} the hand is one draw from a tenpai without yaku.", **names)
        yield text, stake * (0.9 if b.is_open else 0.5)
    elif a.points and b.points:
        yield from _points_of_a_ron(situation, a, b, a.points, b.points, stake)
    else:
        yield from _makings(a, b, stake)


def _points_of_a_ron(
    situation: Situation, a: Outlook, b: Outlook, more: float, less: float, stake: float
) -> Iterator[Said]:
    slots = _beside(a, b, _points(more), _points(less))
    if a.with_yaku >= b.with_yaku + 0.25 and b.shanten <= a.shanten:
        slots["share"] = f"{b.with_yaku:.0%}"
        text = msg("After {other}, only {share} of the winning tiles give a yaku.", **slots)
        yield text, 0.7 * stake * (a.with_yaku - b.with_yaku)
    declares = a.choice == Choice.RIICHI and b.choice == Choice.DISCARD and b.shanten == 0
    riichi = _what_riichi_adds(situation) if declares else None
    if more >= max(1.1 * less, less + 2 * _NOTICEABLE_POINTS):
        gains = [msg(yaku_name(y)) for y, n in a.yaku.items() if n - b.yaku.get(y, 0) >= 0.25]
        gains += [msg("riichi")] * (a.may_riichi and not b.may_riichi and not declares)
        gains += [msg("{count} more dora", count=a.dora - b.dora)] * (a.dora > b.dora)
        dora = [kind for kind in situation.dora if kind in a.accepted and kind not in b.accepted]
        if dora and not gains:
            gains = [msg("that it takes the dora {tile}", tile=TILE_NAMES[dora[0]])]
        text = msg("A ron is worth about {more} after {best}, and {less} after {other}.", **slots)
        if a.shanten:
            text = msg(
                "Once in tenpai, a ron would be worth about {more} after {best}, against {less} "
                "after {other}.",
                **slots,
            )
        why = msg("The difference is {yaku}.", yaku=listed(gains)) if gains else None
        yield sentences(text, why, riichi), 0.7 * stake * (1 - less / more)
    elif riichi:
        yield riichi, 0.15 * stake
    if a.choice == Choice.DISCARD and b.choice == Choice.RIICHI and a.shanten == 0:
        is_calm = not any(each.is_in_riichi for each in situation.opponents)  # else safety says it
        large = msg("Without riichi a ron is worth about {more} already.", **slots)
        free = msg("A hand without riichi can still change or fold.")
        if told := [large] * (more >= _LARGE_HAND) + [free] * is_calm:
            yield sentences(*told), stake * min(more / 30_000, 0.4)


def _what_riichi_adds(situation: Situation) -> str:
    words = {"ippatsu": msg("ippatsu"), "ura_dora": msg("ura dora")}
    if extras := [word for name, word in words.items() if situation.table["rules"][name]]:
        return msg("Riichi adds a han, and a chance of {extras}.", extras=listed(extras))
    return msg("Riichi adds a han.")


def _makings(a: Outlook, b: Outlook, stake: float) -> Iterator[Said]:
    """Of value, where no ron can be counted yet."""
    names = {"best": a.name, "other": b.name}
    if a.dora > b.dora:
        slots = _beside(a, b, a.dora, b.dora or msg("none"))
        text = msg("{Best} leaves {more} dora in the hand; {other} leaves {less}.", **slots)
        yield text, 0.3 * stake * (a.dora - b.dora)
    if b.is_open and not a.is_open and (b.plans or b.points):
        yield msg("{Other} opens the hand and gives up riichi.", **names), 0.25 * stake
    elif b.is_open and not a.is_open:
        text = msg(
            "{Other} opens the hand and gives up riichi, with no yakuhai, tanyao or flush in "
            "sight.",
            **names,
        )
        yield text, 0.8 * stake
    if kept := sorted(a.plans - b.plans):
        text = msg("{Best} leaves the hand nearer to {yaku}.", best=a.name, yaku=listed(kept))
        yield text, 0.25 * stake


def _standings(situation: Situation, a: Outlook, b: Outlook, stake: float) -> Iterator[Said]:
    needed = situation.standings.needed
    if needed and a.points and b.points and b.points < needed <= a.points:
        slots = _beside(a, b, _points(a.points), _points(b.points))
        need = msg("In this last round a ron needs {points} to gain a place.", points=f"{needed:,}")
        worth = msg("{Best} is worth about {more}, and {other} only {less}.", **slots)
        yield sentences(need, worth), 2 * stake


def _beside(a: Outlook, b: Outlook, more: object, less: object) -> dict[str, Any]:
    """The slots of a sentence that gives a figure for each move."""
    return {"best": a.name, "other": b.name, "more": more, "less": less}


def _distance(hand: Outlook) -> str:
    return msg("at {count}-shanten", count=hand.shanten) if hand.shanten else msg("in tenpai")


def _waits(hand: Outlook) -> str:
    if not hand.acceptance:
        return msg("tiles that are all gone")
    return msg("{tiles} ({count} left)", tiles=_tiles(hand.accepted), count=hand.acceptance)


def _tiles(kinds: list[int]) -> str:
    return " ".join(TILE_NAMES[kind] for kind in kinds)


def _points(points: float) -> str:
    return f"{round(points, -2):,.0f}"

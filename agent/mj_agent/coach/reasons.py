"""Why one move is better than another, in a player's words.

Every sentence states facts of the position. A reason's weight is a rough guess at its worth in
points. It only orders the reasons, and is never shown.
"""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from mj_agent.coach.situation import CALLS, Opponent, Outlook, Situation
from mj_agent.coach.standings import ORDINALS
from mj_agent.model.moves import Move
from mj_agent.search.costs import Cost, Costs, Rates
from mj_engine import TILE_NAMES, Choice
from mj_engine.hand.tiles import EAST, kinds_in
from mj_engine.hand.yaku_list import yaku_name

Kind = Literal["speed", "value", "safety", "standings", "playouts", "unexplained"]

_USUAL_HAND, _AS_DEALER = 6000, 1.5
_NOTICEABLE_RISK = 0.005
_MOST_REASONS, _MINOR = 3, 0.1  # a minor one weighs less than this share of the first
_LISTED_TILES = 6
_UNEXPLAINED = "Speed, value and safety do not explain this choice."


class Reason(NamedTuple):
    kind: Kind
    text: str
    weight: float = 0


class Comparison(NamedTuple):
    reasons: list[Reason]
    """For the better move, the weightiest first. There is always one."""
    but: Reason | None
    """The most that can be said for the other."""


def compare(situation: Situation, better: Move, other: Move, costs: Costs) -> Comparison:
    first, cost = costs[better], costs[other]
    good, bad = situation.outlook(better), situation.outlook(other)
    reasons, against = _advantages(situation, good, bad), _advantages(situation, bad, good)
    reasons = [each for each in reasons if each.weight >= _MINOR * reasons[0].weight]
    if cost.is_mistake and cost.points < 0:
        text = f"{_opening(bad.name)} earns more points, but places count."
        reasons.insert(0, Reason("standings", f"{text} {situation.standings.advice}"))
    if ending := _ending(first) or _ending(cost):
        reasons, against = [ending], []
    reasons = reasons[:_MOST_REASONS] or [Reason("unexplained", _UNEXPLAINED)]
    if first.rates and cost.rates:
        told = _told(good, first.rates), _told(bad, cost.rates)
        reasons.append(Reason("playouts", " ".join(filter(None, told))))
    return Comparison(reasons, next(iter(against), None))


def _ending(win: Cost) -> Reason | None:
    if (place := win.final_place) is None:
        return None
    where = f"with you {ORDINALS[round(place) - 1]}"
    if abs(place - round(place)) > 1e-4:
        where = f"and your place, {place:.2f} on average, hangs on the ura dora"
    return Reason("standings", f"A win now ends the game, {where}.")


def _told(outlook: Outlook, rates: Rates) -> str:
    """A win or an abort has no playouts to speak of."""
    if outlook.choice in (Choice.WIN, Choice.ABORT):
        return ""
    won = f"won {rates.win:.0%} of the playouts, for {_points(rates.win_points)} on average,"
    dealt_in = f"dealt in in {rates.deal_in:.0%}, for {_points(rates.deal_in_points)}"
    return (
        f"After {outlook.name} you {won if rates.win else 'won no playout'} and "
        f"{dealt_in if rates.deal_in else 'never dealt in'}."
    )


def _advantages(situation: Situation, a: Outlook, b: Outlook) -> list[Reason]:
    """Of `a` over `b`."""
    if a.choice == Choice.WIN:
        return [Reason("value", "The hand is complete, and a win now is certain.", _USUAL_HAND)]
    if {a.choice, b.choice} & {Choice.WIN, Choice.ABORT}:
        return []
    worth = max(a.points or 0, b.points or 0) or _USUAL_HAND
    stake = max(situation.win_chance, 0.05) * worth
    found = [
        *_red_five(a, b, stake),
        *_speed(a, b, stake),
        *_value(situation, a, b, stake),
        *_safety(situation, a, b, stake),
        *_standings(situation, a, b, stake),
    ]
    return sorted(found, key=lambda reason: -reason.weight)


def _red_five(a: Outlook, b: Outlook, stake: float) -> Iterator[Reason]:
    if b.is_twin and not a.is_twin:
        text = "throws the red five and keeps a plain one, which gives up a dora"
        if b.choice in CALLS:
            text = (
                "leaves the red five in the hand, where it may have to go. In the meld it is safe"
            )
        yield Reason(
            "value", f"{_opening(b.name)} {text}.", stake * (0.4 if a.dora > b.dora else 0.1)
        )


def _speed(a: Outlook, b: Outlook, stake: float) -> Iterator[Reason]:
    first = _opening(a.name)
    if a.shanten < b.shanten:
        text = f"{first} leaves the hand {_distance(a)}; {b.name} leaves it {_distance(b)}."
        yield Reason("speed", text, 0.5 * stake * (b.shanten - a.shanten))
    if a.shanten != b.shanten:
        return
    share = 1 - b.acceptance / max(a.acceptance, 1)
    if a.shanten == 0:
        if b.is_furiten and not a.is_furiten:
            yield Reason(
                "speed", f"After {b.name} the wait is furiten, which bars a ron.", 0.6 * stake
            )
        if a.acceptance > b.acceptance:
            text = f"{first} waits on {_waits(a)}; {b.name} waits on {_waits(b)}."
            yield Reason("speed", text, 0.8 * stake * share)
        return
    if a.acceptance > b.acceptance and share >= 0.05:
        text = f"{first} accepts {a.acceptance} tiles, against {b.acceptance} after {b.name}."
        if 0 < len(extra := [k for k in a.accepted if k not in b.accepted]) <= _LISTED_TILES:
            text += f" It also takes {_tiles(extra)}."
        yield Reason("speed", text, 0.6 * stake * share)
    if a.good_acceptance > b.good_acceptance + 1:
        text = (
            f"After {a.name}, {a.good_acceptance} tiles give a good wait, of five or more winning "
            f"tiles, against {b.good_acceptance or 'none'} after {b.name}."
        )
        gained = (a.good_acceptance - b.good_acceptance) / max(a.acceptance, b.acceptance)
        yield Reason("speed", text, 0.25 * stake * gained)


def _value(situation: Situation, a: Outlook, b: Outlook, stake: float) -> Iterator[Reason]:
    if b.points == 0 and (a.points or (b.is_open and not a.is_open)):
        when = "has no yaku, so it cannot ron"
        when = "is one draw from a tenpai without yaku" if b.shanten else when
        yield Reason(
            "value", f"After {b.name} the hand {when}.", stake * (0.9 if b.is_open else 0.5)
        )
    elif a.points and b.points:
        yield from _points_of_a_ron(situation, a, b, a.points, b.points, stake)
    else:
        yield from _makings(a, b, stake)


def _points_of_a_ron(
    situation: Situation, a: Outlook, b: Outlook, more: float, less: float, stake: float
) -> Iterator[Reason]:
    rules = situation.table["rules"]
    if a.with_yaku >= b.with_yaku + 0.25:
        text = f"After {b.name}, only {b.with_yaku:.0%} of the winning tiles give a yaku."
        yield Reason("value", text, 0.7 * stake * (a.with_yaku - b.with_yaku))
    if more >= 1.1 * less:
        gains = [yaku_name(y) for y, share in a.yaku.items() if share - b.yaku.get(y, 0) >= 0.25]
        gains += ["riichi"] if _counts_on_riichi(a) and not _counts_on_riichi(b) else []
        gains += [f"{a.dora - b.dora} more dora"] if a.dora > b.dora else []
        text = (
            f"A ron is worth about {_points(more)} after {a.name}, and {_points(less)} after "
            f"{b.name}."
        )
        text += f" The difference is {_listed(gains)}." if gains else ""
        yield Reason("value", text, 0.7 * stake * (1 - less / more))
    elif a.choice == Choice.RIICHI and b.choice == Choice.DISCARD and b.shanten == 0:
        extras = [name.replace("_", " ") for name in ("ippatsu", "ura_dora") if rules[name]]
        chance = f", and a chance of {_listed(extras)}" if extras else ""
        yield Reason("value", f"Riichi adds a han{chance}.", 0.15 * stake)
    if a.choice == Choice.DISCARD and b.choice == Choice.RIICHI and a.shanten == 0:
        text = (
            f"Without riichi a ron is worth about {_points(more)}, and the hand can still change "
            "or fold."
        )
        yield Reason("value", text, stake * min(more / 30_000, 0.4))


def _makings(a: Outlook, b: Outlook, stake: float) -> Iterator[Reason]:
    """Of value, where no ron can be counted yet."""
    first = _opening(a.name)
    if a.dora > b.dora:
        text = f"{first} leaves {a.dora} dora in the hand; {b.name} leaves {b.dora or 'none'}."
        yield Reason("value", text, 0.3 * stake * (a.dora - b.dora))
    if b.is_open and not a.is_open:
        has_plan = b.plans or b.points
        bare = "" if has_plan else ", with no yakuhai, tanyao or flush in sight"
        text = f"{_opening(b.name)} opens the hand and gives up riichi{bare}."
        yield Reason("value", text, stake * (0.25 if has_plan else 0.8))
    if kept := sorted(a.plans - b.plans):
        yield Reason("value", f"{first} leaves the hand nearer to {_listed(kept)}.", 0.25 * stake)


def _safety(situation: Situation, a: Outlook, b: Outlook, stake: float) -> Iterator[Reason]:
    in_riichi = [opponent for opponent in situation.opponents if opponent.is_in_riichi]
    rules = situation.table["rules"]
    if in_riichi and b.name == "kan" and a.name != "kan" and rules["kan_dora"]:
        ura = " and ura dora" if rules["ura_dora"] else ""
        yield Reason("safety", f"A kan turns up dora{ura} for a seat in riichi.", 300)
    if in_riichi and b.choice == Choice.RIICHI and a.discard == b.discard and not a.points:
        yield Reason("safety", "After riichi the hand can no longer fold.", 300)
    if b.discard is None or a.discard == b.discard or a.choice == Choice.KAN:
        return
    if situation.risk(b.discard) - situation.risk(a.discard) >= _NOTICEABLE_RISK:
        dangers = []
        for opponent in situation.opponents:
            saved = opponent.risks[b.discard] - (
                0 if a.discard is None else opponent.risks[a.discard]
            )
            loss = _USUAL_HAND * (_AS_DEALER if opponent.is_dealer else 1) + stake
            dangers.append((float(saved * loss), _danger(situation, opponent, a, b.discard)))
        (worst, text), *lesser = sorted(dangers, reverse=True)
        text = " ".join(
            [text, *(words for weight, words in lesser if weight > max(worst / 2, 150))]
        )
        opening = "".join(
            f"After {each.name}, the most efficient discard is {TILE_NAMES[each.discard]}. "
            for each in (a, b)
            if each.choice in CALLS and each.discard is not None
        )
        yield Reason("safety", opening + text, sum(weight for weight, _ in dangers))
    elif a.choice == Choice.DISCARD and _is_refuge(situation, b.discard) > _is_refuge(
        situation, a.discard
    ):
        text = f"{_opening(a.name)} keeps {TILE_NAMES[b.discard]}, a safe tile for later."
        yield Reason("safety", text, 0.03 * stake)


def _standings(situation: Situation, a: Outlook, b: Outlook, stake: float) -> Iterator[Reason]:
    needed = situation.standings.needed
    if needed and a.points and b.points and b.points < needed <= a.points:
        text = (
            f"In this last round a ron needs {needed:,} to gain a place. {_opening(a.name)} is "
            f"worth about {_points(a.points)}, and {b.name} only {_points(b.points)}."
        )
        yield Reason("standings", text, 2 * stake)


def _danger(situation: Situation, opponent: Opponent, a: Outlook, risky: int) -> str:
    def said(kind: int) -> str:
        if opponent.name in situation.unknown_rivers:
            return f"{TILE_NAMES[kind]} deals in {opponent.risks[kind]:.1%} of the time"
        safety = situation.safety(opponent, kind)
        risk = "" if safety == "genbutsu" else f" ({opponent.risks[kind]:.1%} to deal in)"
        return f"{TILE_NAMES[kind]} is {safety}{risk}"

    who = "the dealer" if opponent.is_dealer else "the player"
    where = "across" if opponent.name == "across" else f"on your {opponent.name}"
    against = f"Against {who} {where}{', in riichi' if opponent.is_in_riichi else ''}"
    if a.discard is None:
        return f"{against}, {said(risky)}."
    return f"{against}, {said(a.discard)}, and {said(risky)}."


def _is_refuge(situation: Situation, kind: int | None) -> bool:
    """A lone honour that only a single wait can take, or a lone tile that all others discarded."""
    if kind is None or situation.held[kind] > 1:
        return False
    rivers = (kinds_in(int(opponent.record["discarded"])) for opponent in situation.opponents)
    return bool(kind >= EAST and situation.unseen[kind] <= 1) or all(kind in r for r in rivers)


def _counts_on_riichi(outlook: Outlook) -> bool:
    return outlook.choice == Choice.RIICHI or (outlook.shanten > 0 and not outlook.is_open)


def _distance(outlook: Outlook) -> str:
    return f"at {outlook.shanten}-shanten" if outlook.shanten else "in tenpai"


def _waits(outlook: Outlook) -> str:
    count = outlook.acceptance
    return f"{_tiles(outlook.accepted)} ({count} left)" if count else "tiles that are all gone"


def _tiles(kinds: list[int]) -> str:
    return " ".join(TILE_NAMES[kind] for kind in kinds)


def _points(points: float) -> str:
    return f"{round(points, -2):,.0f}"


def _listed(words: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(words[:-1]), words[-1]]))


def _opening(words: str) -> str:
    return words[0].upper() + words[1:]

"""What `--json` and the index need of a review. Each page carries its own, so none goes stale."""

from collections import Counter
from typing import Any

from mj_agent.review.page import Summary


def summarise(review: dict[str, Any]) -> Summary:
    seat, decisions, final = review["seat"], review["decisions"], review["final"]
    costs = [_cost(each, review["rounds"][each["round"]]) for each in decisions]
    judged = [decision["agreed"] for decision in decisions if decision["agreed"] is not None]
    return {
        "seat": seat,
        "player": review["names"][seat],
        "players": len(review["names"]),
        "rank": final["ranks"][seat] if final["finished"] else None,
        "score": final["scores"][seat],
        "agreed": sum(judged),
        "decisions": len(judged),
        "loss": round(sum(cost["loss"] for cost in costs), 4),
        "loss_margin": review["loss_margin"],
        "mistakes": sum(cost["verdict"] == "mistake" for cost in costs),
        "play": _play(review["rounds"], seat),
        "costs": costs,
    }


def _cost(decision: dict[str, Any], round: dict[str, Any]) -> dict[str, Any]:
    played, best = decision["moves"][decision["played"]], decision["moves"][0]
    return {
        "address": f"{decision['round'] + 1}.{decision['step']}",
        "round": round["name"],
        "honba": round["honba"],
        "turn": decision["turn"],
        "played": " ".join([played["choice"], *played["tiles"]]),
        "best": " ".join([best["choice"], *best["tiles"]]),
        **{name: played[name] for name in ("cost", "margin", "points", "verdict")},
        **{name: played[name] for name in ("is_opinion", "playouts", "rates", "final_place")},
        "loss": decision["loss"],
        "kind": decision["leak"],
        "reasons": played["reasons"],
    }


def _play(rounds: list[dict[str, Any]], seat: int) -> dict[str, int]:
    """The rounds that were played out, and in how many the seat did each thing."""
    counts: Counter[str] = Counter()
    for round in rounds:
        if ends := round["ends"]:
            steps = [step for step in round["steps"] if step["seat"] == seat]
            did = {
                "rounds": True,
                "win": any(end["winner"] == seat for end in ends),
                "deal_in": any(end["source"] == seat != end["winner"] for end in ends),
                "call": any("source" in step for step in steps),
                "riichi": any("riichi" in step for step in steps),
            }
            counts.update(name for name, is_so in did.items() if is_so)
    return dict(counts)

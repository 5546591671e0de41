"""Bringing the settings that a run of an earlier version stored up to the present one."""

from typing import Any

_ADDED_IN_2 = {"temperature": 1, "certainty": 1, "vtrace_trace": 1, "critic": "tiles"}
"""Settings of self-play that version 1 lacked, with the values that match what it did."""

_RETUNED_IN_2 = (
    *("learn", "places", "trace", "upgo_weight", "teacher_weight", "teacher_value_weight"),
    *("hidden_weight", "value_weight", "rollout", "optimizer", "learning_rate", "average"),
    *("critic_learning_rate", "critic_warmup", "entropy_bonus", "adapt_entropy"),
    *("cloning_weight", "teacher_share", "pool_share", *_ADDED_IN_2),
)
_RETUNED_IN_4 = ("batch_size",)


def upgraded(config: dict[str, Any]) -> dict[str, Any]:
    """Since version 4, `defaults` lists the settings that the command did not give.

    Before, a value that is not today's default was given, unless that default has changed since.
    """
    if isinstance(generation := config.get("defaults", 1), list):
        return config
    if generation == 1 and config["target"] in ("ppo", "impala"):
        return _ADDED_IN_2 | config | {"defaults": [*_RETUNED_IN_2, *_RETUNED_IN_4]}
    return config | {"defaults": list(_RETUNED_IN_4)}

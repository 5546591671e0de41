"""Bringing the settings that a run of an earlier version stored up to the present one."""

from typing import Any

_ADDED_IN_2 = {"temperature": 1, "certainty": 1, "vtrace_trace": 1, "critic": "tiles"}
"""Settings of self-play that version 1 lacked, with the values that match what it did."""

_RETUNED_IN_2 = (
    *("places", "trace", "upgo_weight", "teacher_weight", "teacher_value_weight"),
    *("hidden_weight", "value_weight", "rollout", "optimizer", "learning_rate", "average"),
    *("critic_learning_rate", "critic_warmup", "entropy_bonus", "adapt_entropy"),
    *("cloning_weight", "teacher_share", "pool_share", "batch_size", *_ADDED_IN_2),
)


def upgraded(config: dict[str, Any]) -> dict[str, Any]:
    """Since version 4, `defaults` lists the settings that the command did not give.

    Before, a value that is not today's default was given, unless that default has changed since.
    """
    if isinstance(generation := config.get("defaults", 1), list):
        return config
    if config["target"] not in ("ppo", "impala"):
        return config | {"defaults": ["batch_size"] if config["batch_size"] in (512, 1024) else []}
    if generation == 1:
        retuned = [*_RETUNED_IN_2, *(["learn"] if config["preset"] else [])]
        return _ADDED_IN_2 | config | {"defaults": retuned}
    return config | {"defaults": []}

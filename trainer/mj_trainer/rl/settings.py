"""Every setting of a self-play run, grouped by the part that reads it. Needs no torch."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from mj_agent.model.starters import STARTERS
from mj_common.errors import UsageError
from mj_engine.rules.ruleset import rules_as_text
from mj_etl.formats.rules_file import load_rules
from mj_trainer.run.settings import (
    LOGIT_POINTS,
    MOST_POINTS,
    NOT_NEGATIVE,
    POSITIVE,
    SHARE,
    RewardSettings,
    Settings,
    setting,
)

Algorithm = Literal["ppo", "impala", "value"]
Switch = Literal["on", "off"]

_POINTS, _ROWS = (0, MOST_POINTS), (1, 10_000_000)
_LARGE_BATCH = 8192


@dataclass(frozen=True)
class StartSettings:
    init: str = setting(
        "starter",
        "The model to improve: a checkpoint or a run folder. Three players' rules take `starter3`.",
        common=True,
    )
    rules: str | None = setting(
        None, "A preset such as majsoul, or a TOML file. By default Tenhou's.", common=True
    )
    preset: Literal["satori"] | None = setting(
        None,
        "With ppo: the method of the agent Satori, in which a network of its own learns the "
        "discards from points, with no critic.",
        common=True,
    )
    learn: Literal["all", "discards", "discard-network"] = setting(
        "all",
        "With discards, only their own output weights move; with discard-network, a whole copy of "
        "the network learns them. Either way, all other moves stay the start's.",
    )
    memory: int = setting(
        0, "Add a memory of this many channels, which lasts for a seat's round.", (0, 512)
    )


@dataclass(frozen=True)
class ShapedRewardSettings(RewardSettings):
    win_bonus: float = setting(0, "Shaping: points for winning a round.", _POINTS)
    deal_in_penalty: float = setting(0, "Shaping: points off for dealing in.", _POINTS)
    shanten_bonus: float = setting(
        0, "Shaping: points for each step towards tenpai, and as many off for a step back.", _POINTS
    )
    scale_returns: Switch = setting("on", "Scale rewards so that returns lie within ±5.")


@dataclass(frozen=True)
class ObjectiveSettings:
    temperature: float = setting(
        0.5, "Logits are divided by this, when moves are sampled and in the loss.", (0.01, 100)
    )
    certainty: float = setting(
        0.9, "Of moves that were likelier than this, the policy learns from a sample.", SHARE
    )
    discount: float = setting(1, "γ, from one of a seat's decisions to its next.", SHARE)
    trace: float = setting(0.9, "λ, of GAE, TD(λ) and UPGO.", SHARE)
    clip_ratio: float = setting(0.2, "ppo: ε.", SHARE)
    vtrace_trace: float = setting(0.9, "impala: λ, of V-trace.", SHARE)
    upgo_weight: float = setting(
        0, "impala: the weight of UPGO's loss, where V-trace's is 1.", NOT_NEGATIVE
    )
    logit_points: float = setting(
        LOGIT_POINTS, "value: the points that a logit stands for, as cql's unit.", POSITIVE
    )
    teacher_weight: float = setting(
        0.005, "The weight of the divergence from the teacher's policy.", NOT_NEGATIVE
    )
    hidden_weight: float = setting(
        0, "The weight of the loss on the opponents' tenpai and waits.", NOT_NEGATIVE
    )
    value_weight: float = setting(
        0, "The weight of the loss on the network's forecast of the round's outcome.", NOT_NEGATIVE
    )


@dataclass(frozen=True)
class UpdateSettings:
    rollout: int | None = setting(
        None, "Decisions that a learner takes at a step; by default 8 batches, on a GPU 16.", _ROWS
    )
    batch_size: int | None = setting(
        None,
        "Decisions in an update. By default 8,192 for a `quick` network, 4,096 for a `deep` one "
        "and 1,024 for a `resnet`, and on a GPU eight times as many.",
        _ROWS,
    )
    passes: int = setting(1, "ppo, value: how often each rollout is learned from.", (1, 100))
    optimizer: Literal["muon", "adamw"] = setting(
        "muon", "Muon takes the matrices and leaves the rest to AdamW."
    )
    learning_rate: float | None = setting(
        None,
        "The policy's first rate, which falls in a straight line to 0. By default 0.0004 for a "
        "`quick` network's batch, and in proportion to the root of the batch size.",
        POSITIVE,
        common=True,
    )
    clip: float = setting(1.0, "The largest norm of a gradient.", POSITIVE)
    average: float = setting(
        0.9999, "The decay of the moving average of weights that is saved; 0 turns it off.", SHARE
    )

    def filled_in(self, cpu_rows: int, on_gpu: bool) -> dict[str, Any]:
        """The sizes and the rate, for a network that judges `cpu_rows` rows at once on a CPU."""
        usual = min(8 * cpu_rows, _LARGE_BATCH) * (8 if on_gpu else 1)
        batch_size = self.batch_size or min(usual, self.rollout or usual)
        rate = 4e-4 * (batch_size / _LARGE_BATCH / (8 if on_gpu else 1)) ** 0.5
        rollout = self.rollout or (16 if on_gpu else 8) * batch_size
        rate = self.learning_rate or rate
        return {"rollout": rollout, "batch_size": batch_size, "learning_rate": rate}


@dataclass(frozen=True)
class CriticSettings:
    critic: Literal["facts", "tiles", "none"] = setting(
        "facts",
        "What it sees of the other hands: facts such as their live waits, or their tiles beside "
        "the network's embedding of each kind. With none, ppo takes Satori's loss.",
    )
    critic_width: int = setting(128, "Channels of its first layer.", (16, 4096))
    luck: Switch = setting("on", "With facts: take the luck of the draws off the rewards.")
    critic_learning_rate: float = setting(2e-3, "The critic's rate, which stays.", POSITIVE)
    critic_warmup: float = setting(
        0.03, "The share of the run in which only the critic learns.", SHARE
    )
    teacher_value_weight: float = setting(
        0, "The weight of the critic's distance from the teacher's.", NOT_NEGATIVE
    )


@dataclass(frozen=True)
class EntropySettings:
    entropy_bonus: float = setting(0, "Each head's first coefficient.", NOT_NEGATIVE)
    adapt_entropy: Switch = setting(
        "off", "Steer each head's coefficient towards a target, which begins at its entropy."
    )
    entropy_fall: float = setting(
        0.5, "The share of the target that is lost in the course of an iteration.", SHARE
    )
    entropy_reset: float = setting(
        0.75, "An iteration's target begins at this share of the last one's.", SHARE
    )

    def is_on(self) -> bool:
        return bool(self.entropy_bonus) or self.adapt_entropy == "on"


@dataclass(frozen=True)
class CloningSettings:
    cloning_weight: float = setting(
        0,
        "The weight of the loss on moves from the shards, if there are any; 0.05 with --shards.",
        NOT_NEGATIVE,
    )
    cloning_rows: int = setting(256, "Such moves in an update.", _ROWS)
    shards: str | None = setting(
        None, "The dataset's folder or URL, if not shards/ in the data folder.", incidental=True
    )


@dataclass(frozen=True)
class LeagueSettings:
    teacher_share: float = setting(0, "The share of games against the teacher.", SHARE)
    pool_share: float = setting(
        0, "The share against the pool. In the rest the learner has all four seats.", SHARE
    )
    iterations: int = setting(
        4, "Each ends with trials, and adds the learner to the pool.", (1, 1000)
    )
    teacher_moves: Literal["beaten", "always", "never"] = setting(
        "beaten",
        "After which iterations the learner replaces the teacher: beaten is if it led their trial.",
    )
    trial_games: int | None = setting(
        None,
        "The most games against each opponent in a trial; the last trial has twice as many. "
        "By default they follow from the games played.",
        (8, 1_000_000),
        incidental=True,
    )


@dataclass(frozen=True)
class ActorSettings:
    actors: int | None = setting(
        None,
        "Processes that play, for each learner; with 0 it plays itself. By default as fits.",
        (0, 1000),
        common=True,
        incidental=True,
    )
    overlap: Switch = setting(
        "on", "ppo, value: actors play on while the learner updates, as in impala.", incidental=True
    )
    tables: int | None = setting(
        None,
        "Tables that an actor plays at once. By default one for each 32 decisions that it plays of "
        "a rollout, or 64 if impala has several actors.",
        (1, 100_000),
        incidental=True,
    )
    threads: int | None = setting(
        None,
        "Threads that step an actor's tables. By default one, or on a GPU all cores but one.",
        (1, 1024),
        incidental=True,
    )
    ray: str | None = setting(
        None,
        "The address of a Ray cluster for the actors, such as `auto`.",
        common=True,
        incidental=True,
    )
    actor_gpus: float = setting(
        0, "With --ray: the share of a GPU that each actor takes.", SHARE, incidental=True
    )
    actor_device: str = setting(
        "auto",
        "Where actors run the network. auto is the learner's device, or what Ray gives them.",
        incidental=True,
    )


_OF_METHOD: dict[str, dict[str, Any]] = {
    "impala": {"teacher_weight": 0.003},  # its advantages are not normalised, and are some 0.6
    "value": {"teacher_weight": 0.1, "teacher_moves": "never"},  # the teacher is its anchor
}
_SATORI = {
    **{"learn": "discard-network", "reward": "points", "discount": 0.99, "passes": 3},
    **{"critic": "none", "scale_returns": "off", "certainty": 1},
    "learning_rate": 2e-5,  # with no baseline and three passes, a higher rate oscillates
    "entropy_bonus": 0.5,  # returns are in hundreds of points, so some 50 times the usual size
    "teacher_weight": 0,
}


@dataclass(frozen=True)
class RlSettings(Settings):
    start: StartSettings
    rewards: ShapedRewardSettings
    objective: ObjectiveSettings
    update: UpdateSettings
    criticism: CriticSettings
    entropy: EntropySettings
    cloning: CloningSettings
    league: LeagueSettings
    acting: ActorSettings

    @classmethod
    def settled(cls, given: Mapping[str, Any]) -> Mapping[str, Any]:
        if given.get("shards") and not given.get("preset"):
            given = {"cloning_weight": 0.05, **given}
        rules = given.get("rules")
        return {**given, "rules": rules_as_text(load_rules(rules))} if rules else given

    @classmethod
    def defaults(cls, target: str, given: Mapping[str, Any]) -> dict[str, Any]:
        preset = _SATORI if given.get("preset") else {}
        start = {"init": STARTERS[load_rules(given["rules"]).players]} if given.get("rules") else {}
        return _OF_METHOD.get(target, {}) | start | preset

    def check(self, target: str) -> None:
        super().check(target)
        start, acting = self.start, self.acting
        self.rewards.place_values(load_rules(start.rules or "tenhou").players)
        if start.preset and target != "ppo":
            raise UsageError(f"--preset {start.preset} is a sort of ppo, not of {target}.")
        if self.criticism.critic == "none" and target != "ppo":
            raise UsageError(f"{target} needs a critic.")
        if start.memory and start.learn != "all":
            raise UsageError("--memory feeds every move, so it needs --learn all.")
        if self.league.teacher_share + self.league.pool_share > 1:
            raise UsageError("--teacher-share and --pool-share must add up to 1 at most.")
        if acting.ray and acting.actors == 0:
            raise UsageError("With --ray, --actors must be at least 1.")
        if acting.actor_gpus and not acting.ray:
            raise UsageError("--actor-gpus needs --ray. Without it, see --actor-device.")

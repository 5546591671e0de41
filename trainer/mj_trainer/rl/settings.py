"""Every setting of a self-play run. Needs no torch."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal

from mj_agent.model.starters import STARTERS
from mj_common.errors import UsageError
from mj_engine.rules.ruleset import rules_as_text
from mj_etl.formats.rules_file import load_rules
from mj_trainer.run.settings import (
    LOGIT_POINTS,
    MOST_POINTS,
    Common,
    Heading,
    Incidental,
    Positive,
    Settings,
    Share,
    Weight,
    Within,
)

Algorithm = Literal["ppo", "impala", "value"]
Switch = Literal["on", "off"]
Points = Annotated[float, Within(0, MOST_POINTS)]
Rows = Annotated[int, Within(1, 10_000_000)]

_LARGE_BATCH = 8192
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


class RlSettings(Settings):
    start: Heading
    init: Common[str] = "starter"
    """The model to improve: a checkpoint or a run folder. Three players' rules take `starter3`."""
    rules: Common[str | None] = None
    """A preset such as majsoul, or a TOML file. By default Tenhou's."""
    preset: Common[Literal["satori"] | None] = None
    """With ppo: the method of the agent Satori.
    A network of its own learns the discards from points, with no critic."""
    learn: Literal["all", "discards", "discard-network"] = "all"
    """With discards, only their own output weights move; with discard-network, a whole copy of the
    network learns them. Either way, all other moves stay the start's."""
    memory: Annotated[int, Within(0, 512)] = 0
    """Add a memory of this many channels, which lasts for a seat's round."""

    shaping: Heading
    win_bonus: Points = 0
    """Shaping: points for winning a round."""
    deal_in_penalty: Points = 0
    """Shaping: points off for dealing in."""
    shanten_bonus: Points = 0
    """Shaping: points for each step towards tenpai, and as many off for a step back."""
    scale_returns: Switch = "on"
    """Scale rewards so that returns lie within ±5."""

    objective: Heading
    temperature: Annotated[float, Within(0.01, 100)] = 0.5
    """Logits are divided by this, when moves are sampled and in the loss."""
    certainty: Share = 0.9
    """Of moves that were likelier than this, the policy learns from a sample."""
    discount: Share = 1
    """γ, from one of a seat's decisions to its next."""
    trace: Share = 0.9
    """λ, of GAE, TD(λ) and UPGO."""
    clip_ratio: Share = 0.2
    """ppo: ε."""
    vtrace_trace: Share = 0.9
    """impala: λ, of V-trace."""
    upgo_weight: Weight = 0
    """impala: the weight of UPGO's loss, where V-trace's is 1."""
    logit_points: Positive = LOGIT_POINTS
    """value: the points that a logit stands for, as cql's unit."""
    teacher_weight: Weight = 0.005
    """The weight of the divergence from the teacher's policy."""
    hidden_weight: Weight = 0
    """The weight of the loss on the opponents' tenpai and waits."""
    value_weight: Weight = 0
    """The weight of the loss on the network's forecast of the round's outcome."""

    update: Heading
    rollout: Rows | None = None
    """Decisions that a learner takes at a step; by default 8 batches, on a GPU 16."""
    batch_size: Rows | None = None
    """Decisions in an update. By default 8,192 for a `quick` network, 4,096 for a `deep` one and
    1,024 for a `resnet`, and on a GPU eight times as many."""
    passes: Annotated[int, Within(1, 100)] = 1
    """ppo, value: how often each rollout is learned from."""
    optimizer: Literal["muon", "adamw"] = "muon"
    """Muon takes the matrices and leaves the rest to AdamW."""
    learning_rate: Common[Positive | None] = None
    """The policy's first rate, which falls in a straight line to 0.
    By default 0.0004 for a `quick` network's batch, and in proportion to the root of its size."""
    clip: Positive = 1.0
    """The largest norm of a gradient."""
    average: Share = 0.9999
    """The decay of the moving average of weights that is saved; 0 turns it off."""

    criticism: Heading
    critic: Literal["facts", "tiles", "none"] = "facts"
    """What it sees of the other hands: facts such as their live waits, or their tiles beside the
    network's embedding of each kind. With none, ppo takes Satori's loss."""
    critic_width: Annotated[int, Within(16, 4096)] = 128
    """Channels of its first layer."""
    luck: Switch = "on"
    """With facts: take the luck of the draws off the rewards."""
    critic_learning_rate: Positive = 2e-3
    """The critic's rate, which stays."""
    critic_warmup: Share = 0.03
    """The share of the run in which only the critic learns."""
    teacher_value_weight: Weight = 0
    """The weight of the critic's distance from the teacher's."""

    entropy: Heading
    entropy_bonus: Weight = 0
    """Each head's first coefficient."""
    adapt_entropy: Switch = "off"
    """Steer each head's coefficient towards a target, which begins at its entropy."""
    entropy_fall: Share = 0.5
    """The share of the target that is lost in the course of an iteration."""
    entropy_reset: Share = 0.75
    """An iteration's target begins at this share of the last one's."""

    cloning: Heading
    cloning_weight: Weight = 0
    """The weight of the loss on moves from the shards, if there are any; 0.05 with --shards."""
    cloning_rows: Rows = 256
    """Such moves in an update."""
    shards: Incidental[str | None] = None
    """The dataset's folder or URL, if not shards/ in the data folder."""

    league: Heading
    teacher_share: Share = 0
    """The share of games against the teacher."""
    pool_share: Share = 0
    """The share against the pool. In the rest the learner has all four seats."""
    iterations: Annotated[int, Within(1, 1000)] = 4
    """Each ends with trials, and adds the learner to the pool."""
    teacher_moves: Literal["beaten", "always", "never"] = "beaten"
    """After which iterations the learner replaces the teacher: beaten is if it led their trial."""
    trial_games: Incidental[Annotated[int, Within(8, 1_000_000)] | None] = None
    """The most games against each opponent in a trial; the last trial has twice as many. By default
    they follow from the games played."""

    acting: Heading
    actors: Common[Incidental[Annotated[int, Within(0, 1000)] | None]] = None
    """Processes that play, for each learner; with 0 it plays itself. By default as fits."""
    overlap: Incidental[Switch] = "on"
    """ppo, value: actors play on while the learner updates, as in impala."""
    tables: Incidental[Annotated[int, Within(1, 100_000)] | None] = None
    """Tables that an actor plays at once. By default one for each 32 decisions that it plays of a
    rollout, or 64 if impala has several actors."""
    threads: Incidental[Annotated[int, Within(1, 1024)] | None] = None
    """Threads that step an actor's tables. By default one, or on a GPU all cores but one."""
    ray: Common[Incidental[str | None]] = None
    """The address of a Ray cluster for the actors, such as `auto`."""
    actor_gpus: Incidental[Share] = 0
    """With --ray: the share of a GPU that each actor takes."""
    actor_device: Incidental[str] = "auto"
    """Where actors run the network. auto is the learner's device, or what Ray gives them."""

    @property
    def overlaps(self) -> bool:
        return self.target == "impala" or self.overlap == "on"

    @classmethod
    def settled(cls, given: dict[str, Any]) -> dict[str, Any]:
        if given.get("shards") and not given.get("preset"):
            given = {"cloning_weight": 0.05, **given}
        rules = given.get("rules")
        return {**given, "rules": rules_as_text(load_rules(rules))} if rules else given

    def defaults(self, given: Mapping[str, Any]) -> dict[str, Any]:
        preset = _SATORI if given.get("preset") else {}
        start = {"init": STARTERS[load_rules(given["rules"]).players]} if given.get("rules") else {}
        return _OF_METHOD.get(self.target, {}) | start | preset

    def sizes(self, model: Any, on_gpu: bool) -> dict[str, Any]:
        usual = min(8 * model.network.cpu_rows, _LARGE_BATCH) * (8 if on_gpu else 1)
        batch_size = self.batch_size or min(usual, self.rollout or usual)
        rate = 4e-4 * (batch_size / _LARGE_BATCH / (8 if on_gpu else 1)) ** 0.5
        rollout = self.rollout or (16 if on_gpu else 8) * batch_size
        rate = self.learning_rate or rate
        return {"rollout": rollout, "batch_size": batch_size, "learning_rate": rate}

    def check(self) -> None:
        super().check()
        self.place_values(load_rules(self.rules or "tenhou").players)
        if self.preset and self.target != "ppo":
            raise UsageError(f"--preset {self.preset} is a sort of ppo, not of {self.target}.")
        if self.critic == "none" and self.target != "ppo":
            raise UsageError(f"{self.target} needs a critic.")
        if self.memory and self.learn != "all":
            raise UsageError("--memory feeds every move, so it needs --learn all.")
        if self.teacher_share + self.pool_share > 1:
            raise UsageError("--teacher-share and --pool-share must add up to 1 at most.")
        if self.ray and self.actors == 0:
            raise UsageError("With --ray, --actors must be at least 1.")
        if self.actor_gpus and not self.ray:
            raise UsageError("--actor-gpus needs --ray. Without it, see --actor-device.")

"""Every setting of a self-play run. Each is a flag, or a line in a TOML file. Needs no torch."""

import math
from dataclasses import dataclass, fields
from typing import Any, Literal

from mj_common.errors import UsageError
from mj_trainer.config import POSITIVE, check_settings

Method = Literal["ppo", "impala"]

SATORI: dict[str, Any] = {
    "learn": "discards",
    "reward": "points",
    "discount": 0.99,
    "passes": 3,
    "scale_returns": "off",
    "adapt_entropy": "off",
    "entropy_bonus": 0.5,  # returns are in hundreds of points, so some 50 times the usual size
    **dict.fromkeys(("teacher_weight", "teacher_value_weight", "teacher_share", "pool_share"), 0.0),
    **dict.fromkeys(("hidden_weight", "value_weight", "cloning_weight", "critic_warmup"), 0.0),
    "shanten_bonus": 0.0,
}
"""What `--preset satori` sets, beside taking that agent's loss and doing without a critic."""

# These may change when a run is resumed.
_INCIDENTAL = (
    *("name", "shards", "device", "precision", "compile", "checkpoint_seconds", "trial_games"),
    *("actors", "tables", "ray", "actor_device", "actor_gpus"),
)


@dataclass(kw_only=True)
class RlSettings:
    init: str = "starter"
    """The model to improve: a checkpoint, a run folder or `starter`, trained on every head."""
    name: str | None = None
    """The run's folder under runs/. By default the method, numbered if that is another run's."""
    minutes: float | None = None
    """Train for this long, trials included. By default 20."""
    steps: int | None = None
    """Or for this many rollouts."""
    preset: Literal["satori"] | None = None
    """With ppo: that agent's method, in which only discards learn, from points, with no critic."""

    learn: Literal["all", "discards"] = "all"
    """With discards, only their own output weights move, and all other moves stay the start's."""
    reward: Literal["points", "placement", "rank"] = "rank"
    """A round's points, the game's final place, or a round's change in the predicted place."""
    places: str = "15000,5000,-5000,-15000"
    """What each final place is worth, in points."""
    win_bonus: float = 0
    """Shaping: points for winning a round."""
    deal_in_penalty: float = 0
    """Shaping: points off for dealing in."""
    shanten_bonus: float = 0
    """Shaping: points for each step towards tenpai, and as many off for a step back."""
    scale_returns: Literal["on", "off"] = "on"
    """Scale rewards so that returns lie within ±5."""
    discount: float = 1
    """γ, from one of a seat's decisions to its next."""
    trace: float = 0.8
    """λ, of GAE, TD(λ) and UPGO."""

    rollout: int = 8192
    """Decisions that each learner takes in at a step."""
    batch_size: int = 1024
    """Decisions in an update, roughly: episodes stay whole."""
    passes: int = 1
    """ppo: how often each rollout is learned from."""
    clip_ratio: float = 0.2
    """ppo: ε."""
    upgo_weight: float = 0.25
    """impala: the weight of UPGO's loss, where V-trace's is 1."""
    optimizer: Literal["muon", "adamw"] = "adamw"
    """Muon takes the matrices and leaves the rest to AdamW."""
    learning_rate: float = 1e-4
    """The policy's first rate, which falls in a straight line to 0."""
    critic_learning_rate: float = 1e-3
    """The critic's, which stays."""
    critic_warmup: float = 0.05
    """The share of the run in which only the critic learns."""
    clip: float = 1.0
    """The largest norm of a gradient."""
    average: float = 0.99
    """The decay of the moving average of weights, which is what is saved; 0 turns it off."""
    memory: int = 0
    """Add a ConvLSTM of this many channels, which remembers a seat's round."""

    entropy_bonus: float = 0.001
    """Each head's first coefficient."""
    adapt_entropy: Literal["on", "off"] = "on"
    """Steer each head's coefficient towards a target, which begins at its measured entropy."""
    entropy_fall: float = 0.5
    """The share of the target that is lost in the course of an iteration."""
    entropy_reset: float = 0.75
    """An iteration's target begins at this share of the last one's."""
    teacher_weight: float = 0.05
    """The weight of the divergence from the teacher's policy."""
    teacher_value_weight: float = 0.01
    """The weight of the critic's distance from the teacher's."""
    hidden_weight: float = 0.02
    """The weight of the loss on the opponents' tenpai and waits."""
    value_weight: float = 0.005
    """The weight of the loss on the network's own forecast of the round's outcome."""
    cloning_weight: float = 0.05
    """The weight of the loss on moves from the shards, if there are any; 0 for none."""
    cloning_rows: int = 256
    """Such moves in an update."""
    shards: str | None = None
    """The dataset's folder or URL, if not shards/ in the data folder."""

    teacher_share: float = 0.15
    """The share of games against the teacher."""
    pool_share: float = 0.15
    """The share against the pool. In the rest the learner has all four seats."""
    iterations: int = 4
    """Each ends with trials, and adds the learner to the pool."""
    trial_games: int | None = None
    """Games against each opponent in a trial. By default a third of an iteration's."""
    seed: int = 0
    """Sets the walls, the sampling and the order of the updates."""

    actors: int | None = None
    """Processes that play, for each learner; with 0 it plays itself. By default as fits."""
    tables: int | None = None
    """Tables that an actor plays at once. By default 96 on a CPU and 1,024 on a GPU."""
    ray: str | None = None
    """The address of a Ray cluster for the actors, such as `auto`."""
    actor_gpus: float = 0
    """With --ray: the share of a GPU that each actor takes."""
    actor_device: str = "auto"
    """Where actors run the network. auto is the learner's device, or what Ray gives them."""
    device: str = "auto"
    """The learner's: cpu, cuda or cuda:N; auto takes a GPU if there is one."""
    precision: Literal["auto", "bf16", "fp32"] = "auto"
    """auto takes bf16 where the hardware has it."""
    compile: Literal["auto", "on", "off"] = "auto"
    """torch.compile; auto uses it on a GPU, for runs that are long enough to gain."""
    checkpoint_seconds: float = 60
    """The time between checkpoints."""

    @property
    def has_critic(self) -> bool:
        return self.preset != "satori"

    def check(self, method: Method) -> None:
        """Raise a `UsageError` that names the first setting that makes no sense."""
        check_settings(self.values(), _RANGES)
        self.place_values()
        if self.preset and method != "ppo":
            raise UsageError(f"--preset {self.preset} is a sort of ppo, not of {method}.")
        if self.memory and self.learn == "discards":
            raise UsageError("--memory feeds every move, so it needs --learn all.")
        if self.teacher_share + self.pool_share > 1:
            raise UsageError("--teacher-share and --pool-share must add up to 1 at most.")
        if self.ray and self.actors == 0:
            raise UsageError("With --ray, --actors must be at least 1.")
        if self.actor_gpus and not self.ray:
            raise UsageError("--actor-gpus needs --ray. Without it, see --actor-device.")

    def place_values(self) -> list[float]:
        try:
            values = [float(word) for word in self.places.replace(",", " ").split()]
        except ValueError:
            values = []
        if len(values) != 4 or not all(abs(value) <= _MOST_POINTS for value in values):
            raise UsageError(
                f"--places must be four numbers of points, as in 9000,4500,0,-13500, "
                f"not {self.places!r}."
            )
        return values

    def values(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(RlSettings)}

    def essentials(self) -> dict[str, Any]:
        """The settings that make a run what it is."""
        return {name: value for name, value in self.values().items() if name not in _INCIDENTAL}


_MOST_POINTS = 1_000_000
_RANGES: dict[str, tuple[float, float]] = {
    "minutes": (POSITIVE, math.inf),
    "steps": (1, math.inf),
    **dict.fromkeys(("win_bonus", "deal_in_penalty", "shanten_bonus"), (0, _MOST_POINTS)),
    **dict.fromkeys(("discount", "trace", "clip_ratio", "critic_warmup", "average"), (0, 1)),
    **dict.fromkeys(("entropy_fall", "entropy_reset", "teacher_share", "pool_share"), (0, 1)),
    **dict.fromkeys(("rollout", "batch_size", "cloning_rows"), (1, 10_000_000)),
    **dict.fromkeys(("learning_rate", "critic_learning_rate", "clip"), (POSITIVE, math.inf)),
    **dict.fromkeys(("upgo_weight", "entropy_bonus", "checkpoint_seconds"), (0, math.inf)),
    **dict.fromkeys(("teacher_weight", "teacher_value_weight", "cloning_weight"), (0, math.inf)),
    **dict.fromkeys(("hidden_weight", "value_weight"), (0, math.inf)),
    "passes": (1, 100),
    "memory": (0, 512),
    "iterations": (1, 1000),
    "trial_games": (8, 1_000_000),
    "seed": (0, 2**32 - 1),
    "actors": (0, 1000),
    "tables": (1, 100_000),
    "actor_gpus": (0, 1),
}

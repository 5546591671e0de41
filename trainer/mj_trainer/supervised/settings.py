"""Every setting of a supervised run, grouped by the part that reads it. Needs no torch."""

import math
from dataclasses import dataclass
from typing import Literal

from mj_common.errors import UsageError
from mj_trainer.run.settings import NOT_NEGATIVE, POSITIVE, SHARE, RewardSettings, Settings, setting

Target = Literal["discard", "chi", "pon", "riichi", "kan", "all"]
Preset = Literal["tiny", "small", "base", "large", "vit", "quick", "wide", "deep"]

_MANY = 1_000_000


@dataclass(frozen=True)
class ModelSettings:
    init: str | None = setting(
        None,
        "Fine-tune this model: a checkpoint, a run folder, or a name such as `starter`.",
        common=True,
    )
    preset: Preset | None = setting(
        None,
        "One of our networks. By default quick on a CPU, and deep on a GPU. "
        "wide is a larger quick, deep is the starter's, and the others are resnets.",
        common=True,
    )
    network: str | None = setting(
        None,
        "Or a network by name, a plug-in's too, with its own settings, as in quick@width=96.",
        common=True,
    )
    without: str | None = setting(
        None, "Features that a new network does not read, with commas between."
    )


@dataclass(frozen=True)
class ResnetSettings:
    """Each alters a resnet: the preset, or else tiny."""

    width: int | None = setting(None, "Channels of each tile's token.")
    residual_blocks: int | None = setting(None, "Blocks that convolve within each suit.")
    transformer_blocks: int | None = setting(None, "Blocks of attention over the 34 tokens.")
    attention_heads: int | None = setting(None, "Must divide the width.")
    expansion: int | None = setting(None, "A transformer block's MLP is this many times the width.")
    compression: int | None = setting(
        None, "The width of a layer between the input and the tokens; 0 for none."
    )

    def changes(self) -> dict[str, int]:
        return {name: value for name, value in vars(self).items() if value is not None}


@dataclass(frozen=True)
class DataSettings:
    epochs: float | None = setting(
        None,
        "Or for this many passes over the data. By default one, or up to six of a small dataset.",
        (POSITIVE[0], _MANY),
        common=True,
    )
    shards: str | None = setting(
        None,
        "The dataset's folder or URL, if not shards/ in the data folder.",
        common=True,
        incidental=True,
    )
    where: str | None = setting(
        None, 'Learn only from decisions that meet this SQL condition, such as "dan >= 8".'
    )
    player: str | None = setting(None, "Learn only from this player's seats.")
    batch_size: int | None = setting(
        None,
        "Decisions that each process takes at once. By default 512, or 1,024 for a new quick or "
        "deep network. On a GPU it is 1,024, or 8,192 for those two.",
        (1, _MANY),
    )
    accumulate: int = setting(
        1, "Batches in a step. A step sees batch size × this × processes decisions.", (1, _MANY)
    )


@dataclass(frozen=True)
class TeacherSettings:
    teacher: str | None = setting(
        None, "Learn this model's policy in place of the moves that were made."
    )
    teacher_games: Literal["shards", "self-play"] = setting(
        "shards", "Where the positions come from: the dataset, or the teacher's own games."
    )
    teacher_start: str | None = setting(
        None,
        "The model that the teacher began as. Then the policy to learn is that of --init, plus "
        "the teacher's change in logits.",
    )


@dataclass(frozen=True)
class LearnerSettings:
    objective: str = setting(
        "imitation",
        "The loss on the moves: imitation, awr, cql or a plug-in's, with its own settings, as in "
        "awr@temperature=3000.",
        common=True,
    )
    symmetries: int = setting(
        12, "Augmentation: 1 is none, 6 reorders the suits, 12 also mirrors the ranks."
    )
    optimizer: Literal["muon", "adamw"] = setting(
        "muon", "Muon takes the matrices and leaves the rest to AdamW."
    )
    weight_decay: float = setting(0.05, "On the matrices.", NOT_NEGATIVE)
    clip: float = setting(2.0, "The largest norm of a gradient.", POSITIVE)
    average: float = setting(
        0.998, "The decay of the moving average of weights that is saved; 0 turns it off.", SHARE
    )
    hidden_weight: float = setting(
        0.1, "The weight of the loss on the opponents' tenpai and waits.", POSITIVE
    )
    value_weight: float = setting(0.02, "The weight of the loss on the round's outcome.", POSITIVE)

    @property
    def imitates(self) -> bool:
        return self.objective.lower() == "imitation"


@dataclass(frozen=True)
class ScheduleSettings:
    learning_rate: float | None = setting(
        None,
        "The peak rate. By default the network's own, or a quarter of that with --init.",
        POSITIVE,
    )
    warmup: float = setting(0.03, "The share of the run over which the rate rises from 0.", SHARE)
    decay: float = setting(
        0.8, "The share of the run, at its end, over which the rate falls to 0.", SHARE
    )


@dataclass(frozen=True)
class LogSettings:
    log_steps: int = setting(
        20, "The steps between lines of metrics.jsonl.", (1, math.inf), incidental=True
    )
    keep_every: int | None = setting(
        None,
        "Keep a checkpoint after every so many steps, in the run's folder kept/.",
        (1, math.inf),
        incidental=True,
    )
    validation_rows: int = setting(
        8192,
        "Decisions validated on along the way. The last validation takes the whole split.",
        (1, math.inf),
        incidental=True,
    )


@dataclass(frozen=True)
class TrainSettings(Settings):
    model: ModelSettings
    resnet: ResnetSettings
    dataset: DataSettings
    distillation: TeacherSettings
    learner: LearnerSettings
    rewards: RewardSettings
    schedule: ScheduleSettings
    logging: LogSettings

    def check(self, target: str) -> None:
        super().check(target)
        model, teaching = self.model, self.distillation
        if self.learner.symmetries not in (1, 6, 12):
            raise UsageError(f"--symmetries must be 1, 6 or 12, not {self.learner.symmetries}.")
        if model.init and model.without:
            raise UsageError("--init sets the features that are read: leave out --without.")
        if model.network and model.preset:
            raise UsageError("Give only one of --network and --preset.")
        if not teaching.teacher and teaching != TeacherSettings():
            raise UsageError("--teacher-games and --teacher-start need a --teacher.")
        if teaching.teacher and not self.learner.imitates:
            raise UsageError("A --teacher can only be imitated: leave out --objective.")
        if teaching.teacher_start and not model.init:
            raise UsageError("--teacher-start needs --init, the model that takes on the change.")
        if teaching.teacher_games == "self-play":
            if self.dataset.where or self.dataset.player:
                raise UsageError("--where and --player choose from the shards, not from self-play.")
            if not (self.run.steps or self.run.minutes):
                raise UsageError("Self-play has no end: give --steps or --minutes.")

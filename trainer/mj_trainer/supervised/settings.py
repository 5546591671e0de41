"""Every setting of a supervised run. Needs no torch."""

from typing import Annotated, Any, Literal

from mj_agent.networks.settings import DeepSettings, QuickSettings
from mj_common.errors import UsageError
from mj_trainer.run.settings import (
    ABOVE_ZERO,
    Common,
    Count,
    Heading,
    Incidental,
    Positive,
    Settings,
    Share,
    Weight,
    Within,
)

Target = Literal["discard", "chi", "pon", "riichi", "kan", "all"]
Preset = Literal["tiny", "small", "base", "large", "vit", "quick", "wide", "deep"]
Size = Annotated[int, Within(1, 1_000_000)]


class TrainSettings(Settings):
    model: Heading
    init: Common[str | None] = None
    """Fine-tune this model: a checkpoint, a run folder, or a name such as `starter`."""
    preset: Common[Preset | None] = None
    """One of our networks. By default quick on a CPU, and deep on a GPU.
    wide is a larger quick, deep is the starter's, and the others are resnets."""
    network: Common[str | None] = None
    """Or a network by name, a plug-in's too, with its own settings, as in quick@width=96."""
    without: str | None = None
    """Features that a new network does not read, with commas between."""

    resnet: Heading
    width: int | None = None
    """Channels of each tile's token. These six alter a resnet: the preset, or else tiny."""
    residual_blocks: int | None = None
    """Blocks that convolve within each suit."""
    transformer_blocks: int | None = None
    """Blocks of attention over the 34 tokens."""
    attention_heads: int | None = None
    """Must divide the width."""
    expansion: int | None = None
    """A transformer block's MLP is this many times the width."""
    compression: int | None = None
    """The width of a layer between the input and the tokens; 0 for none."""

    dataset: Heading
    epochs: Common[Annotated[float, Within(ABOVE_ZERO, 1_000_000)] | None] = None
    """Or for this many passes over the data. By default one, or up to six of a small dataset."""
    shards: Common[Incidental[str | None]] = None
    """The dataset's folder or URL, if not shards/ in the data folder."""
    where: str | None = None
    """Learn only from decisions that meet this SQL condition, such as "dan >= 8"."""
    player: str | None = None
    """Learn only from this player's seats."""
    batch_size: Size | None = None
    """Decisions that each process takes at once. By default 512, or 1,024 for a new quick or deep
    network. On a GPU it is 1,024, or 8,192 for those two."""
    accumulate: Size = 1
    """Batches in a step. A step sees batch size × this × processes decisions."""

    distillation: Heading
    teacher: str | None = None
    """Learn this model's policy in place of the moves that were made."""
    teacher_games: Literal["shards", "self-play"] = "shards"
    """Where the positions come from: the dataset, or the teacher's own games."""
    teacher_start: str | None = None
    """The model that the teacher began as. Then the policy to learn is that of --init, plus the
    teacher's change in logits."""

    learner: Heading
    objective: Common[str] = "imitation"
    """The loss on the moves: imitation, awr, cql or a plug-in's.
    It may have settings, as in awr@temperature=3000."""
    symmetries: int = 12
    """Augmentation: 1 is none, 6 reorders the suits, 12 also mirrors the ranks."""
    optimizer: Literal["muon", "adamw"] = "muon"
    """Muon takes the matrices and leaves the rest to AdamW."""
    weight_decay: Weight = 0.05
    """On the matrices."""
    clip: Positive = 2.0
    """The largest norm of a gradient."""
    average: Share = 0.998
    """The decay of the moving average of weights that is saved; 0 turns it off."""
    hidden_weight: Positive = 0.1
    """The weight of the loss on the opponents' tenpai and waits."""
    value_weight: Positive = 0.02
    """The weight of the loss on the round's outcome."""

    schedule: Heading
    learning_rate: Positive | None = None
    """The peak rate. By default the network's own, or a quarter of that with --init."""
    warmup: Share = 0.03
    """The share of the run over which the rate rises from 0."""
    decay: Share = 0.8
    """The share of the run, at its end, over which the rate falls to 0."""

    logging: Heading
    log_steps: Incidental[Count] = 20
    """The steps between lines of metrics.jsonl."""
    keep_every: Incidental[Count | None] = None
    """Keep a checkpoint after every so many steps, in the run's folder kept/."""
    validation_rows: Incidental[Count] = 8192
    """Decisions validated on along the way. The last validation takes the whole split."""

    @property
    def imitates(self) -> bool:
        return self.objective.lower() == "imitation"

    def resnet_changes(self) -> dict[str, int]:
        return {n: v for n in self.groups()["resnet"] if (v := getattr(self, n)) is not None}

    def sizes(self, model: Any, on_gpu: bool) -> dict[str, Any]:
        """A step of `quick` or `deep` is so short that the optimiser would take a third of it."""
        is_light = isinstance(model.settings, QuickSettings | DeepSettings)
        usual = 1024 if is_light and not self.init else 512
        if on_gpu:
            usual = 8192 if is_light else 1024
        return {"batch_size": self.batch_size or usual}

    def check(self) -> None:
        super().check()
        if self.symmetries not in (1, 6, 12):
            raise UsageError(f"--symmetries must be 1, 6 or 12, not {self.symmetries}.")
        if self.init and self.without:
            raise UsageError("--init sets the features that are read: leave out --without.")
        if self.network and self.preset:
            raise UsageError("Give only one of --network and --preset.")
        if not self.teacher and (self.teacher_games != "shards" or self.teacher_start):
            raise UsageError("--teacher-games and --teacher-start need a --teacher.")
        if self.teacher and not self.imitates:
            raise UsageError("A --teacher can only be imitated: leave out --objective.")
        if self.teacher_start and not self.init:
            raise UsageError("--teacher-start needs --init, the model that takes on the change.")
        if self.teacher_games == "self-play":
            if self.where or self.player:
                raise UsageError("--where and --player choose from the shards, not from self-play.")
            if not (self.steps or self.minutes):
                raise UsageError("Self-play has no end: give --steps or --minutes.")

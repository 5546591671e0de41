"""Supervised training, as a method of the run driver."""

import math
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, suppress
from functools import partial
from itertools import count, islice
from typing import Any

from mj_agent import Model, save_model
from mj_agent.model.graphs import Named
from mj_common import cli
from mj_common.folder import default_root
from mj_datasets import Stream
from mj_datasets.loading.stream import NoRows
from mj_datasets.shards.manifest import MANIFEST
from mj_engine import FEATURES, HIDDEN
from mj_trainer.evaluation.overlap import record_of
from mj_trainer.evaluation.selection import condition, rows_for, stream_for
from mj_trainer.evaluation.tables import print_scores
from mj_trainer.run.folder import State, in_folders
from mj_trainer.run.method import Run
from mj_trainer.run.optimizer import schedule
from mj_trainer.supervised.learner import Learner
from mj_trainer.supervised.settings import TrainSettings
from mj_trainer.supervised.start import first_model
from mj_trainer.supervised.teacher import TeacherGames, load_teachers
from mj_trainer.supervised.validation import Validation

_FEW_STEPS, _MOST_EPOCHS = 500, 6  # a small dataset is repeated up to the nearer of these
_VALIDATIONS = 20  # along a run, unless that would be fewer than _STEPS_TO_VALIDATE apart
_STEPS_TO_VALIDATE = 100
_LOADING_THREADS = 4  # more would only wait for Python's lock
_SMALL_NETWORK = 100_000  # parameters. With its short operations, a core does more for the loader
_CHARTED = ("discard", "riichi", "chi", "pon", "kan")
_FORECASTS = ("tenpai", "rank")


class Supervised(Run):
    settings: TrainSettings
    settings_type = TrainSettings
    title, unit = "Training", "samples"
    less_memory = "Halve --batch-size and double --accumulate."
    first_model = staticmethod(first_model)

    def find_dataset(self, settings: TrainSettings) -> str | None:
        """With a teacher's own games, shards serve only to validate, so there may be none."""
        is_usual = settings.teacher_games == "shards" or (self.data.shards / MANIFEST).exists()
        return settings.shards or (str(self.data.shards) if is_usual else None)

    def prepare(self, model: Model) -> None:
        settings, world = self.settings, self.world
        self._where = condition(settings.where, settings.player)
        teachers = load_teachers(settings, model, world)
        self.stream: Stream | TeacherGames
        if settings.teacher_games == "self-play":
            self.stream = TeacherGames(teachers[0], settings, rows_for(model.heads), world.rank)
            layouts, learned = (FEATURES, HIDDEN), {"data": {"self_play": settings.teacher}}
        else:
            self.stream = stream = self._open_shards([model, *teachers])
            layouts = stream.dataset.layout, stream.dataset.hidden_layout
            learned = record_of(stream.dataset, stream.rows)
        if settings.minutes:
            self.last_second = 60 * settings.minutes
        else:
            self.last_step = settings.steps or self._steps_of_epochs(stream.batches_per_epoch)
        self.learner = Learner(model, settings, world, layouts, self.compiles, teachers)
        self.model, self.parts = self.learner.average, self.learner.parts
        self.record.update(learned, method="supervised")
        self._position, self._validation = self.stream.state_dict(), None
        if self.dataset:
            with suppress(NoRows):
                self._validation = Validation(self.model, self.dataset, self._where, world)
        usual_rate = model.network.learning_rate / (4 if settings.init else 1)
        self._peak_rate, self._rate = settings.learning_rate or usual_rate, 0.0
        self._validated_step, self._validated_share = self.progress.steps, self.share_done()
        self._accuracy_note = ""
        self._sums: Any = Counter()
        """Since the last line of the log."""

    def resume(self, state: State) -> None:
        super().resume(state)
        self.stream.load_state_dict(state.stream)
        self._position = self.stream.state_dict()

    def _open_shards(self, readers: list[Model]) -> Stream:
        """The first of the `readers` is the model that learns."""
        settings, model, world = self.settings, readers[0], self.world
        assert self.dataset and settings.batch_size
        ways = {
            "rows": rows_for(model.heads),
            "where": self._where,
            "hidden": bool(model.forecasts) or not settings.imitates,
            "stakes": not settings.imitates,
            "seed": settings.seed,
            "epochs": None,
            "threads": 1 if world.device.type == "cpu" else min(world.cores, _LOADING_THREADS),
        }
        return stream_for(readers, self.dataset, "train", settings.batch_size, **ways | world.share)

    def _steps_of_epochs(self, batches_per_epoch: int) -> int:
        steps = batches_per_epoch / self.settings.accumulate
        epochs = self.settings.epochs or min(max(_FEW_STEPS / steps, 1), _MOST_EPOCHS)
        return max(math.ceil(round(epochs * steps, 6)), 1)

    def begin(self) -> None:
        network, data = self.learner.model.network, self.record["data"]
        parameters = sum(p.numel() for p in network.parameters() if p.requires_grad)
        if parameters < _SMALL_NETWORK and self.world.device.type == "cpu":
            self.limit_threads(self.world.cores - 1)
        source = "the teacher's games"
        if "games" in data:
            source = f"{data['decisions']:,} decisions from {data['games']:,} games"
        what = f"{self.model.network_name} of {parameters:,} parameters, {source}"
        self.announce(what, self.settings.minutes, self.learner.bf16)
        if names := ", ".join(sorted(set().union(*self.learner.broken.values()))):
            used, asked = len(self.learner.symmetries), self.settings.symmetries
            self.tell(f"Using {used} of {asked} symmetries: the others do not hold for {names}.")
        if not self._validation:
            self.tell("The val split has none of these decisions, so there is no validation.")
        self._steps = self.held.enter_context(closing(self.world.fed(self._batches_by_step())))
        self._logged_at = time.monotonic()
        self.record["validation"] = {}

    def _batches_by_step(self) -> Iterator[tuple[Named, tuple[int, dict[str, Any]]]]:
        """With their rows and the stream's position, which may have moved on when they are used."""
        stream = iter(self.stream)
        for number in count(self.progress.steps):
            batches = list(islice(stream, self.settings.accumulate))
            rows = sum(int(batch.weights.sum()) for batch in batches)
            yield self.learner.stacked(batches, number), (rows, self.stream.state_dict())

    def step(self) -> int:
        self._keep_if_due()
        self._validate_if_due()
        settings, asked = self.settings, time.monotonic()
        batches, (rows, self._position) = next(self._steps)
        self._sums.update(rows=rows, waiting=time.monotonic() - asked)
        height = schedule(self.share_done(0.5), settings.warmup, settings.decay)
        self._rate = self._peak_rate * height
        losses = self.learner.step(batches, self.progress.steps, self._rate)
        self._sums.update(in_folders({"training_loss": losses}))
        return rows

    def flush_log(self, now: bool) -> None:
        steps = self.progress.steps
        if not (self._sums and (now or steps % self.settings.log_steps == 0)):
            return
        sums, seconds = self.world.summed(self._sums), time.monotonic() - self._logged_at
        self._sums, self._logged_at = Counter(), self._logged_at + seconds
        rows, waiting = sums.pop("rows"), sums.pop("waiting") / self.world.size / seconds
        values = {name: loss / rows for name, loss in sums.items()}
        if not math.isfinite(loss := values["training_loss/total"]):
            raise self.diverged("The loss is")
        self.note = f"step {steps:,}, loss {loss:.3f}, data wait {waiting:.0%}{self._accuracy_note}"
        values["learning_rate/rate"] = self._rate
        values["speed/samples_per_second"] = rows / seconds
        values["time_share/waiting_for_data"] = waiting
        self.log(values)

    def _validate_if_due(self) -> None:
        steps, share = self.progress.steps, self.share_done()
        is_due = share >= self._validated_share + 1 / _VALIDATIONS
        if self._validation and is_due and steps >= self._validated_step + _STEPS_TO_VALIDATE:
            self._validated_step, self._validated_share = steps, share
            self._log_scores(self._validation.report(self.settings.validation_rows))

    def _keep_if_due(self) -> None:
        progress, every = self.progress, self.settings.keep_every
        if every and progress.steps and progress.steps % every == 0:
            self.record.update(vars(progress))
            file = self.folder.path / "kept" / f"step-{progress.steps:08}.safetensors"
            self.world.on_first(partial(save_model, self.model, file))

    def finish(self) -> None:
        self._keep_if_due()
        self._log_scores(report := self._validation.report() if self._validation else {})
        for name, scores in report.items():
            brief = {k: v for k, v in scores.items() if k not in ("calibration", "slices")}
            self.record["validation"][name] = brief

    def _log_scores(self, report: dict[str, Any]) -> None:
        names = [name for name in (*_CHARTED, *_FORECASTS) if report.get(name, {}).get("n")]
        values = {f"validation_accuracy/{n}": report[n]["top1"] for n in names if n in _CHARTED}
        values |= {f"validation_loss/{name}": report[name]["log_loss"] for name in names}
        if names:
            self._accuracy_note = f", val {names[0]} {report[names[0]]['top1']:.1%}"
            if all(map(math.isfinite, values.values())):
                self.log(values)

    def save(self) -> tuple[dict[str, Any], dict[str, Any]]:
        return self._position, {}

    def report(self) -> dict[str, Any]:
        folder, progress, scores = self.folder, self.progress, self.record["validation"]
        print_scores(scores, details=False)
        cli.say(
            f"Trained for {progress.steps:,} steps on {progress.samples:,} samples in "
            f"{cli.duration(progress.seconds)}."
        )
        cli.say(f"Model:  {folder.checkpoint}\nCurves: {folder.path / 'curves.png'}")
        command: list[object] = ["mj-eval", folder.path]
        if self.settings.shards:
            command += ["--shards", self.settings.shards]
        elif self.data.root != default_root():
            command += ["--data", self.data.root]
        if not self.dataset:
            command = ["mj-arena", folder.path, self.settings.teacher]
        elif not scores:
            command += ["--split", "all"]
        cli.say(f"Next:   {cli.command_line(*command)}")
        return {**vars(progress), "validation": scores}

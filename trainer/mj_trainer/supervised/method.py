"""Supervised training, as a method of the run driver."""

import math
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from itertools import count, islice
from typing import Any

import torch
from torch import Tensor

from mj_agent.model.checkpoint import load_model, save_model
from mj_agent.model.graphs import Named
from mj_agent.model.model import Model
from mj_agent.model.starters import check_players
from mj_common import cli
from mj_common.folder import DataFolder, default_root
from mj_datasets.loading.batch import Batch
from mj_datasets.loading.stream import Stream
from mj_datasets.shards.dataset import Dataset
from mj_datasets.shards.manifest import MANIFEST
from mj_engine import FEATURES, HIDDEN
from mj_engine.features.rows import all_features
from mj_trainer.evaluation.overlap import record_of
from mj_trainer.evaluation.scores import needs_hidden, rows_for
from mj_trainer.evaluation.selection import condition
from mj_trainer.evaluation.tables import print_scores
from mj_trainer.run.feeding import Readout, Send, fed
from mj_trainer.run.folder import State, in_folders, within
from mj_trainer.run.method import Length, Method, Run
from mj_trainer.run.optimizer import schedule
from mj_trainer.run.world import World
from mj_trainer.supervised.learner import Learner
from mj_trainer.supervised.settings import TrainSettings
from mj_trainer.supervised.start import first_model
from mj_trainer.supervised.teacher import Teacher, TeacherGames
from mj_trainer.supervised.validation import Validation

KEPT_FOLDER = "kept"
_FEW_STEPS, _MOST_EPOCHS = 500, 6  # a small dataset is repeated up to the nearer of these
_VALIDATIONS = 20  # along a run, unless that would be fewer than _STEPS_TO_VALIDATE apart
_STEPS_TO_VALIDATE = 100
_LOADING_THREADS = 4  # more would only wait for Python's lock
_SMALL_NETWORK = 100_000  # parameters. With its short operations, a core does more for the loader
_CHARTED = ("discard", "riichi", "chi", "pon", "kan")
_FORECASTS = ("tenpai", "rank")


@dataclass
class _Interval:
    """Sums since the last line of the log."""

    start: float = field(default_factory=time.monotonic)
    waiting: float = 0
    rows: int = 0
    losses: Any = field(default_factory=Counter)


class Supervised(Method):
    settings_type = TrainSettings
    title, unit = "Training", "samples"
    less_memory = "Halve --batch-size and double --accumulate."

    @staticmethod
    def find_dataset(settings: TrainSettings, data: DataFolder) -> str | None:
        """With a teacher's own games, shards serve only to validate, so there may be none."""
        is_needed = settings.distillation.teacher_games == "shards"
        usual = str(data.shards) if is_needed or (data.shards / MANIFEST).exists() else None
        return settings.dataset.shards or usual

    @staticmethod
    def first_model(
        target: str, settings: TrainSettings, dataset: Dataset | None, world: World
    ) -> Model:
        features = (dataset.layout if dataset else all_features()).names
        model = first_model(target, settings.model, settings.resnet, features, world.device)
        source = settings.distillation.teacher or ""  # with no dataset, the games are its own
        players = dataset.manifest.players if dataset else load_model(source).players
        if settings.model.init:
            check_players(settings.model.init, model.players, players)
        model.players = players
        settings.rewards.place_values(players)
        return model

    @staticmethod
    def sizes(settings: TrainSettings, model: Model, on_gpu: bool) -> dict[str, Any]:
        """A step of `quick` or `deep` is so short that the optimiser would take a third of it."""
        is_light = model.network_name in ("quick", "deep")
        usual = 1024 if is_light and not settings.model.init else 512
        if on_gpu:
            usual = 8192 if is_light else 1024
        return {"batch_size": settings.dataset.batch_size or usual}

    def __init__(
        self, run: Run, settings: TrainSettings, model: Model, state: State | None
    ) -> None:
        super().__init__(run, settings, model, state)
        self.settings, teacher = settings, None
        if settings.distillation.teacher:
            teacher = Teacher(settings.distillation, settings.model.init, model, run.world)
        self.stream = self._open_stream(model, teacher)
        self.length = self._length()
        self.compiles = self.length.compiles(settings.hardware.compile, model.device)
        source = self.stream.dataset if isinstance(self.stream, Stream) else None
        self.learner = Learner(
            model,
            settings.learner,
            run.world,
            (source.layout, source.hidden_layout) if source else (FEATURES, HIDDEN),
            rewards=settings.rewards,
            seed=settings.run.seed,
            bf16=model.uses_bf16(settings.hardware.precision),
            compiled=self.compiles,
            teacher=teacher,
        )
        if state:
            self.stream.load_state_dict(state.stream)
            for name, part in self.learner.parts.items():
                part.load_state_dict(within(state.tensors, name))
        self.model, self._position = self.learner.average, self.stream.state_dict()
        self._unwritten: list[Callable[[], None]] = []
        self.record["method"] = "supervised"
        if isinstance(self.stream, Stream):
            self.record.update(record_of(self.stream.dataset, self.stream.rows))
        else:
            self.record["data"] = {"self_play": settings.distillation.teacher}
        where = condition(settings.dataset.where, settings.dataset.player)
        self._validation = Validation(
            self.model, run.dataset, where, settings.logging.validation_rows, run.world
        )
        usual_rate = model.network.learning_rate / (4 if settings.model.init else 1)
        self._peak_rate, self._rate = settings.schedule.learning_rate or usual_rate, 0.0
        self._notes = {"training": "", "validation": ""}
        self._validated_step, self._validated_share = run.progress.steps, self.share_done()

    def _open_stream(self, model: Model, teacher: Teacher | None) -> Stream | TeacherGames:
        data, seed, world = self.settings.dataset, self.settings.run.seed, self.run.world
        rows = rows_for(model.heads)
        assert data.batch_size
        if teacher and self.settings.distillation.teacher_games == "self-play":
            return TeacherGames(teacher.models[0], data.batch_size, rows, seed, world.rank)
        assert self.run.dataset
        is_rewarded = not self.settings.learner.imitates
        readers = model, *(teacher.models if teacher else ())
        return Stream(
            self.run.dataset.with_history(any(each.network.reads_history for each in readers)),
            "train",
            data.batch_size,
            rows=rows,
            where=condition(data.where, data.player),
            seed=seed,
            rank=world.rank,
            world_size=world.size,
            hidden=needs_hidden(model.heads) or bool(model.extras) or is_rewarded,
            stakes=is_rewarded,
            epochs=None,
            threads=1 if world.device.type == "cpu" else min(world.cores, _LOADING_THREADS),
        )

    def _length(self) -> Length:
        run, data = self.settings.run, self.settings.dataset
        if run.minutes:
            return Length(seconds=60 * run.minutes)
        if run.steps:
            return Length(steps=run.steps)
        assert isinstance(self.stream, Stream)
        steps_per_epoch = self.stream.batches_per_epoch / data.accumulate
        epochs = data.epochs or min(max(_FEW_STEPS / steps_per_epoch, 1), _MOST_EPOCHS)
        return Length(steps=max(math.ceil(round(epochs * steps_per_epoch, 6)), 1))

    def begin(self) -> None:
        run, network, data = self.run, self.learner.model.network, self.record["data"]
        parameters = sum(p.numel() for p in network.parameters() if p.requires_grad)
        if parameters < _SMALL_NETWORK and run.world.device.type == "cpu":
            threads = torch.get_num_threads()
            torch.set_num_threads(min(threads, max(run.world.cores - 1, 1)))
            run.held.callback(torch.set_num_threads, threads)
        source = "the teacher's games"
        if "games" in data:
            source = f"{data['decisions']:,} decisions from {data['games']:,} games"
        run.tell(
            f"{run.folder.path}: {self.model.network_name} of {parameters:,} parameters, {source}, "
            f"{self.length} on {run.world} in {'bf16' if self.learner.bf16 else 'fp32'}."
        )
        if names := ", ".join(sorted(set().union(*self.learner.broken.values()))):
            used, asked = len(self.learner.symmetries), self.settings.learner.symmetries
            run.tell(f"Using {used} of {asked} symmetries: the others do not hold for {names}.")
        if not self._validation.rows:
            run.tell("The validation split has none of these decisions, so there is no validation.")
        steps = fed(self._batches_by_step(), self._prepare, run.world.device)
        self._steps, self._interval = run.held.enter_context(closing(steps)), _Interval()

    def _batches_by_step(self) -> Iterator[tuple[int, list[Batch]]]:
        batches = iter(self.stream)
        for number in count(self.run.progress.steps):
            yield number, list(islice(batches, self.settings.dataset.accumulate))

    def _prepare(self, step: tuple[int, list[Batch]], send: Send) -> tuple[Named, int, Any]:
        """With the stream's position, which may be further on by the time that they are used."""
        number, batches = step
        rows = sum(int(batch.weights.sum()) for batch in batches)
        return self.learner.prepare(batches, number, send), rows, self.stream.state_dict()

    def step(self) -> int:
        shape, interval, asked = self.settings.schedule, self._interval, time.monotonic()
        batches, rows, self._position = next(self._steps)
        interval.waiting += time.monotonic() - asked
        self._rate = self._peak_rate * schedule(self.share_done(0.5), shape.warmup, shape.decay)
        interval.losses.update(self.learner.step(batches, self.run.progress.steps, self._rate))
        interval.rows += rows
        return rows

    def log(self, now: bool) -> None:
        """A GPU's sums are read an interval later, when they have long arrived."""
        own, steps = self._interval, self.run.progress.steps
        if not (now or steps % self.settings.logging.log_steps == 0):
            return
        if own.losses:
            self._interval, seconds = _Interval(), time.monotonic() - own.start
            self._unwritten.append(
                partial(self._write, own, Readout(own.losses), steps, seconds, self._rate)
            )
        while len(self._unwritten) > (0 if now or self.model.device.type != "cuda" else 1):
            self._unwritten.pop(0)()

    def _write(
        self, own: _Interval, readout: Readout, steps: int, seconds: float, rate: float
    ) -> None:
        sums = readout.values()
        intervals = self.run.world.gather(_Interval(0, own.waiting, own.rows, sums))
        rows = sum(interval.rows for interval in intervals)
        losses = {name: sum(each.losses[name] for each in intervals) / rows for name in sums}
        if not math.isfinite(losses["total"]):
            raise self.run.diverged("The loss is")
        waiting = max(interval.waiting for interval in intervals) / seconds
        self._show(training=f"step {steps:,}, loss {losses['total']:.3f}, data wait {waiting:.0%}")
        values = {f"training_loss/{name}": loss for name, loss in losses.items()}
        values["learning_rate/rate"] = rate
        values["speed/samples_per_second"] = rows / seconds
        values["time_share/waiting_for_data"] = waiting
        self.run.log(values, steps)

    def evaluate_if_due(self) -> None:
        self._keep_if_due()
        steps, share = self.run.progress.steps, self.share_done()
        is_due = share >= self._validated_share + 1 / _VALIDATIONS
        if is_due and steps >= self._validated_step + _STEPS_TO_VALIDATE:
            self._validated_step, self._validated_share = steps, share
            self._log_scores(self._validation.on_sample())

    def _keep_if_due(self) -> None:
        progress, every = self.run.progress, self.settings.logging.keep_every
        if every and progress.steps and progress.steps % every == 0:
            self.record.update(vars(progress), validation={})
            file = self.run.folder.path / KEPT_FOLDER / f"step-{progress.steps:08}.safetensors"
            self.run.world.on_first(partial(save_model, self.model, file))

    def finish(self) -> None:
        self._keep_if_due()
        report = self._validation.on_split()
        self._log_scores(report)
        self.record["validation"] = {
            name: {
                key: each for key, each in scores.items() if key not in ("calibration", "slices")
            }
            for name, scores in report.items()
        }

    def _log_scores(self, report: dict[str, Any]) -> None:
        names = [name for name in (*_CHARTED, *_FORECASTS) if report.get(name, {}).get("n")]
        values = {f"validation_accuracy/{n}": report[n]["top1"] for n in names if n in _CHARTED}
        values |= {f"validation_loss/{name}": report[name]["log_loss"] for name in names}
        if names:
            self._show(validation=f"val {names[0]} {report[names[0]]['top1']:.1%}")
            if all(map(math.isfinite, values.values())):
                self.run.log(values)

    def _show(self, **notes: str) -> None:
        self._notes |= notes
        self.note = ", ".join(filter(None, self._notes.values()))

    def tensors(self) -> dict[str, Tensor]:
        return in_folders({name: part.state_dict() for name, part in self.learner.parts.items()})

    def save(self) -> tuple[dict[str, Any], dict[str, Any]]:
        if not self.run.progress.finished:
            self.record["validation"] = {}
        return self._position, {}

    def report(self) -> dict[str, Any]:
        folder, progress, scores = self.run.folder, self.run.progress, self.record["validation"]
        print_scores(scores, details=False)
        cli.say(
            f"Trained for {progress.steps:,} steps on {progress.samples:,} samples in "
            f"{cli.duration(progress.seconds)}."
        )
        cli.say(f"Model:  {folder.checkpoint}\nCurves: {folder.path / 'curves.png'}")
        command: list[object] = ["mj-eval", folder.path]
        if self.settings.dataset.shards:
            command += ["--shards", self.settings.dataset.shards]
        elif self.run.data.root != default_root():
            command += ["--data", self.run.data.root]
        if not self.run.dataset:
            command = ["mj-arena", folder.path, self.settings.distillation.teacher]
        elif not scores:
            command += ["--split", "all"]
        cli.say(f"Next:   {cli.command_line(*command)}")
        return {**vars(progress), "validation": scores}

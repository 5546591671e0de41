"""The training loop: steps, and between them the log, validation and checkpoints."""

import math
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from mj_agent.model.checkpoint import describe, save_model
from mj_common import cli
from mj_common.errors import MjError
from mj_datasets.loading.batch import Batch
from mj_datasets.loading.stream import Stream
from mj_trainer.metrics import Metrics
from mj_trainer.optimizer import schedule
from mj_trainer.runs import Length, Progress, Run, State
from mj_trainer.stopping import StopRequest, stop_requests
from mj_trainer.supervised.learner import Learner
from mj_trainer.supervised.settings import TrainSettings
from mj_trainer.supervised.validation import Validation
from mj_trainer.world import World

_VALIDATIONS = 20  # along a run, unless that would be fewer than _STEPS_TO_VALIDATE apart
_STEPS_TO_VALIDATE = 100
_CHARTED = ("discard", "riichi", "chi", "pon", "kan")
_FORECASTS = ("tenpai", "rank")


@dataclass
class _Interval:
    """Sums since the last line of the log."""

    start: float = field(default_factory=time.monotonic)
    waiting: float = 0
    rows: int = 0
    losses: Counter[str] = field(default_factory=Counter)


@dataclass
class Loop:
    """Every rank runs it, and acts only on what all have agreed, so that none waits for ever."""

    settings: TrainSettings
    world: World
    run: Run
    learner: Learner
    stream: Stream
    validation: Validation
    metrics: Metrics | None
    """The first rank's."""
    length: Length
    progress: Progress
    record: dict[str, Any]
    """This run's entry in the model's history."""

    def __post_init__(self) -> None:
        self._interval = _Interval()
        self._rate = 0.0
        self._note = self._validated_note = ""
        self._saved_step = self._validated_step = self.progress.steps
        self._validated_share = self._share()

    @property
    def is_over(self) -> bool:
        return self.progress.finished and self._share() >= 1

    def train(self) -> None:
        """Train to the end, and put the scores on the validation split in the record."""
        if self.is_over:  # but a kill may have come between the two files of the last save
            self.world.on_first(lambda: save_model(self.learner.average, self.run.checkpoint))
            return
        with stop_requests() as request:
            stopped = self._take_steps(request)
            self._save()
        if stopped:
            raise self.run.stopped(self.progress.steps)
        report = self.validation.on_split()
        self._log_scores(report)
        self.progress.finished = True
        self._save(report)

    def _take_steps(self, request: StopRequest) -> bool:
        """Returns whether a stop was asked for."""
        progress, quiet = self.progress, not self.world.is_first
        origin, saved_at = time.monotonic() - progress.seconds, progress.seconds
        bar = cli.Progress("Training", None, "samples", done=progress.samples, quiet=quiet)
        with bar, closing(iter(self.stream)) as batches:  # type: ignore[type-var]
            while self._share() < 1:
                rows = self._step(batches)
                clock = time.monotonic() - origin if self.world.is_first else 0
                rows, progress.seconds, stop = self.world.total(rows, clock, request.made)
                progress.samples += int(rows)
                if progress.steps % self.settings.log_steps == 0:
                    self._log()
                note = ", ".join(filter(None, [self._note, self._validated_note]))
                bar.advance(progress.samples - bar.done, fraction=self._share(), note=note)
                if stop:
                    return True
                if self._share() < 1:
                    self._validate_if_due()
                    if progress.seconds - saved_at >= self.settings.checkpoint_seconds:
                        self._save()
                        saved_at = progress.seconds
        return False

    def _share(self, steps_ahead: float = 0) -> float:
        progress = self.progress
        pace = progress.seconds / progress.steps if progress.steps else 0
        return self.length.share(
            progress.steps + steps_ahead, progress.seconds + steps_ahead * pace
        )

    def _step(self, stream: Iterator[Batch]) -> float:
        """Returns how many rows this rank learned from."""
        settings, interval = self.settings, self._interval
        asked = time.monotonic()
        batches = list(islice(stream, settings.accumulate))
        interval.waiting += time.monotonic() - asked
        height = schedule(self._share(steps_ahead=0.5), settings.warmup, settings.decay)
        self._rate = height * settings.peak_rate(self.learner.model.settings)
        interval.losses.update(self.learner.step(batches, self.progress.steps, self._rate))
        rows = sum(int(batch.weights.sum()) for batch in batches)
        interval.rows += rows
        self.progress.steps += 1
        self.progress.finished = False
        return rows

    def _log(self) -> None:
        """Write a line of metrics. This is where a GPU is waited for, and the loss checked."""
        own, self._interval = self._interval, _Interval()
        if not own.losses:
            return
        sums = Counter({name: float(loss) for name, loss in own.losses.items()})
        intervals = self.world.gather(_Interval(0, own.waiting, own.rows, sums))
        seconds = time.monotonic() - own.start
        rows = sum(interval.rows for interval in intervals)
        losses = {name: sum(each.losses[name] for each in intervals) / rows for name in sums}
        if not math.isfinite(losses["total"]):
            raise self._diverged("The loss is")
        waiting = max(interval.waiting for interval in intervals) / seconds
        self._note = f"step {self.progress.steps:,}, loss {losses['total']:.3f}"
        self._note += f", data wait {waiting:.0%}"
        if self.metrics:
            values = {f"training_loss/{name}": loss for name, loss in losses.items()}
            values["learning_rate/rate"] = self._rate
            values["speed/samples_per_second"] = rows / seconds
            values["time_share/waiting_for_data"] = waiting
            self.metrics.log(self.progress.steps, values)

    def _validate_if_due(self) -> None:
        steps = self.progress.steps - self._validated_step
        if (
            steps >= _STEPS_TO_VALIDATE
            and self._share() >= self._validated_share + 1 / _VALIDATIONS
        ):
            self._validated_step, self._validated_share = self.progress.steps, self._share()
            self._log_scores(self.validation.on_sample())

    def _log_scores(self, report: dict[str, Any]) -> None:
        names = [name for name in (*_CHARTED, *_FORECASTS) if report.get(name, {}).get("n")]
        values = {f"validation_accuracy/{n}": report[n]["top1"] for n in names if n in _CHARTED}
        values |= {f"validation_loss/{name}": report[name]["log_loss"] for name in names}
        if names:
            self._validated_note = f"val {names[0]} {report[names[0]]['top1']:.1%}"
            if self.metrics and all(map(math.isfinite, values.values())):
                self.metrics.log(self.progress.steps, values)

    def _save(self, report: dict[str, Any] | None = None) -> None:
        self._log()
        if not self.learner.is_finite():
            raise self._diverged("The weights are")
        self.world.on_first(lambda: self._write(report))
        self._saved_step = self.progress.steps

    def _write(self, report: dict[str, Any] | None) -> None:
        model, progress = self.learner.average, self.progress
        self.record.update(vars(progress), validation=_headline(report or {}))
        state = State(progress, self.stream.state_dict(), describe(model), self.learner.tensors())
        # The state goes first: a model with no state beside it could not be resumed.
        self.run.save(state)
        save_model(model, self.run.checkpoint)
        if self.metrics and (report is not None or self._share() < 1):
            self.metrics.draw()

    def _diverged(self, subject: str) -> MjError:
        return self.run.diverged(subject, self.progress.steps, self._saved_step)


def _headline(report: dict[str, Any]) -> dict[str, Any]:
    return {
        name: {key: value for key, value in scores.items() if key not in ("calibration", "slices")}
        for name, scores in report.items()
    }

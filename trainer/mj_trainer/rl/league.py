"""The frozen checkpoints that the learner plays against: the start, the teacher and the pool."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Self

from mj_agent.arena.interval import even_rank
from mj_agent.model.checkpoint import DamagedFile, load_model, save_model
from mj_agent.model.model import Model
from mj_agent.model.snapshot import Snapshot
from mj_common import cli
from mj_common.errors import MjError
from mj_trainer.evaluation.trials import Verdict


@dataclass
class League:
    """Every rank has its own, equal to the others'."""

    pool: list[Snapshot]
    """The start, and the learner at the end of each iteration."""
    teacher_place: int = 0
    against_start: list[Verdict] = field(default_factory=list)
    """How each of the pool but the start fared."""
    saved: int = 0
    """How many of the pool are on the disk."""

    @property
    def start(self) -> Snapshot:
        return self.pool[0]

    @property
    def teacher(self) -> Snapshot:
        return self.pool[self.teacher_place]

    def admit(self, newcomer: Snapshot, verdicts: dict[str, Verdict], moves: str) -> None:
        """It may become the teacher, as `--teacher-moves` says."""
        self.pool.append(newcomer)
        self.against_start.append(verdicts["start"])
        # A lead is enough. A trial is too short to prove one, and a level teacher does no harm.
        has_won = verdicts["teacher"].mean_rank < even_rank(newcomer.description["players"])
        if moves == "always" or (moves == "beaten" and has_won):
            self.teacher_place = len(self.pool) - 1

    def favourite(self) -> Snapshot:
        """The latest, unless another did clearly better against the start."""
        latest = self.against_start[-1]
        place, best = min(enumerate(self.against_start), key=lambda each: each[1].high)
        return self.pool[1 + place] if best.high < latest.mean_rank else self.pool[-1]

    def save(self, run: Path) -> dict[str, Any]:
        """Write the pool. The result goes into the run's state."""
        for snapshot in self.pool[self.saved :]:
            save_model(snapshot.model(), _file(run, snapshot.version))
        self.saved = len(self.pool)
        return {
            "pool": [snapshot.version for snapshot in self.pool],
            "teacher_place": self.teacher_place,
            "against_start": list(map(asdict, self.against_start)),
        }

    def save_best(self, result: dict[str, Any], file: Path) -> None:
        """The model that the last trial confirmed, or else the start."""
        step = result["step"] if result["confirmed"] else 0
        if best := next((each for each in self.pool if each.version == step), None):
            (model := best.model()).history[-1].update(steps=step, best=result)
            save_model(model, file)

    @classmethod
    def load(cls, run: Path, state: dict[str, Any], first_model: Callable[[], Model]) -> Self:
        """A lost start is made again. For any other that is lost, the one before stands in."""
        pool: list[Snapshot] = []
        for step in state["pool"]:
            file = _file(run, step)
            try:
                pool.append(Snapshot.of(load_model(file), step))
            except MjError as error:
                if file.exists() and not isinstance(error, DamagedFile):
                    raise
                way = f"Step {pool[-1].version:,} takes its place" if pool else "It is made again"
                cli.warn(f"{file} is missing or damaged. {way}.")
                if not pool:
                    save_model(first_model(), file)
                pool.append(pool[-1] if pool else Snapshot.of(load_model(file), 0))
        verdicts = [Verdict(**verdict) for verdict in state["against_start"]]
        return cls(pool, state["teacher_place"], verdicts, len(pool))


def _file(run: Path, step: int) -> Path:
    return run / "pool" / f"step-{step:08}.safetensors"

"""The frozen checkpoints that the learner plays against: the start, the teacher and the pool."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Self

from mj_agent.arena.interval import even_rank
from mj_agent.model.checkpoint import DamagedFile, load_model, save_model
from mj_agent.model.model import Model
from mj_common import cli
from mj_common.errors import MjError
from mj_trainer.rl.snapshot import Snapshot
from mj_trainer.rl.trials import Verdict

FOLDER = "pool"


@dataclass
class League:
    """Every rank has its own, equal to the others'."""

    pool: list[Snapshot]
    """The start, and the learner at the end of each iteration."""
    teacher_place: int = 0
    against_start: list[Verdict] = field(default_factory=list)
    """How each of the pool but the start fared."""

    @property
    def start(self) -> Snapshot:
        return self.pool[0]

    @property
    def teacher(self) -> Snapshot:
        return self.pool[self.teacher_place]

    def admit(
        self, newcomer: Snapshot, verdicts: dict[str, Verdict], moves: str = "beaten"
    ) -> bool:
        """Returns whether it becomes the teacher, as `--teacher-moves` says."""
        self.pool.append(newcomer)
        self.against_start.append(verdicts["start"])
        # A lead is enough. A trial is too short to prove one, and a level teacher does no harm.
        has_won = verdicts["teacher"].mean_rank < even_rank(newcomer.description["players"])
        if promoted := moves == "always" or (moves == "beaten" and has_won):
            self.teacher_place = len(self.pool) - 1
        return promoted

    def favourite(self) -> Snapshot:
        """The latest, unless another did clearly better against the start."""
        latest = self.against_start[-1]
        place, best = min(enumerate(self.against_start), key=lambda each: each[1].high)
        return self.pool[1 + place] if best.high < latest.mean_rank else self.pool[-1]

    def save(self, run: Path, saved: int) -> dict[str, Any]:
        """Write all of the pool but the first `saved`. The result goes into the run's state."""
        for snapshot in self.pool[saved:]:
            save_model(snapshot.model(), _file(run, snapshot.version))
        return {
            "pool": [snapshot.version for snapshot in self.pool],
            "teacher_place": self.teacher_place,
            "against_start": list(map(asdict, self.against_start)),
        }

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
        return cls(pool, state["teacher_place"], verdicts)


def _file(run: Path, step: int) -> Path:
    return run / FOLDER / f"step-{step:08}.safetensors"

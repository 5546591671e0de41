"""Learning: training runs, their metrics and their distribution."""

from typing import TYPE_CHECKING

from mj_common.exports import lazy_exports

if TYPE_CHECKING:
    from mj_trainer.supervised.objective import Baseline, Lesson, Objective, register_objective

__all__ = ["Baseline", "Lesson", "Objective", "register_objective"]

__getattr__ = lazy_exports(__name__)

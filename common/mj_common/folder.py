"""Where things lie in the data folder."""

import os
from dataclasses import dataclass
from pathlib import Path


def default_root() -> Path:
    return Path(os.environ.get("MJ_DATA") or "data")


@dataclass(frozen=True)
class DataFolder:
    """Paths only: nothing is created until something is written."""

    root: Path

    @property
    def logs(self) -> Path:
        return self.root / "logs.sqlite"

    @property
    def shards(self) -> Path:
        return self.root / "shards"

    @property
    def runs(self) -> Path:
        return self.root / "runs"

    @property
    def arena(self) -> Path:
        return self.root / "arena"

    @property
    def downloads(self) -> Path:
        """Yearly index archives, whole or on their way."""
        return self.root / "downloads"

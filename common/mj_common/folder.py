"""Where things lie in the data folder."""

import os
from pathlib import Path


def default_root() -> Path:
    return Path(os.environ.get("MJ_DATA") or "data")


class DataFolder:
    """Paths only: nothing is created until something is written."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.logs = root / "logs.sqlite"
        self.shards = root / "shards"
        self.runs = root / "runs"
        self.arena = root / "arena"
        self.downloads = root / "downloads"  # yearly index archives, whole or on their way

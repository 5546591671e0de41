"""mj-import: put logs that you already have into the log store."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import tyro

from mj_common import cli
from mj_common.errors import MjError, UsageError


@dataclass
class ImportOptions(cli.DataOptions):
    """Put logs into the log store: mjlog, mjai and tenhou.net/6, recognised by content."""

    paths: Annotated[list[Path], tyro.conf.Positional, tyro.conf.arg(metavar="PATH")]
    """Files, folders, zip or tar archives, or the SQLite databases of houou-logs, phoenix-logs
    and tenhou-to-mjai."""

    def __post_init__(self) -> None:
        if not self.paths:
            raise UsageError("Name the files, folders or archives to import: mj-import PATH...")


def import_logs(options: ImportOptions) -> cli.Result:
    from mj_datasets.store.logs import LogStore
    from mj_etl.importing import import_paths

    with LogStore(options.folder.logs, write=True) as store:
        report = import_paths(options.paths, store)
        result = {**report.as_json(), "store": store.path, "logs": store.count()}
    cli.say(f"{report}. {cli.safe(store.path)} holds {result['logs']:,} logs.")
    if not report.added and not report.duplicates:
        raise MjError(
            "Found no log. mj-import reads mjlog XML, mjai and tenhou.net/6 JSON: in files, "
            "folders, zip or tar archives, or other crawlers' databases.",
            result,
        )
    cli.say(f"Next: mj-build-shards{options.data_flag}")
    return result


def main(argv: Sequence[str] | None = None) -> int:
    return cli.run("mj-import", ImportOptions, import_logs, argv)

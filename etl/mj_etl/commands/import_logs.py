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
    """Put logs into the log store: mjlog, mjai, tenhou.net/6 and Mahjong Soul's records."""

    paths: Annotated[tuple[Path, ...], tyro.conf.Positional, tyro.conf.arg(metavar="PATH")] = ()
    """Files, folders, zip or tar archives, or the SQLite databases of houou-logs, phoenix-logs
    and tenhou-to-mjai."""
    salvage: bool = False
    """First replace a damaged store by one with every log that can still be read in it."""

    def __post_init__(self) -> None:
        if not self.paths and not self.salvage:
            raise UsageError("Name the files, folders or archives to import: mj-import PATH...")


def import_logs(options: ImportOptions) -> cli.Result:
    from mj_datasets.store.logs import LogStore
    from mj_etl.importing import import_paths

    salvaged = _salvage(options) if options.salvage else {}
    with LogStore(options.folder.logs, write=True) as store:
        report = import_paths(options.paths, store)
        result = {**report.as_json(), "store": store.path, "logs": store.count(), **salvaged}
    cli.say(f"{report}. {cli.safe(store.path)} holds {result['logs']:,} logs.")
    if options.paths and not report.added and not report.duplicates:
        raise MjError(
            "Found no log. mj-import reads mjlog XML, mjai, tenhou.net/6 and Mahjong Soul's "
            "records: in files, folders, zip or tar archives, or other crawlers' databases.",
            result,
        )
    if salvaged.get("lost", 0) == 0:
        cli.say(f"Next: mj-build-shards{options.data_flag}")
    return result


def _salvage(options: ImportOptions) -> cli.Result:
    from mj_datasets.store.salvage import salvage

    result = salvage(options.folder.logs)
    lost = "an unknown number" if result["lost"] is None else f"{result['lost']:,}"
    cli.say(f"Salvaged {result['salvaged']:,} logs, and lost {lost}.")
    cli.say(f"The damaged file is kept as {result['damaged_store']}.")
    if result["without_ids"]:
        cli.say(f"{result['without_ids']:,} are kept without their ids, which may be damaged.")
    if result["lost"] != 0:
        cli.say(
            "Import the lost logs again if you have them; mj-crawl asks for those that it fetched. "
            "A dataset that was built before still has their games, so keep it: build the next "
            "with --shards NEW."
        )
    return result


def main(argv: Sequence[str] | None = None) -> int:
    return cli.run("mj-import", ImportOptions, import_logs, argv)

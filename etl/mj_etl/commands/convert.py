"""mj-convert: write logs out as mjai or mjlog."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Literal

import tyro

from mj_common import cli
from mj_common.errors import MjError
from mj_common.files import expanded


@dataclass(kw_only=True)
class ConvertOptions(cli.DataOptions):
    """Write each game to a file of its own, as mjai or mjlog, once the rules agree with it."""

    paths: Annotated[list[Path], tyro.conf.Positional, tyro.conf.arg(metavar="PATH")] = field(
        default_factory=list
    )
    """Anything that mj-import reads. Without a PATH, the log store is converted."""
    to: Literal["mjai", "mjlog"]
    """The format to write."""
    out: Path
    """The folder to write into. No file that is there already is replaced."""
    gzip: bool = False
    """Compress each file. Mortal trains on such .json.gz files."""


def convert(options: ConvertOptions) -> cli.Result:
    from mj_datasets.store.logs import LogStore
    from mj_engine.drivers.warm_up import REPLAYING, expect_compilation
    from mj_etl.converting import Converter
    from mj_etl.importing import find_logs

    expect_compilation(*REPLAYING)
    out = expanded(options.out)
    converter = Converter(out, options.to, options.gzip)
    if options.paths:
        report = converter.convert(find_logs(options.paths))
    else:
        with LogStore(options.folder.logs) as store:
            store.need_logs()
            report = converter.convert(store.read(), store.count())
    result = {**vars(report), "out": out}
    if not report.games:
        raise MjError(f"No whole game was found: {report}.", result)
    cli.say(f"{report}. The games are in {cli.safe(out)}.")
    return result


def main(argv: Sequence[str] | None = None) -> int:
    return cli.run("mj-convert", ConvertOptions, convert, argv)

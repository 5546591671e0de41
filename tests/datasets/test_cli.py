import errno
import json
import os
import re
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace

import pytest

from mj_common import cli, files
from mj_common.errors import MjError, UsageError


@dataclass
class Options(cli.DataOptions):
    number: int = 0


def test_json_is_alone_on_stdout(capsys, monkeypatch):
    def command(options):
        cli.say("for people")
        return {"logs": options.folder.logs, "loss": float("nan")}

    monkeypatch.setenv("MJ_DATA", "elsewhere")
    assert cli.run("mj-test", Options, command, ["--json"]) == 0
    out, err = capsys.readouterr()
    assert json.loads(out) == {"logs": str(Path("elsewhere/logs.sqlite")), "loss": None}
    assert err == "for people\n"


@pytest.mark.parametrize(
    ("error", "code", "message"),
    [
        (MjError("Cause. Remedy."), 1, "Cause. Remedy."),
        (UsageError("Not so."), 2, "Not so."),
        (OSError(errno.ENOSPC, "No space left", "shard.tar"), 1, "shard.tar: No space left. Free"),
        (MemoryError(), 1, "There is not enough memory."),
        (KeyboardInterrupt(), 130, "Interrupted."),
    ],
)
def test_expected_failures(capsys, error, code, message):
    def command(options):
        raise error

    assert cli.run("mj-test", Options, command, ["--json"]) == code
    out, err = capsys.readouterr()
    assert json.loads(out)["error"].startswith(message)
    assert err.startswith(f"mj-test: {message}")


def test_a_tilde_is_the_home_folder_only_where_it_names_one():
    assert Options(data=Path("~/logs")).folder.root == Path.home() / "logs"
    assert Options(data=Path("~no such user")).folder.root == Path("~no such user")


def test_wrong_flags_and_help():
    assert cli.run("mj-test", Options, pytest.fail, ["--number", "x"]) == 2
    assert cli.run("mj-test", Options, pytest.fail, ["--help"]) == 0


def test_users_text_cannot_steer_a_terminal(capsys):
    cli.console().print(cli.safe("[red]雀　:smile:\x1b[2J\n\u202e\udcff"))
    assert capsys.readouterr().out == "[red]雀　:smile:\\x1b[2J\\n\\u202e\\udcff\n"


@pytest.mark.parametrize("terminal", [False, True])
def test_progress_tells_rate_and_time_left(capsys, monkeypatch, terminal):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: terminal)
    monkeypatch.setenv("COLUMNS", "120")
    monkeypatch.setattr(cli, "SECONDS_BETWEEN_LINES", 0)
    with cli.Progress("[/b]Reading", 4000) as progress:
        progress.advance(1000)
    out, err = capsys.readouterr()
    assert out == ""
    assert all(part in err for part in ("[/b]Reading", "1,000 of 4,000 games", "/s", "left"))


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    path = tmp_path / "new" / "file"
    files.write_bytes(path, b"old")
    with pytest.raises(OSError) as raised, files.replacing(path) as partial:
        partial.write_bytes(b"ne")
        raise OSError(errno.ENOSPC, "No space left")
    assert raised.value.filename == str(path)
    assert [each.read_bytes() for each in path.parent.iterdir()] == [b"old"]


@pytest.mark.parametrize(
    ("system", "line"),
    [("linux", r"mj-eval 'runs\all' 'my data'"), ("win32", r'mj-eval runs\all "my data"')],
)
def test_a_suggested_command_is_quoted_for_the_system(monkeypatch, system, line):
    monkeypatch.setattr(cli, "sys", SimpleNamespace(platform=system))
    assert cli.command_line("mj-eval", r"runs\all", "my data") == line


@pytest.mark.skipif(sys.platform != "linux", reason="torch has GNU's OpenMP only there")
def test_torchs_threads_spin_only_briefly_in_a_command(tmp_path):
    """With a core busy, a long spin makes a command thirty times as slow."""
    command = Path(sys.executable).with_name("mj-eval"), "starter", "--data", tmp_path
    variables = {name: each for name, each in os.environ.items() if name != "GOMP_SPINCOUNT"}
    variables["OMP_DISPLAY_ENV"] = "verbose"
    said = subprocess.run(command, env=variables, capture_output=True, text=True).stderr
    assert set(re.findall(r"GOMP_SPINCOUNT = '(\d+)'", said)) == {"800"}

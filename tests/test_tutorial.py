"""The tutorial's commands run at a small size, and print what its page shows, figures aside."""

import re
import shlex
from contextlib import nullcontext
from importlib.metadata import distribution
from pathlib import Path

import pytest

from mj_trainer.rl.league import in_a_sentence
from tests.built import build, sample_games, write_logs
from tests.release.freeze import short_trials

PAGE = (Path(__file__).parents[1] / "docs" / "tutorial.md").read_text("utf-8")
SHOWN = re.findall(r"(?ms)^```console\n\$ (.*?)\n(.*?)^```", PAGE)
"""Each command with its output, in which a line of "…" stands for any lines."""
SHORT_GAMES = "--rules tenhou@hanchan=false@extension=false"
SMALL = {  # of a repeated flag, the last counts
    "mj-build-shards": "--workers 1",
    "mj-train": "--steps 3 --batch-size 64 --device cpu",
    "mj-rl": f"--steps 2 --rollout 512 --trial-games 8 --actors 0 --device cpu {SHORT_GAMES}",
    "mj-arena": f"--games 8 --threads 1 {SHORT_GAMES}",
}


@pytest.fixture
def shell(tmp_path, monkeypatch, capsys):
    """Runs a command of the page in an empty folder, and returns what it printed."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("MJ_DATA", raising=False)

    def call(command):
        name, *arguments = shlex.split(command)
        main = distribution("mjforge").entry_points[name].load()
        exit_code = main([*arguments, *SMALL.get(name, "").split()])
        output, said = capsys.readouterr()
        assert exit_code == 0, said
        return re.sub(" --rules .*", "", said + output).replace(f"{Path.cwd()}/", "")

    return call


def shapes(text):
    """The lines without what depends on the size of the run: figures, units and column widths."""
    text = re.sub(r"(?<![\w-])[+-]?\d[\d,:]*(\.\d+)?( [kM]B| bytes|(?!\w))", "N", text)
    lines = (" ".join(re.sub("─+", "─", line).split()) for line in text.splitlines())
    return [line for line in lines if line not in ("", "…")]


def verdicts():
    """Self-play's last sentence for a gain and for none. A small run may end in either."""
    trial = {"mean_rank": 2.4, "low": 2.3, "high": 2.5, "games": 8}
    return "\n".join(
        in_a_sentence("The model", trial | {"confirmed": won}) for won in (True, False)
    )


def test_the_commands_print_what_the_page_shows(shell):
    write_logs(Path("games"), sample_games())
    names = [command.split()[0].removeprefix("mj-") for command, _ in SHOWN]
    assert names == ["build-shards", "inspect", "train", "eval", "rl", "arena"]
    for command, shown in SHOWN:
        with short_trials() if command.startswith("mj-rl") else nullcontext():
            output = shell(command)
        if command.startswith("mj-rl"):
            assert output.splitlines()[-1].startswith("The model ")
            output += verdicts()
        printed = iter(shapes(output))
        for line in shapes(shown):
            assert line in printed, f"{command} does not print {line!r} there:\n{output}"


def test_a_reader_without_games_can_make_some(shell):
    (command,) = re.findall(r"(?m)^mj-arena .*--save games.*", PAGE)
    shell(command)
    assert build("data", "games")["games"] == 8


def test_the_match_on_the_page_proves_the_gain():
    _, report = SHOWN[-1]
    low, high = re.search(r"data/runs/ppo +[\d.]+ +([\d.]+) - ([\d.]+)", report).groups()
    assert float(low) < float(high) < 2.5
    assert f"{low} to {high}" in " ".join(PAGE.split())

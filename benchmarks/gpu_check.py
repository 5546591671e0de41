"""Do training, self-play and the arena work on this machine's GPU, and how fast?

`make gpu-check` runs this. It runs the tests that compare a GPU with the CPU. Then it trains on
games that it plays itself, improves that model by self-play, and plays the two against each other.
With no GPU it goes through the same steps on the CPU, at a size at which nothing is learned.
"""

import contextlib
import io
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from importlib.metadata import entry_points
from pathlib import Path
from statistics import median
from typing import Any

import torch

from mj_agent.model.hardware import find_device

ROOT = Path(__file__).parents[1]
LEARNED = 0.5  # of the discards; a network that has learned nothing picks about a tenth


def run(command: str, *arguments: object) -> Any:
    """In this process, which has torch loaded already."""
    main = entry_points(group="console_scripts")[command].load()
    with (
        contextlib.redirect_stdout(io.StringIO()) as output,
        contextlib.redirect_stderr(io.StringIO()) as said,
    ):
        code = main(list(map(str, arguments)))
    if code:
        sys.exit(said.getvalue())
    for line in said.getvalue().splitlines():
        if "cannot compile" in line:
            print(line)
    return json.loads(output.getvalue())


def watched(device: torch.device, *command: object) -> tuple[Any, str]:
    """The command's result, and the share of its last quarter in which the GPU ran nothing."""
    if device.type != "cuda" or not shutil.which("nvidia-smi"):
        return run(*command), "no GPU to watch"
    own = f"--id=GPU-{torch.cuda.get_device_properties(device).uuid}"
    query = "--query-gpu=utilization.gpu", "--format=csv,noheader,nounits", "--loop-ms=250"
    with subprocess.Popen(["nvidia-smi", own, *query], stdout=subprocess.PIPE, text=True) as watch:
        try:
            result = run(*command)
        finally:
            watch.terminate()
        busy = [int(word) for word in watch.communicate()[0].split() if word.isdigit()]
    if not busy:
        return result, "nvidia-smi gave no figure"
    return result, f"the GPU waits {1 - median(busy[len(busy) * 3 // 4 :]) / 100:.0%} of the time"


def curve(run_folder: str, name: str) -> float:
    """The median of its later half, in the steps that learned."""
    lines = map(json.loads, Path(run_folder, "metrics.jsonl").read_text().splitlines())
    values = [line[name] for line in lines if name in line and line["learning_rate/rate"]]
    return median(values[len(values) // 2 :])


def report(job: str, speed: str, waits: str, has_learned: bool, evidence: str) -> None:
    verdict = "Learned" if has_learned else "No gain is shown"
    print(f"{job}: {speed} a second; {waits}. {verdict}: {evidence}.", flush=True)


def main() -> None:
    device = find_device()
    has_gpu = device.type != "cpu"
    name = torch.cuda.get_device_name(device) if device.type == "cuda" else device.type
    print(f"Found {name}." if has_gpu else "Found no GPU, so all runs on the CPU.", flush=True)
    os.environ.setdefault("NUMBA_BOUNDSCHECK", "0")  # or the tests would compile the engine again
    tests = [sys.executable, "-m", "pytest", "-q", "-m", "gpu", "tests/trainer/test_devices.py"]
    if subprocess.run(tests, cwd=ROOT, env=os.environ | {"MJ_TEST_DEVICE": str(device)}).returncode:
        sys.exit(f"{name} does not give the results that it should.")

    games, matches, short = (1500, 8192, ()) if has_gpu else (8, 8, ("--rollout", 512))
    training = ("--minutes", 0.4, "--compile", "on") if has_gpu else ("--steps", 4)
    self_play = ("--minutes", 1, "--compile", "on") if has_gpu else ("--steps", 2, "--actors", 0)
    with tempfile.TemporaryDirectory() as folder:
        usual, saved = ("--data", folder, "--json"), Path(folder, "games")
        east = "--rules", "tenhou@hanchan=false"
        run("mj-arena", *["rule@noise=1"] * 2, "--games", games, "--save", saved, *east, *usual)
        run("mj-build-shards", saved, *([] if has_gpu else ["--workers", 1]), *usual)

        trained, waits = watched(device, "mj-train", "all", *training, *usual)
        start, hits = trained["run"], trained["validation"].get("discard", {}).get("top1") or 0
        speed = f"{curve(start, 'speed/samples_per_second'):,.0f} samples"
        waits += f", and it waits {curve(start, 'time_share/waiting_for_data'):.0%} for data"
        report("Training", speed, waits, hits > LEARNED, f"it picks {hits:.0%} of the discards")

        flags = *self_play, *short, "--iterations", 1, "--trial-games", 8, *east, *usual
        played, rl_waits = watched(device, "mj-rl", "ppo", "--init", start, *flags)
        began, improved, flags = time.perf_counter(), played["run"], (*east, *usual)
        match, waits = watched(device, "mj-arena", improved, start, "--games", matches, *flags)
        seconds, (low, high) = time.perf_counter() - began, match["ci95"]
        rank = f"a mean rank of {match['mean_rank']:.3f} ({low:.3f} to {high:.3f})"
        speed = f"{curve(improved, 'speed/decisions_per_second'):,.0f} decisions"
        share = curve(improved, "time_share/actors_waiting_for_tables")
        rl_waits += f", and playing waits {share:.0%} for the tables"
        report("Self-play", speed, rl_waits, high < 2.5, f"{rank} against its start")
        speed = f"{matches / seconds:,.0f} games"
        report("The arena", speed, waits, high < 2.5, "it gave that rank")


if __name__ == "__main__":
    main()

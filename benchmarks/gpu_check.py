"""Does training work on this machine's GPU, and how fast? `make gpu-check` runs this.

It runs the tests that compare a GPU with the CPU, and then trains on games that it plays itself.
With no GPU it goes through the same steps on the CPU, at a small size.
"""

import contextlib
import io
import json
import os
import subprocess
import sys
import tempfile
from importlib.metadata import entry_points
from pathlib import Path
from statistics import median
from typing import Any

import torch

from mj_agent.model.hardware import find_device

ROOT = Path(__file__).parents[1]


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
    return json.loads(output.getvalue())


def curve(run_folder: str, name: str) -> float:
    """The median of its later half, when all has warmed up."""
    lines = map(json.loads, Path(run_folder, "metrics.jsonl").read_text().splitlines())
    values = [line[name] for line in lines if name in line]
    return median(values[len(values) // 2 :])


def main() -> None:
    device = find_device()
    has_gpu = device.type != "cpu"
    name = torch.cuda.get_device_name(device) if device.type == "cuda" else device.type
    print(f"Found {name}." if has_gpu else "Found no GPU, so all runs on the CPU.", flush=True)
    os.environ.setdefault("NUMBA_BOUNDSCHECK", "0")  # or the tests would compile the engine again
    tests = [sys.executable, "-m", "pytest", "-q", "-m", "gpu", "tests/trainer/test_devices.py"]
    if subprocess.run(tests, cwd=ROOT, env=os.environ | {"MJ_TEST_DEVICE": str(device)}).returncode:
        sys.exit(f"{name} does not give the results that it should.")

    games, presets = (1000, ["base", "deep"]) if has_gpu else (8, ["quick"])
    training = ["--minutes", 0.75, "--batch-size", 2048] if has_gpu else ["--steps", 4]
    self_play = ["--minutes", 1] if has_gpu else ["--steps", 2, "--rollout", 512, "--actors", 0]
    with tempfile.TemporaryDirectory() as folder:
        usual, saved = ("--data", folder, "--json"), Path(folder, "games")
        run("mj-arena", *["rule@noise=1"] * 2, "--games", games, "--save", saved, *usual)
        run("mj-build-shards", saved, *([] if has_gpu else ["--workers", 1]), *usual)
        for preset in presets:
            model = run("mj-train", "all", "--preset", preset, *training, *usual)["run"]
            speed = curve(model, "speed/samples_per_second")
            waiting = curve(model, "time_share/waiting_for_data")
            print(f"{preset}: {speed:,.0f} samples a second, {waiting:.1%} waiting for data.")
        trials = "--iterations", 1, "--trial-games", 8, "--rules", "tenhou@hanchan=false"
        improved = run("mj-rl", "ppo", "--init", model, *self_play, *trials, *usual)["run"]
        speed = curve(improved, "speed/decisions_per_second")
        print(f"Self-play with {preset}: {speed:,.0f} decisions a second.")


if __name__ == "__main__":
    main()

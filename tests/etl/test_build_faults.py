"""Kills, full disks, damage and lost nodes: the same command finishes the same dataset."""

import contextlib
import itertools
import json
import os
import random
import shutil
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest
from filelock import FileLock

from mj_datasets.shards.dataset import Dataset
from mj_datasets.shards.manifest import PARTS
from mj_datasets.shards.storage import Folder
from tests.built import build, contents, sample_games, small_data, write_logs
from tests.ray_cluster import kill, ray_cluster

COMMAND = Path(sys.executable).with_name("mj-build-shards")


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return small_data(tmp_path_factory)


@pytest.fixture
def copy(data, tmp_path):
    return shutil.copytree(data, tmp_path / "data")


def start(data, *flags, **options):
    command = [COMMAND, "--data", data, "--json", *map(str, flags)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, **options)


def staged(shards):
    return len(list(shards.glob("staging/*.note.staged")))


def wait_until(condition, process):
    deadline = time.monotonic() + 300
    while not condition():
        assert process.poll() is None, process.communicate()
        assert time.monotonic() < deadline
        time.sleep(0.002)


def assert_readable(shards):
    dataset = Dataset(shards)
    for shard, part in itertools.product(dataset.manifest.shards, PARTS):
        dataset.read(shard, part)


def test_kills_at_random_moments(data, tmp_path):
    chance, shards = random.Random(5), tmp_path / "shards"
    logs = write_logs(tmp_path / "logs", sample_games())
    for workers in (1, 2, 1):
        goal = staged(shards) + 1
        with start(tmp_path, logs, "--games-per-shard", 1, "--workers", workers) as process:
            wait_until(lambda goal=goal: staged(shards) >= goal, process)
            children = psutil.Process(process.pid).children(recursive=True)
            time.sleep(chance.uniform(0, 0.03))
            process.kill()
        wait_for_exits(children)
    result = build(tmp_path, logs, "--games-per-shard", 1)
    assert result["shards_written"] <= 40 - 3
    build(data, "--shards", tmp_path / "unbroken", "--games-per-shard", 1)
    assert contents(shards) == contents(tmp_path / "unbroken")


def wait_for_exits(processes):
    deadline = time.monotonic() + 30
    for process in processes:
        with contextlib.suppress(psutil.NoSuchProcess):
            while process.status() != psutil.STATUS_ZOMBIE:
                assert time.monotonic() < deadline, f"{process} outlived the build"
                time.sleep(0.01)


class Killed(BaseException):
    pass


def test_a_stop_before_any_change_to_the_files(tmp_path, monkeypatch):
    games = sample_games()[:5]
    before, after = tmp_path / "before", tmp_path / "after"
    build(before, write_logs(tmp_path / "first", games[:3]), "--games-per-shard", 2)
    logs = write_logs(tmp_path / "second", games[3:])
    build(shutil.copytree(before, after), logs)

    def mortal(change, steps):
        def step(*arguments):
            if next(steps) == 0:
                raise Killed
            change(*arguments)

        return step

    for stop in itertools.count():
        data, steps = shutil.copytree(before, tmp_path / str(stop)), itertools.count(stop, -1)
        with monkeypatch.context() as patch, contextlib.suppress(Killed):
            for name in ("write", "write_lines", "move", "remove"):
                patch.setattr(Folder, name, mortal(getattr(Folder, name), steps))
            build(data, logs)
            break
        assert_readable(data / "shards")
        build(data, logs)
        assert contents(data / "shards") == contents(after / "shards"), stop
    assert stop > 20


def test_a_full_disk(data, tmp_path):
    """A small file system of its own, in a namespace, is filled, enlarged and built on again."""
    script = """
        mount -t tmpfs -o size=4m none disk || exit 77
        cp "$1"/logs.sqlite disk
        mount -o remount,size=$(( $(du -sk disk | cut -f1) + 1200 ))k disk
        "$0" --data disk --games-per-shard 4 --workers 1 --json > full.json && exit 1
        mount -o remount,size=64m disk
        "$0" --data disk --games-per-shard 4 --workers 1 --json > after.json && cp -r disk/shards .
    """
    namespace = ["unshare", "--map-root-user", "--mount"]
    if not shutil.which("unshare") or subprocess.run([*namespace, "true"]).returncode:
        pytest.skip("user namespaces are not available")
    (tmp_path / "disk").mkdir()
    done = subprocess.run(
        [*namespace, "sh", "-c", script, COMMAND, data], cwd=tmp_path, capture_output=True
    )
    if done.returncode == 77:
        pytest.skip("no file system can be mounted")
    assert done.returncode == 0 and b"Traceback" not in done.stderr, done.stderr
    assert "Free some space" in json.loads((tmp_path / "full.json").read_text())["error"]
    assert contents(tmp_path / "shards") == contents(data / "shards")


@pytest.mark.parametrize(("kilobytes", "workers"), [(40, 1), (150, 2)])
def test_writes_that_the_system_cuts_short(data, copy, kilobytes, workers):
    shutil.rmtree(copy / "shards")
    limited = ["bash", "-c", f'ulimit -f {kilobytes}; exec "$@"', "-", COMMAND]
    flags = ["--data", copy, "--games-per-shard", "4", "--workers", str(workers)]
    done = subprocess.run([*limited, *flags], capture_output=True, text=True)
    assert done.returncode == 1 and "Free some space" in done.stderr, done.stderr
    assert "Traceback" not in done.stderr
    build(copy, "--games-per-shard", 4)
    assert contents(copy / "shards") == contents(data / "shards")


def flip_a_bit(path):
    damaged = bytearray(path.read_bytes())
    damaged[len(damaged) // 2] ^= 1
    path.write_bytes(damaged)


@pytest.mark.parametrize("part", ["tar", "decisions"])
@pytest.mark.parametrize("harm", [Path.unlink, lambda path: os.truncate(path, 100), flip_a_bit])
def test_the_next_build_repairs_a_shard(data, copy, part, harm):
    harm(copy / "shards" / Dataset(copy / "shards").manifest.shards[2].files[part].path)
    assert build(copy)["shards_written"] == 1
    assert contents(copy / "shards") == contents(data / "shards")


def test_silent_damage_is_repaired_once_it_is_marked(data, copy):
    dataset = Dataset(copy / "shards")
    shard = dataset.manifest.shards[0]
    path = copy / "shards" / shard.files["tar"].path
    flip_a_bit(path)
    os.utime(path, (0, 0))
    assert dataset.mark_damaged(shard)
    assert build(copy)["shards_written"] == 1
    assert contents(copy / "shards") == contents(data / "shards")


def test_a_damaged_manifest_is_named_and_can_be_replaced(data, copy):
    os.truncate(copy / "shards" / "manifest.json", 50)
    assert "manifest.json" in build(copy, code=1)["error"]
    build(copy, "--rebuild", "--games-per-shard", 4)
    assert contents(copy / "shards") == contents(data / "shards")


def test_two_builds_do_not_write_at_once(copy):
    with FileLock(copy / "shards" / ".lock"):
        assert "Another mj-build-shards" in build(copy, code=1)["error"]


def test_logs_that_arrive_during_a_build_wait_for_the_next(data, tmp_path, monkeypatch):
    first, later = sample_games()[:20], write_logs(tmp_path / "later", sample_games()[20:])
    write = Folder.write

    def write_while_importing(*arguments):
        from mj_etl.commands import import_logs

        monkeypatch.undo()
        assert import_logs.main([str(later), "--data", str(tmp_path)]) == 0
        write(*arguments)

    monkeypatch.setattr(Folder, "write", write_while_importing)
    logs = write_logs(tmp_path / "first", first)
    assert build(tmp_path, logs, "--games-per-shard", 4)["games"] == 20
    assert build(tmp_path)["added"] == 20
    assert contents(tmp_path / "shards") == contents(data / "shards")


def test_ray_gives_the_same_bytes_though_a_node_dies(data, tmp_path):
    shards = tmp_path / "by-ray"
    flags = ["--games-per-shard", 1]
    with ray_cluster() as cluster:
        ray_flags = ["--shards", shards, "--ray", cluster.address, *flags]
        with start(data, *ray_flags, env=cluster.environment) as process:
            try:
                wait_until(lambda: staged(shards) and is_at_work(cluster), process)
                kill(cluster.second_node())
                assert not (shards / "manifest.json").exists()
                errors = process.communicate(timeout=300)[1]
            finally:
                process.kill()
    assert process.returncode == 0, errors
    build(data, "--shards", tmp_path / "local", *flags)
    assert contents(shards) == contents(tmp_path / "local")


def is_at_work(cluster):
    with contextlib.suppress(psutil.Error):
        return any("ray::_call" in " ".join(each.cmdline()) for each in cluster.second_node())
    return False

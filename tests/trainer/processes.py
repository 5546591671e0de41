"""Training commands in processes of their own.

Importing torch takes longer than a test's run, so most are forked from one that has done that.
"""

import contextlib
import multiprocessing
import os
import runpy
import subprocess
import sys
from multiprocessing import forkserver
from pathlib import Path
from tempfile import NamedTemporaryFile

ROOT = Path(__file__).parents[2]
SCRIPTS = Path(sys.executable).parent
PROBE = Path(__file__).with_name("rank_probe.py")
BREVITY = Path(__file__).with_name("brevity.py")
_PRELOADED = [
    *("torch._dynamo", "mj_trainer.run.driver", "mj_trainer.rl.method"),
    *("mj_trainer.supervised.method", "tests.trainer.brevity"),
]


def forking():
    """A context for `multiprocessing`. Its processes draw no curves, and trials last a round."""
    forkserver.set_forkserver_preload(_PRELOADED)
    with contextlib.chdir(ROOT):
        forkserver.ensure_running()
    return multiprocessing.get_context("forkserver")


def for_a_process(environment):
    """It keeps to one thread and to loopback, draws no curves, and its trials last a round."""
    plugins = ",".join(filter(None, [environment.get("MJ_PLUGINS"), str(BREVITY)]))
    interface = "lo0" if sys.platform == "darwin" else "lo"
    own = {"OMP_NUM_THREADS": "1", "GLOO_SOCKET_IFNAME": interface, "MJ_PLUGINS": plugins}
    return {**environment, **own}


def ranks(port, nodes=1):
    """The variables that torchrun would give each of two processes."""
    shared = {"WORLD_SIZE": 2, "LOCAL_WORLD_SIZE": 2 // nodes}
    shared |= {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": port}
    return [shared | {"RANK": rank, "LOCAL_RANK": rank // nodes} for rank in range(2)]


class Forked:
    """As `Popen` would run a Python script with its arguments, and with these `variables` too."""

    def __init__(self, *command, **variables):
        environment = for_a_process(os.environ | {n: str(v) for n, v in variables.items()})
        self._files = [NamedTemporaryFile("r") for _ in range(2)]  # noqa: SIM115
        given = list(map(str, command)), environment, [file.name for file in self._files]
        self._process = forking().Process(target=_run, args=given)
        self._process.start()
        self.pid = self._process.pid
        self.kill, self.terminate = self._process.kill, self._process.terminate

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()
        self._process.join()

    @property
    def returncode(self):
        return self._process.exitcode

    def poll(self):
        return self.returncode

    def communicate(self, timeout=None):
        self._process.join(timeout)
        return [file.read() for file in self._files]


def _run(command, environment, files):
    for descriptor, file in enumerate(files, 1):
        os.dup2(os.open(file, os.O_WRONLY | os.O_APPEND), descriptor)
    os.environ.clear()
    os.environ.update(environment)
    sys.argv = command
    runpy.run_path(command[0], run_name="__main__")


def finish(*processes):
    """What each printed on stdout."""
    try:
        outputs = [process.communicate(timeout=180) for process in processes]
    finally:
        for process in processes:
            process.terminate()
    assert [process.returncode for process in processes] == [0] * len(processes), outputs
    return [output for output, _ in outputs]


def started(*command, environment=os.environ):
    """Python with these arguments, in a new process."""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    command = list(map(str, [sys.executable, *command]))
    return subprocess.Popen(command, env=for_a_process(environment), **pipes)

"""A real Ray cluster that keeps to loopback."""

import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

from platformdirs import user_cache_path

RAY = Path(sys.executable).with_name("ray")


def ray_environment(home):
    """Variables under which Ray contacts nothing but its own nodes. `home` is an empty folder."""
    # Without this file the head asks the clouds' metadata servers where it runs, statistics or not.
    (Path(home) / "ray_bootstrap_config.yaml").write_text("{}\n")
    return {
        "HOME": str(home),
        "XDG_CACHE_HOME": str(user_cache_path()),  # where the compiled engine is
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_USAGE_STATS_REPORT_URL": "nowhere",  # it would still report that they are off
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # take loopback rather than probe for a route
    }


class Cluster:
    def __init__(self, folder):
        self.folder = Path(folder)
        self.environment = os.environ | ray_environment(folder)
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            self.port = probe.getsockname()[1]
        self.address = f"127.0.0.1:{self.port}"
        self.nodes = []

    def add_node(self):
        """Start a node with one core, and wait for it. The first is the head."""
        head = ["--head", f"--port={self.port}", "--include-dashboard=false"]
        head += ["--disable-usage-stats", f"--temp-dir={self.folder}"]
        role = [f"--address={self.address}"] if self.nodes else head
        common = ["--node-ip-address=127.0.0.1", "--num-cpus=1", "--num-gpus=0", "--block"]
        common += ["--object-store-memory=100000000", "--min-worker-port=0", "--max-worker-port=0"]
        log = self.folder / f"node-{len(self.nodes)}.log"
        with log.open("w") as output:
            node = subprocess.Popen(
                [RAY, "start", *role, *common, "--dashboard-agent-listen-port=0"],
                env=self.environment | {"PYTHONUNBUFFERED": "1"},
                stdout=output,
                stderr=subprocess.STDOUT,
                start_new_session=True,
            )
        self.nodes.append(node)
        deadline = time.monotonic() + 120
        while "Ray runtime started" not in log.read_text():
            assert node.poll() is None and time.monotonic() < deadline, log.read_text()
            time.sleep(0.1)
        return node

    def processes(self, node):
        import psutil

        with suppress(psutil.NoSuchProcess):
            return psutil.Process(node.pid).children(recursive=True)
        return []

    def kill(self, node):
        """As a power cut would."""
        if node.poll() is None:
            for pid in [node.pid, *(process.pid for process in self.processes(node))]:
                with suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
            node.wait()


@contextmanager
def ray_cluster(nodes):
    # Not pytest's folder, whose name is too long for Ray's sockets.
    with tempfile.TemporaryDirectory(prefix="ray", ignore_cleanup_errors=True) as folder:
        cluster = Cluster(folder)
        try:
            for _ in range(nodes):
                cluster.add_node()
            yield cluster
        finally:
            for node in reversed(cluster.nodes):
                cluster.kill(node)

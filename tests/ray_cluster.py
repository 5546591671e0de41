"""A real Ray cluster of two nodes that keeps to loopback. Run as a script, this is its keeper."""

import json
import os
import secrets
import subprocess
import sys
import tempfile
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil
from platformdirs import user_cache_path


def ray_environment(home):
    """Variables under which Ray contacts nothing but its own nodes. `home` is an empty folder."""
    # Without this file the head asks the clouds' metadata servers where it runs, statistics or not.
    (Path(home) / "ray_bootstrap_config.yaml").write_text("{}\n")
    return {
        "HOME": str(home),
        "XDG_CACHE_HOME": str(user_cache_path()),  # where the compiled engine is
        "RAY_AUTH_TOKEN": secrets.token_hex(32),
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_USAGE_STATS_REPORT_URL": "nowhere",  # it would still report that they are off
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # take loopback rather than probe for a route
        "RAY_worker_niceness": "0",  # or the other tests starve its workers
    }


@dataclass
class Cluster:
    environment: dict
    address: str
    raylet: int
    """The second node's process."""

    def second_node(self):
        raylet = psutil.Process(self.raylet)
        return [raylet, *raylet.children(recursive=True)]


def kill(processes):
    """As a power cut would."""
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.kill()


@contextmanager
def ray_cluster():
    # Not pytest's folder, whose name is too long for Ray's sockets.
    with tempfile.TemporaryDirectory(prefix="ray", ignore_cleanup_errors=True) as folder:
        environment = os.environ | ray_environment(folder) | {"RAY_TMPDIR": folder}
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        with subprocess.Popen([sys.executable, __file__], env=environment, **pipes) as keeper:
            try:
                yield Cluster(environment, *json.loads(keeper.stdout.readline()))
            finally:
                kill(psutil.Process(keeper.pid).children(recursive=True))
                keeper.kill()


if __name__ == "__main__":
    from ray import cluster_utils

    cluster = cluster_utils.Cluster()
    cluster.add_node(node_ip_address="127.0.0.1", include_dashboard=False, num_cpus=1)
    node = cluster.add_node(node_ip_address="127.0.0.1", num_cpus=1)
    print(json.dumps([cluster.address, node.all_processes["raylet"][0].process.pid]), flush=True)
    sys.stdin.read()

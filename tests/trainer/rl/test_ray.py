"""mj-rl with its actors on a real Ray cluster."""

import json

import pytest

from mj_agent import Model, save_model
from mj_agent.networks.heads import MOVE_HEADS
from tests.ray_cluster import kill, ray_cluster
from tests.trainer.processes import finish, started
from tests.trainer.rl.test_plugins import EXAMPLE
from tests.trainer.rl.test_runs import wait_until


@pytest.fixture(scope="module")
def cluster():
    with ray_cluster() as started:
        yield started


def test_a_plugin_is_sent_to_an_actor_on_ray(self_play, cluster, example):
    save_model(Model(example.Settings(width=16), MOVE_HEADS), self_play.init)
    assert "MJ_PLUGINS" not in cluster.environment  # its nodes know nothing of it
    environment = cluster.environment | {"MJ_PLUGINS": str(EXAMPLE)}
    flags = "--ray", cluster.address, "--actors", 1, "--steps", 2
    process = started(*self_play.command("impala", *flags), environment=environment)
    assert json.loads(finish(process)[0])["steps"] == 2


def test_training_goes_on_when_an_actor_on_ray_is_killed_and_then_its_node(self_play, cluster):
    """It comes last, since it leaves the cluster with one node."""

    def actors(processes):
        return [each for each in processes if each.name().startswith("ray::Worker")]

    def lags():
        return self_play.curve("impala", "policy_lag/steps")

    command = self_play.command("impala", "--ray", cluster.address, "--steps", 10**6)
    with started(*command, environment=cluster.environment) as process:
        try:
            wait_until(lambda: len(lags()) >= 2, process)
            (victim,) = actors(cluster.second_node())
            victim.kill()
            wait_until(lambda: set(actors(cluster.second_node())) - {victim}, process)
            before = len(lags())
            kill(cluster.second_node())
            # Longer than the rollouts in hand would last, with no core for a replacement.
            wait_until(lambda: len(lags()) >= before + 12, process)
            process.terminate()
            output, said = process.communicate(timeout=180)
        finally:
            process.kill()
    assert process.returncode == 130 and json.loads(output)["steps"] > before + 10, said
    assert "An actor died" in said and min(lags()[2:]) >= 1

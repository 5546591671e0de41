"""Train in mjforge's Gymnasium environment with another library's PPO.

pip install '.[envs]' sb3-contrib
python examples/maskable_ppo.py 100000
"""

import sys

from sb3_contrib import MaskablePPO
from stable_baselines3.common.env_util import make_vec_env

from mj_agent.envs import SeatEnv


def train(steps: int) -> MaskablePPO:
    tables = make_vec_env(lambda: SeatEnv("rule", reward="points"), n_envs=4, seed=0)
    agent = MaskablePPO("MlpPolicy", tables, n_steps=128, n_epochs=4, seed=0, verbose=1)
    return agent.learn(steps)


if __name__ == "__main__":
    train(int(sys.argv[1]) if len(sys.argv) > 1 else 100_000).save("maskable_ppo")

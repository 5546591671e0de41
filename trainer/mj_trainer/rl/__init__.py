"""Reinforcement learning by self-play: PPO and IMPALA."""

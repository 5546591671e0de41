"""The one run driver: budget, checkpoints, resuming, metrics and ranks."""

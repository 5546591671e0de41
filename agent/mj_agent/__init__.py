"""Playing: the network, checkpoints, players and the arena."""

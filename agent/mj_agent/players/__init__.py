"""Players: `random`, `rule`, models and mixtures, behind one batched interface."""

"""Learning to imitate the moves in a dataset."""

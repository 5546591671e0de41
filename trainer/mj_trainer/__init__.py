"""Learning: training runs, their metrics and their distribution."""

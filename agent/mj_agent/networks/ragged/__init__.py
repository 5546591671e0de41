"""Networks with a token only for each kind that is held or offered. Made for speed on a CPU."""

"""Questions about one position: reading them, filling in the unknown, and the answer."""

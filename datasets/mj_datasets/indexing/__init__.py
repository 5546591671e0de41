"""The tables of the index: reading them, and making those that follow from events alone."""

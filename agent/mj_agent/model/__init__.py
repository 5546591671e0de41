"""A network made ready for use: its checkpoint, its device, and its answers as probabilities."""

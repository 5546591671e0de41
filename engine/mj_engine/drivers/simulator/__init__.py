"""Self-play: many tables at once, on the rules and features that replay uses."""

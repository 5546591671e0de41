"""What feeds events to the rulebook: a log, a wall and players, a host, or a typed position."""

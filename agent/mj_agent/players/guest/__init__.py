"""Another program as a player, through the mjai protocol."""

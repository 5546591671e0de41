"""mjai: the JSON events that bots speak."""

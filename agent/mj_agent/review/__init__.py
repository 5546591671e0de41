"""A model's view of one seat's game, as a page."""

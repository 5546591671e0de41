"""The game: tiles, shanten, scoring, table state, legal moves, features, simulator."""

"""One hand: tiles, shanten, yaku and scoring."""

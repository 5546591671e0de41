"""How the included `strong` was made. See docs/starter.md."""

"""The commands that read and write logs."""

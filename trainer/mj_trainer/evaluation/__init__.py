"""Scoring a model against the moves in a dataset."""

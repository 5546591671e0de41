"""Judging moves by playing them out, with hands that are sampled and never the true ones."""

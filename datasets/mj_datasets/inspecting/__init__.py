"""Looking into a dataset: its index, single decisions, its figures and its soundness."""

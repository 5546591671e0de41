"""A dataset on disk or behind a URL: its manifest and its tars."""

"""Data at rest: the data folder, the log store, shards, their index and the loader."""

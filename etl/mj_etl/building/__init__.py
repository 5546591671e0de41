"""From the log store to shards, their index and the manifest. `build.py` tells the whole story."""

"""Reading and writing log formats, importing archives, replaying games into shards."""

"""From shards to shuffled batches, and from those to tensors."""

"""The log store, which keeps each log's original bytes."""

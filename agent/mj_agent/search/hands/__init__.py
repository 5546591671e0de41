"""The hands that a seat cannot see: how they are modelled, and how they are dealt."""

"""A model in a form that other tools take."""

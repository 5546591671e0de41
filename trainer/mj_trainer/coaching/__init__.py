"""Making a coach: measure many moves by playing them out, and fit a network to that."""

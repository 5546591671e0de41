"""`rule`, the baseline that plays by a few rules of thumb on the look-ahead features."""

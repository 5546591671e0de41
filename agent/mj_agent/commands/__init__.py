"""The entry points. Each loads torch and numba only once its flags are known to be good."""

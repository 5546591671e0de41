"""The entry points. Each loads torch only once its flags are known to be good."""

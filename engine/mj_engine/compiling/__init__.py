"""How the engine is compiled by numba, and where the result is kept."""

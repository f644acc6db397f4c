"""The compiled loops over rows, the pool and the change detector."""

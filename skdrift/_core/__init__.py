"""State and compiled loops. This layer knows numpy and numba, and nothing of either face."""

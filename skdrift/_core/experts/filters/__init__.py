"""Bayesian filters of a linear boundary, with different drift and noise priors."""

from skdrift._core.experts.filters.expert import MAX_FULL_INPUTS, Filters

__all__ = ["MAX_FULL_INPUTS", "Filters"]

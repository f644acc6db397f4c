"""Bayesian filters of a linear boundary, with different drift and noise priors."""

from skdrift._experts.filters.expert import Filters

__all__ = ["Filters"]

"""Penalties and paths, for squared, likelihood, quantile and trimmed losses."""

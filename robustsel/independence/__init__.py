"""Kernel independence tests and mutual information."""

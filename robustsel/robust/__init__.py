"""Scales, distances, starting subsets and row weights that outliers cannot bend."""

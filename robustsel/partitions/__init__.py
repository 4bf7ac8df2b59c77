"""Dask frames: a drawn sample teaches the outlier model, and passes sum over all rows."""

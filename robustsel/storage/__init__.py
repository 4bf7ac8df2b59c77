"""Sparse columns and absorbed factors, as the outlier model reads them."""

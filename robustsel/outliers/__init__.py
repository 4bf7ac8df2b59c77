"""The outlier model: which rows are errors, for every family and method."""

"""The formula language: tokens, syntax, R's functions and splines."""

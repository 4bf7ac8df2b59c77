"""Losses, penalties, path solvers and the choice of lambda; AWLASSO and sparse LTS."""

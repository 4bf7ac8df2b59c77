"""Pivoted Cholesky factorisation of a Gaussian kernel matrix that is never formed."""

import numpy as np

from .compile import kernel

Array = np.ndarray


@kernel
def pivoted_cholesky(points: Array, tol: float, factor: Array, pivots: Array) -> int:
    """Fill rows of `factor` until ``factor.T @ factor`` is within `tol` of the kernel matrix.

    ``points[d, i]`` is coordinate d of point i, and the kernel is ``exp(-|a - b|^2 / 2)``. Gives
    the number of rows filled.
    """
    dimensions, n = points.shape
    left, row = np.empty(n), np.empty(n)
    for i in range(n):
        left[i] = 1.0
    at = 0
    for k in range(len(pivots)):
        if left[at] <= tol:
            return k
        for i in range(n):
            row[i] = 0.0
        for d in range(dimensions):
            centre = points[d, at]
            for i in range(n):
                row[i] += (points[d, i] - centre) ** 2
        for i in range(n):
            row[i] = np.exp(-0.5 * row[i])
        for earlier in range(k):
            weight = factor[earlier, at]
            for i in range(n):
                row[i] -= weight * factor[earlier, i]
        pivots[k], scale, most = at, 1.0 / np.sqrt(left[at]), -1.0
        for i in range(n):
            factor[k, i] = row[i] * scale
            left[i] -= factor[k, i] ** 2
            # The margin lets the earlier point win a tie, whatever the rounding.
            if left[i] > most * (1 + 1e-7):
                most, at = left[i], i
    return len(pivots)

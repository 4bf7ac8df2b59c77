"""The passes over all rows of linear/tall_simplex.py. A row's side is 1, -1, or 0 in the band."""

import numpy as np

from .compile import kernel

Array = np.ndarray

_BLOCK = 1_024


@kernel
def place(y: Array, fitted: Array, reach: Array, width: float, side: Array) -> None:
    for i in range(len(y)):
        resid, edge = y[i] - fitted[i], width * reach[i]
        side[i] = 1 if resid > edge else -1 if resid < -edge else 0


@kernel
def misplaced(y: Array, fitted: Array, tiny: float, side: Array) -> int:
    """Turn `fitted` into residuals. Move the rows on the wrong side to the band, and count them."""
    count = 0
    for i in range(len(y)):
        fitted[i] = y[i] - fitted[i]
        wrong = side[i] * fitted[i] < -tiny
        side[i] = 0 if wrong else side[i]
        count += wrong
    return count


@kernel
def merge_sides(A: Array, y: Array, high: Array, side: Array, sums: Array) -> None:
    """For the rows above and those below, add up ``high * A[j]``, ``high * y`` and `high`."""
    q, n = A.shape
    above, below = np.empty(_BLOCK), np.empty(_BLOCK)
    for start in range(0, n, _BLOCK):
        end = min(start + _BLOCK, n)
        sides, weights = side[start:end], high[start:end]
        for i in range(end - start):
            above[i], below[i] = weights[i] * (sides[i] > 0), weights[i] * (sides[i] < 0)
        for j in range(q + 2):
            values = A[j, start:end] if j < q else y[start:end]
            first = second = 0.0
            for i in range(end - start):
                value = values[i] if j <= q else 1.0
                first += above[i] * value
                second += below[i] * value
            sums[j, 0] += first
            sums[j, 1] += second

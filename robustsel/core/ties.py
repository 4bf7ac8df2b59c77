"""Values that differ by rounding noise alone count as tied."""

import numpy as np

_NEAR = 1e-7  # as a share of a column's reach


def near_ties_merged(X: np.ndarray, share: float = 0.99) -> np.ndarray:
    """`X`, of (rows, columns), with each run of nearly equal values at one value.

    A column's reach is the distance from its middle within which that `share` of its values lie.
    """
    ordered = np.sort(X, axis=0)
    gaps = np.diff(ordered, axis=0)
    # A code must not set the reach, but this first look may be generous.
    close = (gaps > 0) & (gaps <= _NEAR * (ordered[-1] - ordered[0]))
    noisy = np.flatnonzero(close.sum(axis=0) > len(X) / 20)
    if len(noisy):
        X = X.copy("F")
    for j in noisy:
        X[:, j] = _merged(X[:, j], float(ordered[len(X) // 2, j]), share)
    return X


def _merged(column: np.ndarray, middle: float, share: float) -> np.ndarray:
    values, which = np.unique(column, return_inverse=True)
    tolerance = _NEAR * np.quantile(np.abs(values - middle), share, method="lower")
    firsts = np.flatnonzero(np.diff(values, prepend=-np.inf) > tolerance)
    sizes = np.diff(firsts, append=len(values))
    # Distinct values can lie that close in a long chain, but then it is wider than noise.
    widths = values[firsts + sizes - 1] - values[firsts]
    narrow = widths <= 3 * tolerance
    # Many values that the largest could not resolve are a column of their own, beside gross errors.
    narrow &= (widths > 1e-7 * tolerance) | (sizes < 10)
    merged = np.where(narrow.repeat(sizes), values[firsts + sizes // 2].repeat(sizes), values)
    return merged[which]

"""Finds the columns that were computed from another: its powers, and its products with a dummy.

They are no measurements, whether a formula made them or the table holds them. The zeros in a year
times a dummy would pass for codes, and a square makes ordinary rows seem far out.
"""

import numpy as np

from ..solvers.standardize import StandardizedSample

_PROBED_ROWS, _MOST_COLUMNS = 2_000, 300
_TOLERANCE = 1e-5  # relative, with room for single precision
_POWERS = np.array([1, 2, 3])


def computed_columns(data: StandardizedSample, among: np.ndarray) -> dict[int, int]:
    """Map each such column `among` these to the one that it was computed from."""
    if not 1 < len(among) <= _MOST_COLUMNS:
        return {}
    X = data.sample.X
    probe = _written(data, X[:: len(X) // _PROBED_ROWS + 1], among)
    # Only the pairs that agree in the rows of a column's greatest and least size are compared.
    sizes = np.abs(probe)
    rows = sizes.argmax(axis=0), np.where(sizes > 0, sizes, np.inf).argmin(axis=0)
    with np.errstate(all="ignore"):
        ratios = np.log(sizes[rows[0]] / sizes[rows[1]])
        misfit = np.abs(_POWERS[:, None, None] * ratios - (own := ratios.diagonal()[:, None]))
    agree = (misfit < 4 * _TOLERANCE) & (own > 4 * _TOLERANCE) & (among[:, None] != among)
    found = {}
    for k, j, source in np.argwhere(agree):
        x, number = _written(data, X, among[[j, source]]).T
        if _is_computed(x, number, _POWERS[k]):
            found[int(among[j])] = int(among[source])
    return found


def _is_computed(x: np.ndarray, source: np.ndarray, power: int) -> bool:
    """Whether `x` is one multiple of this power of the `source`, wherever it is not zero."""
    rows = x != 0
    if not source[rows].all() or len(np.unique(np.abs(x[rows]))) < 3:
        return False
    factors = x[rows] / source[rows] ** power
    is_copy = power == 1 and not source[~rows].any()
    return bool(np.ptp(factors) < 4 * _TOLERANCE * abs(factors[0]) and not is_copy)


def _written(data: StandardizedSample, X: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """These columns of the scaled `X` in the data's own units, with exact zeros."""
    values = X.T[columns].T * data.divisor[columns] + data.centre[columns]
    values[np.abs(values) < 1e-12 * np.abs(data.centre[columns])] = 0
    return np.asarray(values)

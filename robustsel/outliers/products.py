"""Finds the columns that were computed from another: its powers, and its products with a dummy.

They are no measurements, whether a formula made them or the table holds them. The zeros in a year
times a dummy would pass for codes, and a square makes ordinary rows seem far out.
"""

import numpy as np

from ..solvers.standardize import StandardizedSample

_PROBED_ROWS, _FEW_ROWS, _MOST_COLUMNS = 2_000, 30, 300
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
    agree = (misfit < 4 * _TOLERANCE) & (own > 4 * _TOLERANCE)
    agree[0] &= among[:, None] != among
    found = {}
    for j in np.flatnonzero(agree.any(axis=(0, 2))):
        # Ratings and counts often agree by chance, which a few more rows will show.
        k, sources = agree[:, j].nonzero()
        few = probe[np.flatnonzero(probe[:, j])[:_FEW_ROWS]]
        passed = _are_multiples(few[:, [j]], few[:, sources] ** _POWERS[k])
        for power, source in zip(_POWERS[k[passed]], among[sources[passed]]):
            x, number = _written(data, X, np.array([among[j], source])).T
            if _is_computed(x, number, power):
                found[int(among[j])] = int(source)
                break
    return found


def _is_computed(x: np.ndarray, source: np.ndarray, power: int) -> bool:
    """Whether `x` is one multiple of this power of the `source`, wherever it is not zero."""
    rows = x != 0
    is_copy = power == 1 and not source[~rows].any()
    if is_copy or not _are_multiples(x[rows], source[rows] ** power):
        return False
    return len(np.unique(np.abs(x[rows]))) >= 3


def _are_multiples(x: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Whether each column of `others` is a multiple of `x`, which has no zeros."""
    factors = others / x
    return np.asarray(np.ptp(factors, axis=0) < 4 * _TOLERANCE * np.abs(factors[0]))


def _written(data: StandardizedSample, X: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """These columns of the scaled `X` in the data's own units, with exact zeros."""
    values = X.T[columns].T * data.divisor[columns] + data.centre[columns]
    values[np.abs(values) < 1e-12 * np.abs(data.centre[columns])] = 0
    return np.asarray(values)

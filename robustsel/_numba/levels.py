"""Sums over the levels of absorbed factors. `places` is (rows, factors), each row's levels."""

import numpy as np

from .compile import kernel


@kernel
def level_sums(
    places: np.ndarray, u: np.ndarray, values: np.ndarray, effects: np.ndarray, sums: np.ndarray
) -> None:
    """Add to `sums` each level's weighted sum of the rows' `values` plus their `effects`.

    Either may have no rows, and then counts as zero.
    """
    width, row = sums.shape[1], np.empty(sums.shape[1])
    for i in range(len(u)):
        weight = u[i]
        for j in range(width):
            row[j] = values[i, j] if len(values) else 0.0
        for k in range(places.shape[1] if len(effects) else 0):
            level = places[i, k]
            for j in range(width):
                row[j] += effects[level, j]
        for k in range(places.shape[1]):
            level = places[i, k]
            for j in range(width):
                sums[level, j] += weight * row[j]


@kernel
def add_effects(places: np.ndarray, effects: np.ndarray, values: np.ndarray) -> None:
    """Add each row's `effects` to its `values`."""
    for i in range(len(values)):
        for k in range(places.shape[1]):
            level = places[i, k]
            for j in range(values.shape[1]):
                values[i, j] += effects[level, j]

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
        for j in range(width):
            row[j] = values[i, j] if len(values) else 0.0
        for k in range(places.shape[1] if len(effects) else 0):
            for j in range(width):
                row[j] += effects[places[i, k], j]
        for k in range(places.shape[1]):
            for j in range(width):
                sums[places[i, k], j] += u[i] * row[j]


@kernel
def add_effects(places: np.ndarray, effects: np.ndarray, values: np.ndarray) -> None:
    """Add each row's `effects` to its `values`."""
    for i in range(len(values)):
        for k in range(places.shape[1]):
            for j in range(values.shape[1]):
                values[i, j] += effects[places[i, k], j]

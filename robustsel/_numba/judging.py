"""The inner loops of AWLASSO's judge: see linear/held_out.py and linear/awlasso_rows.py."""

import math

import numpy as np

from .compile import kernel

Array = np.ndarray


@kernel
def best_ridge(
    values: Array, parts: Array, left: float, ridges: Array, rows: float
) -> tuple[float, float]:
    """The ridge with the most evidence, and that log evidence.

    `values` are the Gram matrix's eigenvalues, and `parts` the response's squared products with
    its directions. `left` is the response's sum of squares, on so many `rows`.
    """
    best, least = ridges[0], np.inf
    for ridge in ridges:
        cost, volume, explained = 0.0, 1.0, 0.0
        for j in range(len(values)):
            explained += parts[j] / (values[j] + ridge)
            volume *= 1 + values[j] / ridge
            if volume > 1e200:
                cost, volume = cost + math.log(volume), 1.0
        cost += math.log(volume) + rows * math.log(max(1 - explained / left, 1e-12))
        if cost < least:
            best, least = ridge, cost
    return best, -least / 2


@kernel
def odds_among(evidence: Array, w: Array, odds: float, common: float) -> float:
    """From `odds`, the log odds of an error among some rows, and two more rows at `common`."""
    for _ in range(10):
        errors, total = 2 / (1 + math.exp(-common)), 2.0
        for i in range(len(w)):
            errors += w[i] / (1 + math.exp(evidence[i] - odds))
            total += w[i]
        odds = math.log(errors / (total - errors))
    return odds

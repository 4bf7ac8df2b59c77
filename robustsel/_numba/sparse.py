"""Coordinate descent that walks only the stored values of a matrix in compressed columns."""

import numpy as np

from .compile import kernel
from .descent import MCP, MCP_BEND, SCAD, SCAD_BEND

Array = np.ndarray


@kernel
def descend_sparse(
    starts: Array, rows: Array, values: Array, u: Array, mean: Array, curvature: Array,
    unit: Array, factor: Array, box: Array, state: Array, beta: Array, working: Array,
    l1: float, l2: float, shape: int, tol: float, max_sweeps: int,
) -> bool:  # fmt: skip
    """As `descend`, on the `working` columns alone. Says whether it converged.

    Centring would move every row at each update, so that shift is kept apart until the end.
    """
    total = shift = 0.0
    for i in range(len(u)):
        total += u[i]
    everything, converged = True, False
    for _ in range(max_sweeps):
        largest = 0.0
        for j in working:
            old = beta[j]
            if old == 0.0 and not everything:
                continue
            slope = shift * mean[j] * total
            for k in range(starts[j], starts[j + 1]):
                slope += values[k] * state[rows[k]]
            threshold, scaled = l1 * factor[j], abs(old) * unit[j]
            if shape == MCP:
                threshold = max(threshold - scaled / MCP_BEND, 0.0)
            elif shape == SCAD and scaled > threshold:
                threshold = max(SCAD_BEND * threshold - scaled, 0.0) / (SCAD_BEND - 1.0)
            target, new = slope + curvature[j] * old, 0.0
            excess = abs(target) - threshold * unit[j]
            if excess > 1e-10 * abs(target):
                new = excess / (curvature[j] + l2 * factor[j] * unit[j] * unit[j])
                new = new if target > 0.0 else -new
            change = min(max(new, box[0, j]), box[1, j]) - old
            if change == 0.0:
                continue
            beta[j] = min(max(new, box[0, j]), box[1, j])
            shift += change * mean[j]
            largest = max(largest, curvature[j] * change * change)
            for k in range(starts[j], starts[j + 1]):
                state[rows[k]] -= change * u[rows[k]] * values[k]
        converged = everything and largest <= tol
        if converged:
            break
        everything = largest <= tol
    for i in range(len(u)):
        state[i] += shift * u[i]
    return converged


@kernel
def sparse_variances(
    starts: Array, rows: Array, values: Array, u: Array, mean: Array, found: Array
) -> None:
    """Store each column's weighted sum of squares about its `mean`."""
    total = 0.0
    for i in range(len(u)):
        total += u[i]
    for j in range(len(mean)):
        squares, rest = 0.0, total
        for k in range(starts[j], starts[j + 1]):
            squares += u[rows[k]] * (values[k] - mean[j]) ** 2
            rest -= u[rows[k]]
        found[j] = squares + (rest * mean[j] ** 2 if rest > 1e-12 * total else 0.0)

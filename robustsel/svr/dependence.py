"""How a fit's mean prediction follows one term."""

from collections.abc import Callable

import numpy as np
from scipy.special import ndtr

from ..core.sample import Sample

Predict = Callable[[np.ndarray], np.ndarray]


def over_levels(
    predict: Predict, sample: Sample, columns: np.ndarray, levels: np.ndarray
) -> np.ndarray:
    """The mean prediction of some rows, with the `columns` at each row of `levels`."""
    X, w = np.repeat(sample.X[None, :80], len(levels), axis=0), sample.w[:80]
    X[:, :, columns] = levels[:, None]
    return np.average(predict(X.reshape(-1, X.shape[2])).reshape(len(levels), -1), 1, w)


def local_effects(predict: Predict, sample: Sample, column: int) -> tuple[np.ndarray, np.ndarray]:
    """A grid of the column's own values, and the accumulated local effect at each."""
    x = sample.X[:, column]
    grid = np.unique(np.quantile(x, ndtr(np.linspace(-2.3, 2.3, 31)), method="nearest"))
    mean = np.average(predict(sample.X), weights=sample.w)
    if len(grid) < 2:
        return grid, np.array([mean])
    step, ends = np.searchsorted(grid, x).clip(1, len(grid) - 1) - 1, []
    for side in (0, 1):
        X = sample.X.copy()
        X[:, column] = grid[step + side]
        ends.append(predict(X))
    w = sample.w * ((grid[0] <= x) & (x <= grid[-1]))
    changes = np.bincount(step, w * (ends[1] - ends[0])) / np.bincount(step, w)
    effects = np.r_[0, changes.cumsum()]
    return grid, effects + mean - np.average(np.interp(x, grid, effects), weights=sample.w)

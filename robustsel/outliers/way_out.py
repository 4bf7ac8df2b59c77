"""The way from the central rows to a far group, and whether a valley lies on it."""

import numpy as np

from ..core.matrix import DenseMatrix
from ..core.scales import quantile
from .settings import SETTINGS

VALLEY = 0.5  # where it begins, as a share of that way
_AGREEING = 0.8  # the share of a group on one side of a column, which a mix of two groups lacks


def far_direction(X: np.ndarray, u: np.ndarray, group: np.ndarray) -> np.ndarray:
    """Slopes that separate a `group` from the rows `u`, in the columns where they differ much."""
    X = X - u @ X / u.sum()
    shift, variance = quantile(X, group), u @ X**2 / u.sum()
    is_far = (shift**2 > SETTINGS.extreme**2 * variance) & (variance > 1e-12)
    is_far &= group @ (X * shift > 0) >= _AGREEING * group.sum()
    return np.asarray(is_far * shift / (variance + 1e-12))


def way_out(X: np.ndarray, w: np.ndarray, others: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """(rows,), how far each lies along the way from the `others`, at 0, to these `rows`, at 1."""
    middle = quantile(X, w * others)
    Z = (X - middle).clip(-1e100, 1e100)
    variance = DenseMatrix(Z).gram_diagonal(w * others / (w @ others), 0 * middle)
    along = Z @ (quantile(Z, w * rows) / (variance + 0.01))
    start = quantile(along[rows], w[rows], 0.25)
    return np.asarray(along / start if start > 0 else np.full(len(along), np.inf))


def is_apart(way: np.ndarray, w: np.ndarray) -> bool:
    """Whether a valley lies before a group, which begins at 1 on the `way`."""
    before, beyond = (way > VALLEY) & (way < 1), (way >= 1) & (way < 2 - VALLEY)
    return bool(w @ before <= SETTINGS.filled_valley * (w @ beyond))

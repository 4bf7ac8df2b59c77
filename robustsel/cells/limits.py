"""The values that the cell model takes for impossible, whatever the rest of their row is."""

from dataclasses import dataclass

import numpy as np

from .causes import Habits
from .joint import learning_rows
from .marginals import Marginals

_MARGIN = 3.0  # in scores, beyond the furthest value
_SPARSE_RANGES = 10.0


@dataclass(frozen=True)
class Limits:
    low: np.ndarray  # (columns,)
    high: np.ndarray

    @classmethod
    def of(cls, X: np.ndarray) -> "Limits":
        """A whole range beyond the values of X, or more on a long side; and below any floor."""
        X = np.where(np.isfinite(X), X, np.nan)
        side = np.where(np.fmax.reduce(X) <= 0, -1, 1)  # amounts may be written as negative
        X, columns = X * side, np.arange(X.shape[1])
        ends = np.array([np.fmin.reduce(X), np.fmax.reduce(X)])
        some, span = np.vstack([X[learning_rows(len(X))], ends]), ends[1] - ends[0]
        marginals = Marginals.of(some, logged=ends[0] > 0)
        scores = marginals.scores(ends)
        tails = marginals.values(scores + _MARGIN * np.sign(scores), columns)
        # Where most values are at the lower end, the few others say little of the tail.
        above = span * np.where(np.mean(some == ends[0], axis=0) > 0.5, _SPARSE_RANGES, 1)
        found = np.sort(np.vstack([tails, ends[0] - span, ends[1] + above]), axis=0)[[0, -1]]
        habits = Habits.of(some)
        # A measurement may be a little below zero by chance, but a count cannot.
        floor = np.where(
            (ends[0] == 0) | (habits.step >= 1) & (ends[0] > 0), habits.floor.clip(0), habits.floor
        )
        found[0] = np.maximum(found[0], np.minimum(floor, ends[0]))
        return cls(*np.sort(np.where(span > 0, found, [[-np.inf], [np.inf]]) * side, axis=0))

    def beyond(self, X: np.ndarray) -> np.ndarray:
        """(rows, columns), whether each cell is."""
        return (self.low > X) | (self.high < X)

"""The values that a column cannot have, going by its training rows."""

from dataclasses import dataclass

import numpy as np

from ..cells.joint import learning_rows
from .isolated import Isolation

_TAIL_MARGIN = 4.0  # a Pareto tail passes it once in e^4 samples as large as the training rows


@dataclass(frozen=True)
class Limits:
    low: np.ndarray  # (columns,)
    high: np.ndarray

    @classmethod
    def of(cls, X: np.ndarray) -> "Limits":
        """A whole range beyond the values of X, or more on a long side; and no sign that is new."""
        blank = ~np.isfinite(X)
        if blank.any():
            X = np.where(blank, np.ma.median(np.ma.array(X, mask=blank), axis=0).filled(0), X)
        some = X[learning_rows(len(X))]
        tails, ends = Isolation.of(some, 1.0), np.array([X.min(axis=0), X.max(axis=0)])
        edge, span = np.abs(ends - tails.middle), ends[1] - ends[0]
        reach = np.maximum(edge + span, edge * np.exp(np.minimum(_TAIL_MARGIN / tails.rate, 20)))
        low, high = tails.middle + np.where(span > 0, reach, np.inf) * [[-1], [1]]
        # An amount may be a little below zero by chance, unless it piles up there.
        inner = np.quantile(some, [0.05, 0.95], axis=0)
        margin = np.maximum(np.abs(inner - ends), 3 * span / len(X)) * (inner != 0)
        low = np.where((ends[0] >= 0) & (span > 0), np.maximum(low, -margin[0]), low)
        high = np.where((ends[1] <= 0) & (span > 0), np.minimum(high, margin[1]), high)
        return cls(low, high)

    def beyond(self, X: np.ndarray) -> np.ndarray:
        """(rows, columns), whether each cell is."""
        return (self.low > X) | (self.high < X)

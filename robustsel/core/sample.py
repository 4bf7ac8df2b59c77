"""The arrays that every method is fitted to."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np


@dataclass(frozen=True)
class Sample:
    """Finite float64 data. `X` is in Fortran order and has no intercept column."""

    X: np.ndarray
    y: np.ndarray
    w: np.ndarray  # positive; their sum is the number of rows that they are worth
    groups: np.ndarray  # the term of each column, in rising order
    intercept: bool
    weight_type: str = "frequency"  # or "precision", "sampling", or "relative" if unknown
    weight_unit: float = 1.0  # the user's weights are `w` times this

    @property
    def counts(self) -> np.ndarray:
        """How many observations each row is."""
        return self.w if self.weight_type == "frequency" else np.ones(len(self.w))

    def take(self, rows: np.ndarray) -> "Sample":
        return replace(self, X=take_rows(self.X, rows), y=self.y[rows], w=self.w[rows])

    def columns(self, columns: np.ndarray | slice) -> "Sample":
        return replace(self, X=self.X.T[columns].T, groups=self.groups[columns])

    @cached_property
    def varying(self) -> np.ndarray:
        """Which columns carry anything that the intercept does not, beyond rounding."""
        low, high = self.X.min(axis=0), self.X.max(axis=0)
        size = np.maximum(-low, high)
        return high - low > 1e-15 * size if self.intercept else size > 0


def take_rows(X: np.ndarray, rows: np.ndarray) -> np.ndarray:
    return np.take(X.T, rows, axis=1).T


def linear_part(X: np.ndarray, coef: np.ndarray) -> np.ndarray:
    """``X @ coef``, reading only the columns in use when those are few."""
    used = np.flatnonzero(coef)
    return X @ coef if 4 * len(used) > len(coef) else X[:, used] @ coef[used]

"""A curve that pulls in the long tail of a skewed variable, as a logarithm does."""

from dataclasses import dataclass

import numpy as np

from .matrix import take_columns
from .scales import quantile

# One side of the median is this many times as long as the other. Whole numbers often give exactly
# 2 or 1.5, where rounding would decide.
SKEWED, SKEWED_QUARTILES = 2.0001, 1.4999


@dataclass(frozen=True)
class Straightener:
    """``asinh((x - end) / width)`` for some columns. Unlike a logarithm, it takes any value."""

    columns: np.ndarray
    end: np.ndarray
    width: np.ndarray

    @classmethod
    def of(
        cls, X: np.ndarray, w: np.ndarray, among: np.ndarray, throughout: bool = False
    ) -> "Straightener":
        """Fit a transform for each column `among` these that is skewed under the weights `w`.

        With `throughout`, a column's quartiles must be skewed too, so a distant group does not
        count.
        """
        Z = take_columns(X, among)
        low, middle, high = (quantile(Z, w, q) for q in (0.02, 0.5, 0.98))
        short, long = np.sort([middle - low, high - middle], axis=0)
        end, skewed = np.where(high - middle < long, high, low), long > SKEWED * short
        if throughout and skewed.any():
            inner = [np.abs(quantile(Z[:, skewed], w, q) - middle[skewed]) for q in (0.25, 0.75)]
            skewed[skewed] = np.maximum(*inner) >= SKEWED_QUARTILES * np.minimum(*inner)
        return cls(among[skewed], end[skewed], np.maximum(short, long / 30)[skewed] / 5)

    def __call__(self, X: np.ndarray) -> np.ndarray:
        return np.arcsinh((X[:, self.columns] - self.end) / self.width)

    def log_slope(self, X: np.ndarray) -> np.ndarray:
        return -np.log(np.hypot(self.width, X[:, self.columns] - self.end))

    def within(self, X: np.ndarray) -> np.ndarray:
        """Return `X` with its skewed columns transformed towards symmetry."""
        if len(self.columns):
            X, curves = X.copy("F"), self(X)
            X[:, self.columns] = curves
        return X

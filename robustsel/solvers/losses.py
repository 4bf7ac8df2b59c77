"""What a linear method counts as the cost of a residual, apart from its penalty and its solver.

A loss is called with the residuals and their scale. The robust ones are bounded, so that outliers
cannot choose lambda.
"""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class SquaredLoss:
    cap: float = np.inf  # in scales

    def __call__(self, resid: np.ndarray, scale: float) -> np.ndarray:
        return np.minimum(np.abs(resid), self.cap * scale) ** 2


@dataclass(frozen=True)
class QuantileLoss:
    """Twice the check loss, which is the absolute loss at the median."""

    quantile: float

    @property
    def slopes(self) -> tuple[float, float]:
        """Below zero, and above it."""
        return 2 * (self.quantile - 1), 2 * self.quantile

    def __call__(self, resid: np.ndarray, scale: float) -> np.ndarray:
        return self._bounded(resid, scale) * np.where(resid < 0, *self.slopes)

    def mean(self, resid: np.ndarray, scale: float, u: np.ndarray) -> float:
        """Under the weights `u`, with one array of scratch."""
        resid = self._bounded(resid, scale)
        return float((2 * self.quantile - 1) * (u @ resid) + u @ np.abs(resid, out=resid))

    def _bounded(self, resid: np.ndarray, scale: float) -> np.ndarray:
        # Two scales bound the loss at the median; other quantiles have one longer side.
        bound = 2 * scale / min(self.quantile, 1 - self.quantile)
        return resid.clip(-bound, bound)


Loss = SquaredLoss | QuantileLoss

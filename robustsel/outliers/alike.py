"""Errors that share one cause, such as a slipped decimal, are alike."""

from dataclasses import dataclass

import numpy as np

from ..core.scales import mad, quantile
from .settings import SETTINGS


@dataclass(frozen=True)
class Bump:
    """A normal density of the errors' misses."""

    middle: float
    spread: float
    share: float = 1.0  # of all the errors

    @classmethod
    def of(cls, misses: np.ndarray, errors: np.ndarray, least_spread: float) -> "Bump | None":
        """Fit it to the `misses`, weighted as `errors`. Returns None if those are too few."""
        if errors.sum() < SETTINGS.alike_rows:
            return None
        middle = float(quantile(misses, errors))
        return cls(middle, max(mad(misses - middle, errors), least_spread))

    def log_density(self, misses: np.ndarray) -> np.ndarray:
        z = np.minimum(np.abs(misses - self.middle) / self.spread, 1e3)
        return -(z**2) / 2 - np.log(self.spread * np.sqrt(2 * np.pi))

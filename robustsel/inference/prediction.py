"""Prediction intervals for a clean row, from the held-out residuals that are not outliers."""

from dataclasses import dataclass

import numpy as np

from ..exceptions import InputError
from ..robust.scales import m_scale, quantile

_CUTOFF = 4.0


@dataclass(frozen=True)
class Calibration:
    centre: float
    distances: np.ndarray  # from the centre, rising
    counts: np.ndarray  # the weight of the residuals up to each distance

    def offsets(self, level: float) -> tuple[float, float]:
        """The ends of the interval around a prediction, at the conformal rank."""
        total = float(self.counts[-1])
        rank = np.searchsorted(self.counts, level * (total + 1) - 1e-9)
        if rank == len(self.counts):
            raise InputError(
                f"{total:.0f} clean rows support a level of at most "
                f"{np.floor(1e3 * total / (total + 1)) / 1e3}; lower level."
            )
        return self.centre - self.distances[rank], self.centre + self.distances[rank]


def calibrate(resid: np.ndarray, w: np.ndarray) -> Calibration:
    """Outliers inflate even a robust scale, so it is re-estimated as they are set aside."""
    kept = np.ones(len(w), bool)
    for _ in range(20):
        centre = float(quantile(resid[kept], w[kept]))
        distances = np.abs(resid - centre)
        before, kept = kept, distances <= _CUTOFF * m_scale(distances[kept], w[kept])
        if np.array_equal(before, kept):
            break
    order = np.argsort(distances[kept])
    return Calibration(centre, distances[kept][order], np.cumsum(w[kept][order]))

"""Robust first fits, before the outlier model has given any row a weight."""

import numpy as np

from ..core.sample import Sample
from ..core.scales import mad
from ..families import family_of

HUBER = 2.0  # in scales: the most that a row pulls on a first fit


def huber_weights(resid: np.ndarray, w: np.ndarray) -> np.ndarray:
    scale = scale_of(resid, w)
    return HUBER * scale / np.maximum(np.abs(resid), HUBER * scale)


def scale_of(resid: np.ndarray, w: np.ndarray) -> float:
    step = len(resid) // 20_000 + 1
    return max(mad(resid[::step], w[::step]), 0.1 * float(np.abs(resid[::step]).mean()), 1e-100)


def variance_unit(sample: Sample, noise: float) -> float:
    """A pilot's variances are relative to the `noise` under least squares, and else absolute."""
    return 1.0 if family_of(sample).least_squares else noise

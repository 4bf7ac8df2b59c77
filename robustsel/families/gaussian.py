"""A continuous response."""

from dataclasses import replace
from typing import Any

import numpy as np

from ..core.sample import Sample
from ..core.scales import quantile, spread, weighted_mean
from .family import Family
from .law import Array


class Gaussian(Family):
    name, link_name, ratio, least_squares = "gaussian", "identity", "slope", True

    def mean(self, eta: Array) -> Array:
        return eta

    def link(self, mean: Array) -> Array:
        return mean

    def derivatives(self, y: Array, eta: Array) -> tuple[Array, Array, Array]:
        resid = y - eta
        return resid**2 / 2, resid, np.ones(len(y))

    def least_loss(self, y: Array) -> Array:
        return np.zeros(len(y))

    def best_loglik(self, y: Array, exposure: Array, dispersion: float) -> Array:
        return -np.log(2 * np.pi * dispersion / exposure) / 2

    def information(self, y: Array, eta: Array) -> Array:
        return np.ones(len(eta))

    def to_link_scale(self, y: Array, exposure: Array) -> Array:
        return y

    def with_offset(self, sample: Sample, offset: Array) -> Sample:
        """It is taken off the response, so least squares never sees it."""
        return replace(sample, y=sample.y - offset)

    def check_offset(self, sample: Sample, offset: Array, label: str) -> list[str]:
        return []

    def origin(self, sample: Sample) -> tuple[float, float]:
        centre = float(quantile(sample.y, sample.w)) if sample.intercept else 0.0
        size = float(spread((sample.y - centre)[:, None], sample.w)[0])
        return centre, 1e-7 * size + 1e-14 * abs(centre) or 1e-100

    def impossible(self, y: Array) -> Array:
        return np.zeros(len(y), bool)

    def check_absorbing(self) -> None:
        return None

    def null_intercept(self, sample: Sample, w: Array) -> float:
        return weighted_mean(sample.y - sample.predictor(0, None), w)

    def shortfall(self, sample: Sample, v: Array, eta: Array) -> float:
        return 0.0

    def on_link_scale(self, label: Any) -> Any:
        return label

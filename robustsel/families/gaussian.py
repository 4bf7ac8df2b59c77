"""A continuous response."""

import numpy as np

from .family import Family
from .law import Array


class Gaussian(Family):
    name, link_name, ratio, counted, least_squares = "gaussian", "identity", "slope", False, True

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

    def information(self, eta: Array) -> Array:
        return np.ones(len(eta))

    def to_link_scale(self, y: Array, exposure: Array) -> Array:
        return y

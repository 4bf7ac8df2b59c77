"""Amounts above zero."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import expit, gammainc, gammaincc, gammaln, ndtr

from ..core.scales import mad, quantile
from .family import Family
from .law import Array, Law, Outcomes, bounded_exp, flat_in_log

PULL_LIMIT = 1.7  # in scales of the log, beyond which an amount pulls no harder on the slopes
LOGNORMAL_SHARE = 0.15  # of the noise of amounts, since a gamma's upper tail is too thin
HEAVIEST_TAIL = 0.7  # the most that the log of an amount may be skewed to the right


class Amounts(Law):
    """Prentice's (1974) generalised gamma, from the gamma through the lognormal to a power tail.

    Its spread may drift with the prediction, and a share is always lognormal.
    """

    name, free, whole = "amounts", 4, False

    @classmethod
    def guess(cls, rows: Outcomes, w: Array) -> Law:
        ratio, middle = np.log(rows.y) - rows.eta, float(quantile(rows.eta, w))
        shift = quantile(ratio, w)
        sd = mad((ratio - shift) * rows.exposure**0.5, w) + 1e-7
        width = 2 * mad(rows.eta - middle, w) + sd
        return cls(np.array([np.log(sd), 0, shift / sd, -0.3, middle, width]))

    def _parts(self, rows: Outcomes) -> tuple[Array, Array, float]:
        """Each standardised log ratio, its scale, and the skew: 0 is lognormal."""
        level, drift, shift, skew, middle, width = self.theta
        own = np.exp(level + drift * np.tanh((rows.eta - middle) / width)) + 1e-7
        sd = np.sqrt(own**2 / rows.exposure + rows.variance)
        skew = -HEAVIEST_TAIL + (2 + HEAVIEST_TAIL) * expit(skew)
        z = (np.log(rows.y) - rows.eta - shift * np.exp(level)) / sd
        return z.clip(-1e6, 1e6), sd, skew if abs(skew) > 1e-3 else 1e-3

    def log_density(self, rows: Outcomes) -> Array:
        z, sd, skew = self._parts(rows)
        shape = skew**-2
        gamma = shape * (skew * z - bounded_exp(skew * z) + np.log(shape)) - gammaln(shape)
        gamma += np.log(abs(skew) * (1 - LOGNORMAL_SHARE))
        normal = np.log(LOGNORMAL_SHARE / np.sqrt(2 * np.pi)) - z**2 / 2
        return np.logaddexp(gamma, normal) - np.log(sd)

    def log_error(self, rows: Outcomes) -> Array:
        z, sd, _ = self._parts(rows)
        return flat_in_log(z * sd, sd**2)

    def link_variance(self, rows: Outcomes) -> Array:
        return self._parts(replace(rows, variance=0 * rows.variance))[1] ** 2

    def log_ratios(self, rows: Outcomes) -> tuple[Array, float]:
        return np.log(rows.y) - rows.eta, 0.0

    def tail_weights(self, rows: Outcomes) -> Array:
        """A ratio pulls in proportion to its size. A cap moves the intercept, not the slopes."""
        (z, sd, _), ratio = self._parts(rows), np.log(rows.y) - rows.eta
        cap = np.maximum(ratio - (z - PULL_LIMIT) * sd, sd / 2)
        return np.expm1(np.minimum(cap, 50)) / np.expm1(np.maximum(ratio, cap).clip(max=50))

    def tails(self, rows: Outcomes) -> tuple[Array, Array]:
        z, _, skew = self._parts(rows)
        shape, share = skew**-2, LOGNORMAL_SHARE
        scaled = shape * bounded_exp(skew * z)
        low, high = (gammainc(shape, scaled), gammaincc(shape, scaled))[:: 1 if skew > 0 else -1]
        return (1 - share) * low + share * ndtr(z), (1 - share) * high + share * ndtr(-z)


class Gamma(Family):
    name, ratio, laws = "gamma", "mean ratio", (Amounts,)

    def derivatives(self, y: Array, eta: Array) -> tuple[Array, Array, Array]:
        gap = np.log(y) - eta
        ratio = bounded_exp(gap)
        return ratio - 1 - gap, ratio - 1, ratio

    def least_loss(self, y: Array) -> Array:
        return np.zeros(len(y))

    def best_loglik(self, y: Array, exposure: Array, dispersion: float) -> Array:
        shape = exposure / dispersion
        return shape * (np.log(shape) - 1) - gammaln(shape) - np.log(y)

    def information(self, y: Array, eta: Array) -> Array:
        return np.ones(len(eta))

    def to_link_scale(self, y: Array, exposure: Array) -> Array:
        return np.log(y)

    def impossible(self, y: Array) -> Array:
        return y <= 0

    def check_response(self, y: Array, label: Any, rows: Any) -> None:
        needs = "amounts above 0 (for amounts with zeros, use 'tweedie')"
        self._refuse(y <= 0, needs, y, label, rows)

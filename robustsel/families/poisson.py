"""Counts, and rates over an exposure."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import betainc, betaln, expit, gammaln, logit, xlogy

from ..core.sample import Sample
from ..core.scales import mad
from .family import CountingFamily, Family
from .law import Array, Law, Outcomes, bounded_exp, flat_in_log

WIDER_COUNTS = 5.0  # the extra variance of the wider share of counts, over that of the rest


class Counts(Law):
    """Negative binomial, with extra zeros and a wider share.

    Its extra variance is a power, 1 to 2, of the mean.
    """

    name, free = "counts", 4

    @classmethod
    def guess(cls, rows: Outcomes, w: Array) -> Law:
        mean = bounded_exp(rows.eta) * rows.exposure
        spread = mad(np.log((rows.y * rows.exposure + 0.5) / (mean + 0.5)), w) ** 2
        # Zeros that a geometric count would not give. Without them, a heap of errors is a tail.
        chance, seen = np.average(1 / (1 + mean), weights=w), np.average(rows.y == 0, weights=w)
        extra = np.clip((seen - chance) / (1 - chance + 1e-9), 0, 0.9)
        if extra > 0.2:
            extra = min(0.9 * seen, 0.9)
        return cls(np.array([np.log(spread + 1e-5), -2, logit(max(extra, 0.018)), -2]))

    def _parts(self, rows: Outcomes) -> tuple[Array, Array, Array, float]:
        """The mean, two sizes and their shares, and the share of extra zeros."""
        zeros, wide = min(expit(self.theta[2]), 0.999), 0.01 + 0.2 * expit(self.theta[3])
        log_mean = rows.eta + np.log(rows.exposure / (1 - zeros))
        own = np.log(rows.y * rows.exposure + 0.5)
        # A variance above 1 would only pile up zeros, so beyond that it shrinks the miss.
        log_mean = own + (log_mean - own) / np.sqrt(np.maximum(rows.variance, 1))
        spread = bounded_exp(self.theta[0] - expit(self.theta[1]) * np.maximum(log_mean, -1))
        sizes = 1 / (np.outer([1, WIDER_COUNTS], spread) + (1e-6 + np.minimum(rows.variance, 1)))
        return bounded_exp(log_mean), sizes, np.array([1 - wide, wide]) * (1 - zeros), zeros

    def log_density(self, rows: Outcomes) -> Array:
        (mean, size, shares, zeros), k = self._parts(rows), rows.y * rows.exposure
        each = np.log(shares[:, None] / (k + size)) - betaln(k + 1, size)
        each -= size * np.log1p(mean / size) + k * np.log1p(size / mean)
        found, widening = np.logaddexp(*each), np.log(np.maximum(rows.variance, 1)) / 2
        return np.where(k == 0, np.log(np.exp(found) + zeros + 1e-300), found - widening)

    def log_error(self, rows: Outcomes) -> Array:
        (mean, size, *_), (ratio, log_width) = self._parts(rows), self.log_ratios(rows)
        return log_width + flat_in_log(ratio, 1 / size[0] + 1 / mean)

    def link_variance(self, rows: Outcomes) -> Array:
        mean, size, *_ = self._parts(replace(rows, variance=0 * rows.variance))
        return 1 / size[0] + 1 / (mean + 0.5)

    def log_ratios(self, rows: Outcomes) -> tuple[Array, Array]:
        k, mean = rows.y * rows.exposure, bounded_exp(rows.eta) * rows.exposure
        return np.log((k + 0.5) / (mean + 0.5)), np.log(np.log1p(1 / (k + 0.5)))

    def tails(self, rows: Outcomes) -> tuple[Array, Array]:
        (mean, size, shares, zeros), k = self._parts(rows), rows.y * rows.exposure
        low = zeros + shares @ betainc(size, k + 1, size / (size + mean))
        return low, np.where(k == 0, 1, shares @ betainc(k + 1e-99, size, mean / (size + mean)))

    def for_judging(self, rows: float) -> Law:
        common = expit(self.theta[2]) > 2.5 / rows  # or else those zeros are errors
        return self if common else Counts(np.r_[self.theta[:2], -300, self.theta[3]])

    def traits(self) -> list[str]:
        zeros = expit(self.theta[2])
        return [f"{zeros:.0%} extra zeros"] if zeros > 0.05 else []


class Poisson(CountingFamily):
    """Overdispersed counts are negative binomial, with the variance ``mu (1 + extra mu)``."""

    name, ratio, laws = "poisson", "rate ratio", (Counts,)

    def derivatives(self, y: Array, eta: Array) -> tuple[Array, Array, Array]:
        mu, extra = bounded_exp(eta), self.extra
        if extra is None:
            return mu - y * eta, y - mu, mu
        share = 1 / (1 + extra * mu)
        loss = (y + 1 / extra) * np.log1p(extra * mu) - y * eta
        return loss, (y - mu) * share, mu * share * (1 + extra * y) * share

    def least_loss(self, y: Array) -> Array:
        if self.extra is None:
            return y - xlogy(y, y)
        return (y + 1 / self.extra) * np.log1p(self.extra * y) - xlogy(y, y)

    def best_loglik(self, y: Array, exposure: Array, dispersion: float) -> Array:
        return -self.least_loss(y * exposure) - gammaln(y * exposure + 1)

    def information(self, y: Array, eta: Array) -> Array:
        mu = bounded_exp(eta)
        return mu if self.extra is None else mu / (1 + self.extra * mu)

    def to_link_scale(self, y: Array, exposure: Array) -> Array:
        return np.log(y + 0.5 / exposure)

    def follows_law(self, sample: Sample) -> bool:
        """Amounts with zeros follow no law of counts."""
        return self.is_whole(sample)

    def check_absorbing(self) -> None:
        return None

    def check_response(self, y: Array, label: Any, rows: Any) -> None:
        self._refuse(y < 0, "counts of 0 or more", y, label, rows)

    def weight_type(self, y: Array, declared: str | None) -> str | None:
        """Beside rates, weights are exposure."""
        if declared is None and (y % 1).any():
            return "precision"
        return declared

    def overdispersed(self, alpha: float, exposure: Array) -> Family:
        return Poisson(alpha * exposure if alpha else None)

"""A family: how the mean follows the linear predictor, and what a miss costs."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from scipy.special import betaln, expit, gammaln, logit, xlogy

from ..core.sample import Sample
from .laws import Amounts, Classes, Counts, Law, Proportions, bounded_exp

Array = np.ndarray


@dataclass(frozen=True)
class Family(ABC):
    """A row's loss is half its deviance. `extra` is each row's overdispersion, if it has any."""

    name: ClassVar[str]
    link_name: ClassVar[str] = "log"
    ratio: ClassVar[str]  # what the exponential of a slope is called
    bounded: ClassVar[bool] = False  # the mean is a share, and not the exponential of eta
    counted: ClassVar[bool] = True  # the mean alone sets a least variance

    extra: Any = None

    def mean(self, eta: Array) -> Array:
        return bounded_exp(eta)

    def link(self, mean: Array) -> Array:
        return np.log(mean)

    @abstractmethod
    def derivatives(self, y: Array, eta: Array) -> tuple[Array, Array, Array]:
        """The loss, up to `least_loss`; its fall as eta rises, the score; and its curvature."""

    @abstractmethod
    def least_loss(self, y: Array) -> Array:
        """That of a mean which equals y."""

    @abstractmethod
    def best_loglik(self, y: Array, exposure: Array, dispersion: float) -> Array:
        """The log likelihood of a mean which equals y."""

    @abstractmethod
    def information(self, eta: Array) -> Array:
        """The mean curvature, and the variance of the score at a dispersion of 1."""

    @abstractmethod
    def straight(self, y: Array, exposure: Array) -> Array:
        """y on the scale of eta, kept finite."""

    @abstractmethod
    def law(self, y: Array) -> type[Law]:
        """The noise by which such responses are judged."""

    def overdispersed(self, alpha: float, exposure: Array) -> "Family":
        return self

    def deviance(self, y: Array, eta: Array) -> Array:
        return 2 * np.maximum(self.derivatives(y, eta)[0] - self.least_loss(y), 0)

    def misfit(self, sample: Sample, eta: Array, dispersion: float) -> Array:
        """Minus twice each row's log likelihood, at a `dispersion` under the user's weights."""
        unit = sample.weight_unit if sample.weight_type == "precision" else 1.0
        exposure, scale = self.exposure(sample), 1.0 if self.counted else dispersion / unit
        own = exposure * self.deviance(sample.y, eta) / scale
        repeats = sample.w * self.exposure_unit(sample) / exposure
        return repeats * (own - 2 * self.best_loglik(sample.y, exposure, scale))

    def exposure_unit(self, sample: Sample) -> float:
        """Turns precision weights back into trials or exposure."""
        return sample.weight_unit if self.counted and sample.weight_type == "precision" else 1.0

    def exposure(self, sample: Sample) -> Array:
        if sample.weight_type != "precision":
            return np.ones(len(sample.y))
        return sample.w / sample.counts * self.exposure_unit(sample)

    def is_whole(self, sample: Sample) -> bool:
        """Whether the responses count events, up to the rounding of a rate or a share."""
        events = (sample.y * self.exposure(sample))[sample.y > 0]
        gaps = np.abs(events - np.maximum(events.round(), 1))
        return self.counted and bool(np.sum(gaps > 0.05) <= 0.1 * len(gaps))

    def least_dispersion(self, sample: Sample) -> float:
        """Under the sample's own weights. Numbers that are not whole counts set no least."""
        size = np.average(sample.y, weights=sample.w) if self.counted else 1.0
        return 1 / self.exposure_unit(sample) if self.is_whole(sample) else 1e-14 * size

    def null_intercept(self, sample: Sample, w: Array) -> float:
        """That of a fit without slopes under the weights `w`. It is finite even for one class."""
        mean = np.average(sample.y, weights=w)
        with np.errstate(divide="ignore"):
            if not np.isfinite(start := self.link(mean)):
                return float(self.link(np.abs(mean - 0.5 / (w.sum() + 1))))
        if sample.offset is None:
            return float(start)
        intercept = start - np.average(sample.offset, weights=w)
        for _ in range(100):
            _, score, curvature = self.derivatives(sample.y, intercept + sample.offset)
            intercept += (step := np.clip(w @ score / (w @ curvature + 1e-300), -1.9, 2))
            if abs(step) < 1e-9:
                break
        return float(intercept)


class Binomial(Family):
    """Overdispersed proportions have Williams' (1982) weights."""

    name, link_name, ratio, bounded = "binomial", "logit", "odds ratio", True

    def mean(self, eta: Array) -> Array:
        return expit(eta)

    def link(self, mean: Array) -> Array:
        return logit(mean)

    def derivatives(self, y: Array, eta: Array) -> tuple[Array, Array, Array]:
        odds, above = bounded_exp(-np.abs(eta)), eta > 0
        rarer = odds / (1 + odds)
        score = np.where(above, y - 1 + rarer, y - rarer)
        parts = np.log1p(odds) + (above - y) * eta, score, rarer * (1 - rarer)
        return parts if self.extra is None else tuple(a / (1 + self.extra) for a in parts)

    def least_loss(self, y: Array) -> Array:
        return -(xlogy(y, y) + xlogy(1 - y, 1 - y)) / (1 if self.extra is None else 1 + self.extra)

    def best_loglik(self, y: Array, exposure: Array, dispersion: float) -> Array:
        ways = -betaln(y * exposure + 1, (1 - y) * exposure + 1) - np.log1p(exposure)
        return ways - exposure * self.least_loss(y)

    def information(self, eta: Array) -> Array:
        return self.derivatives(eta * 0, eta)[2]

    def straight(self, y: Array, exposure: Array) -> Array:
        return logit((y * exposure + 0.5) / (exposure + 1))

    def law(self, y: Array) -> type[Law]:
        return Proportions if (y * (1 - y)).any() else Classes

    def overdispersed(self, alpha: float, exposure: Array) -> Family:
        return Binomial(alpha * np.maximum(exposure - 1, 0) if alpha else None)


class Poisson(Family):
    """Overdispersed counts are negative binomial, with the variance ``mu (1 + extra mu)``."""

    name, ratio = "poisson", "rate ratio"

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

    def information(self, eta: Array) -> Array:
        mu = bounded_exp(eta)
        return mu if self.extra is None else mu / (1 + self.extra * mu)

    def straight(self, y: Array, exposure: Array) -> Array:
        return np.log(y + 0.5 / exposure)

    def law(self, y: Array) -> type[Law]:
        return Counts

    def overdispersed(self, alpha: float, exposure: Array) -> Family:
        return Poisson(alpha * exposure if alpha else None)


class Gamma(Family):
    name, ratio, counted = "gamma", "mean ratio", False

    def derivatives(self, y: Array, eta: Array) -> tuple[Array, Array, Array]:
        gap = np.log(y) - eta
        ratio = bounded_exp(gap)
        return ratio - 1 - gap, ratio - 1, ratio

    def least_loss(self, y: Array) -> Array:
        return np.zeros(len(y))

    def best_loglik(self, y: Array, exposure: Array, dispersion: float) -> Array:
        shape = exposure / dispersion
        return shape * (np.log(shape) - 1) - gammaln(shape) - np.log(y)

    def information(self, eta: Array) -> Array:
        return np.ones(len(eta))

    def straight(self, y: Array, exposure: Array) -> Array:
        return np.log(y)

    def law(self, y: Array) -> type[Law]:
        return Amounts


FAMILIES: dict[str, Family] = {family.name: family for family in (Binomial(), Poisson(), Gamma())}

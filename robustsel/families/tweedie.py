"""Amounts with zeros, such as costs: a Poisson number of gamma parts (Jørgensen 1987)."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import expit, gammaln, logit, logsumexp

from ..core.sample import Sample
from ..core.scales import quantile
from .family import Family
from .gamma import Amounts
from .law import Array, Law, Outcomes, bounded_exp

FIRST_POWER = 1.5
_POWERS = 1.05, 1.95  # between which it is estimated
_ESTIMATING_ROWS = 1_000
_NO_ERROR = -30.0  # the log density of errors at zero, which is too common a value to be one


class ZerosAndAmounts(Law):
    """A chance of zero that falls as the mean rises, and the noise of amounts above it."""

    name, free, whole = "zeros and amounts", 6, False

    @classmethod
    def guess(cls, rows: Outcomes, w: Array) -> Law:
        zeros, above = np.average(rows.y == 0, weights=w).clip(1e-4, 1 - 1e-4), rows.y > 0
        part = replace(rows, eta=rows.eta - np.log1p(-zeros)).take(above)
        amounts = Amounts.guess(part, w[above] + 1e-9).theta if above.any() else np.ones(6)
        level = np.log(-np.log(zeros) / np.average(rows.exposure, weights=w))
        return cls(np.r_[level, 0.5, amounts, quantile(rows.eta, w)])

    def _parts(self, rows: Outcomes) -> tuple[Array, Array, Amounts, Outcomes]:
        """The log chances of zero and of more; the law of the amounts, and the rows for it."""
        level, slope, middle = self.theta[0], self.theta[1], self.theta[-1]
        gap = (rows.eta - middle) / np.sqrt(np.maximum(rows.variance, 1))
        parts = rows.exposure * np.exp(np.clip(level + slope * gap, -30, 30))
        some = np.log(-np.expm1(-parts))
        above = replace(
            rows, y=np.where(rows.y > 0, rows.y, 1), eta=rows.eta - some, exposure=1 + 0 * parts
        )
        return -parts, some, Amounts(self.theta[2:-1]), above

    def log_density(self, rows: Outcomes) -> Array:
        none, some, amounts, above = self._parts(rows)
        return np.where(rows.y > 0, some + amounts.log_density(above), np.maximum(none, -20))

    def log_error(self, rows: Outcomes) -> Array:
        *_, amounts, above = self._parts(rows)
        return np.where(rows.y > 0, amounts.log_error(above), _NO_ERROR)

    def link_variance(self, rows: Outcomes) -> Array:
        *_, amounts, above = self._parts(rows)
        return amounts.link_variance(above)

    def log_ratios(self, rows: Outcomes) -> tuple[Array, Array]:
        above = self._parts(rows)[3]
        return (np.log(above.y) - above.eta) * (rows.y > 0), _NO_ERROR * (rows.y == 0)

    def tails(self, rows: Outcomes) -> tuple[Array, Array]:
        none, some, amounts, above = self._parts(rows)
        low, high = np.exp(some) * amounts.tails(above)
        return np.exp(none) + low * (rows.y > 0), np.where(rows.y > 0, high, 1)


class Tweedie(Family):
    """The variance is the dispersion times a power of the mean, between 1 and 2."""

    name, ratio, laws = "tweedie", "mean ratio", (ZerosAndAmounts,)

    @property
    def power(self) -> float:
        return float(self.learned.get("power", [FIRST_POWER])[0])

    @property
    def needs_pilot(self) -> bool:
        return "power" not in self.learned

    def prepared(self, y: Array, w: Array) -> dict[str, Array]:
        return {"small": np.array([quantile(y[y > 0], w[y > 0], 0.25) / 2])}

    def from_pilot(self, sample: Sample, eta: Array) -> dict[str, Array]:
        """The likeliest power, beside the dispersion and a shift of the means."""
        from scipy.optimize import minimize

        order = np.lexsort([eta, sample.y])
        rows = order[:: -(-len(order) // _ESTIMATING_ROWS)]
        unit, w = np.average(sample.y, weights=sample.w), sample.counts[rows]
        y, eta, exposure = sample.y[rows] / unit, eta[rows] - np.log(unit), self.exposure(sample)

        def with_power(value: float) -> Tweedie:
            power = _POWERS[0] + (_POWERS[1] - _POWERS[0]) * expit(value)
            return Tweedie(learned={"power": np.array([power])})

        def misfit(values: Array) -> float:
            own, dispersion = with_power(values[0]), np.exp(values[1])
            scaled = exposure[rows] * own.deviance(y, eta) / dispersion
            return float(w @ (scaled / 2 - own.best_loglik(y, exposure[rows], dispersion)))

        spread = np.average(exposure[rows] * with_power(0).deviance(y, eta), weights=w) + 1e-9
        start = np.array([logit(0.5), np.log(spread)]) + np.array([[0, 0], [0.5, 0], [0, 0.3]])
        settings = {"initial_simplex": start, "xatol": 0.02, "fatol": 0.05}
        best = minimize(misfit, start[0], method="Nelder-Mead", options=settings).x
        return {"power": with_power(best[0]).learned["power"].round(2)}

    def derivatives(self, y: Array, eta: Array) -> tuple[Array, Array, Array]:
        low, high = self.power - 1, 2 - self.power
        seen, expected = y * bounded_exp(-low * eta), bounded_exp(high * eta)
        return seen / low + expected / high, seen - expected, low * seen + high * expected

    def least_loss(self, y: Array) -> Array:
        return y ** (2 - self.power) / ((self.power - 1) * (2 - self.power))

    def best_loglik(self, y: Array, exposure: Array, dispersion: float) -> Array:
        """Dunn and Smyth's (2005) series, summed over the terms about its largest."""
        power, found, above = self.power, np.zeros(len(y)), y > 0
        y, scale = y[above], dispersion / exposure[above]
        shape, mean = (2 - power) / (power - 1), y ** (2 - power) / scale / (2 - power)
        stride = np.maximum(np.floor(np.sqrt(mean * (power - 1))), 1)
        parts = np.maximum(mean.round() - 9 * stride, 1) + np.arange(20)[:, None] * stride
        terms = parts * (np.log(mean) + shape * np.log(shape * mean))
        terms -= gammaln(parts + 1) + gammaln(parts * shape)
        found[above] = logsumexp(terms, axis=0) + np.log(stride / y) - mean * (1 + shape)
        return found

    def information(self, y: Array, eta: Array) -> Array:
        return bounded_exp((2 - self.power) * eta)

    def to_link_scale(self, y: Array, exposure: Array) -> Array:
        return np.log(y + self.learned["small"])

    def repeats_by_chance(self) -> bool:
        return True

    def can_separate(self) -> bool:
        return True

    def at_lowest_mean(self, y: Array) -> Array:
        return y == 0

    def informative_share(self, sample: Sample) -> float:
        return float(np.average(sample.y > 0, weights=sample.counts))

    def weight_type(self, y: Array, declared: str | None) -> str | None:
        """Weights are exposure."""
        return declared or "precision"

    def check_response(self, y: Array, label: Any, rows: Any) -> None:
        self._refuse(y < 0, "amounts of 0 or more", y, label, rows)

    def headlines(self, classes: list[Any] | None) -> dict[str, Any]:
        return {"Variance": f"grows as the mean to the power {self.power:g}"}

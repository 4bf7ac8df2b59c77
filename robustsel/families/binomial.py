"""Two classes, or proportions of a number of trials."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import betainc, betaln, expit, logit, xlogy

from ..exceptions import InputError
from .family import CountingFamily, Family
from .law import Array, Law, Outcomes, bounded_exp


class Classes(Law):
    """An error is the toss of a coin, so half of all errors flip a label."""

    name, free, is_soft = "classes", 0, True

    @classmethod
    def guess(cls, rows: Outcomes, w: Array) -> Law:
        return cls(np.empty(0))

    def log_density(self, rows: Outcomes) -> Array:
        return -np.logaddexp(
            0, (1 - 2 * rows.y) * rows.eta / np.sqrt(1 + np.pi / 8 * rows.variance)
        )

    def log_error(self, rows: Outcomes) -> Array:
        return np.full(len(rows.y), np.log(0.5))

    def errors_in_words(self, share: float) -> str:
        return f"about {share / 2:.1%} of labels flipped"

    def tails(self, rows: Outcomes) -> tuple[Array, Array]:
        chance = np.exp(self.log_density(rows))
        return np.where(rows.y == 0, chance, 1), np.where(rows.y == 0, 1, chance)


class Proportions(Law):
    """Beta-binomial. Its tails are those of a binomial with fewer trials, and the same variance."""

    name, free, of_trials = "proportions", 2, True

    @classmethod
    def guess(cls, rows: Outcomes, w: Array) -> Law:
        return cls(np.array([np.log(0.01), 0]))

    def _parts(self, rows: Outcomes) -> tuple[Array, ...]:
        p, q = expit(np.clip([rows.eta, -rows.eta], -30, 30))
        spread = np.exp(self.theta[0]) * (4 * p * q) ** expit(self.theta[1])
        spread += 1e-6 + np.minimum(rows.variance * p * q, 1)
        return np.maximum(rows.exposure, 1), p, q, spread

    def log_density(self, rows: Outcomes) -> Array:
        n, p, q, spread = self._parts(rows)
        k, a, b = rows.y * n, p / spread, q / spread
        return betaln(k + a, n - k + b) - betaln(a, b) - betaln(k + 1, n - k + 1) - np.log1p(n)

    def link_variance(self, rows: Outcomes) -> Array:
        n, p, q, spread = self._parts(replace(rows, variance=0 * rows.variance))
        return (1 + n * spread) / (n * p * q + 0.5)

    def log_error(self, rows: Outcomes) -> Array:
        return -np.log1p(np.maximum(rows.exposure, 1))

    def tails(self, rows: Outcomes) -> tuple[Array, Array]:
        n, p, q, spread = self._parts(rows)
        n = n / (1 + (n - 1) * spread / (1 + spread))
        k, rest = rows.y * n, (1 - rows.y) * n
        return betainc(rest + 1e-99, k + 1, q), betainc(k + 1e-99, rest + 1, p)


class Binomial(CountingFamily):
    """Overdispersed proportions have Williams' (1982) weights."""

    name, link_name, ratio = "binomial", "logit", "odds ratio"
    laws, reads = (Classes, Proportions), "classes"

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

    def information(self, y: Array, eta: Array) -> Array:
        return self.derivatives(eta * 0, eta)[2]

    def to_link_scale(self, y: Array, exposure: Array) -> Array:
        return logit((y * exposure + 0.5) / (exposure + 1))

    def law(self, y: Array) -> type[Law]:
        return Proportions if (y * (1 - y)).any() else Classes

    def impossible(self, y: Array) -> Array:
        return (y < 0) | (y > 1)

    def amounts(self, y: Array) -> Array:
        return np.zeros(len(y))

    def predicts_without_fail(self, y: Array, eta: Array) -> bool:
        return bool(((eta > 0) == y).all())

    def headlines(self, classes: list[Any] | None) -> dict[str, Any]:
        return {"Classes": f"success is {classes[1]!r}, against {classes[0]!r}"} if classes else {}

    def weight_type(self, y: Array, declared: str | None) -> str | None:
        """Beside proportions, weights are trials."""
        if not (y % 1).any():
            return declared
        if declared == "sampling":
            raise InputError(
                "The weights of proportions are trial counts, not weight_type='sampling'."
            )
        return "precision"

    def overdispersed(self, alpha: float, exposure: Array) -> Family:
        return Binomial(alpha * np.maximum(exposure - 1, 0) if alpha else None)

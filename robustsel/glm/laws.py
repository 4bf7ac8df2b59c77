"""The noise about a fitted mean, with kinder tails than the likelihood's, and that of errors."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy.special import betainc, betaln, expit, gammainc, gammaincc, gammaln, ndtr, ndtri

from ..robust.scales import mad, quantile

Array = np.ndarray

ERROR_SPAN = 10.0  # errors are flat in the logarithm, over this width or 20 sd of the noise
EXTRA_ZEROS = 0.01  # a smaller share of unexpected zeros are errors, and a larger one is noise
WIDER_COUNTS = 5.0  # the extra variance of the wider share of counts, over that of the rest
PULL_LIMIT = 1.7  # in scales of the log, beyond which an amount pulls no harder on the slopes
LOGNORMAL_SHARE = 0.15  # of the noise of amounts, since a gamma's upper tail is too thin
HEAVIEST_TAIL = 0.7  # the most that the log of an amount may be skewed to the right


def bounded_exp(values: Array) -> Array:
    """Finite, and its square too, since a far row must not overflow a sum that it is not in."""
    return np.exp(np.minimum(np.maximum(values, -300), 300))


@dataclass(frozen=True)
class Outcomes:
    """Responses beside their predictions."""

    y: Array
    eta: Array
    doubt: Array  # the variance of eta
    exposure: Array  # the trials, exposure or precision behind y
    counts: Array

    def take(self, rows: Array) -> "Outcomes":
        return Outcomes(*(values[rows] for values in vars(self).values()))


@dataclass(frozen=True)
class Law(ABC):
    free: ClassVar[int]  # how many leading parameters are fitted
    blurred: ClassVar[bool] = False  # errors look so like sound rows that weights must be soft
    whole: ClassVar[bool] = True

    theta: Array

    @classmethod
    @abstractmethod
    def guess(cls, rows: Outcomes, w: Array) -> "Law":
        """A start for the parameters."""

    @abstractmethod
    def log_density(self, rows: Outcomes) -> Array: ...

    @abstractmethod
    def log_error(self, rows: Outcomes) -> Array:
        """The log density of each response if it is an error."""

    @abstractmethod
    def tails(self, rows: Outcomes) -> tuple[Array, Array]:
        """The chance of a response at most as high as each, and of one at least as high."""

    def log_ratios(self, rows: Outcomes) -> tuple[Array, Array | float] | None:
        """Of each response to its mean, and the log of the width that it covers on that scale."""
        return None

    def tail_weights(self, rows: Outcomes) -> Array:
        """Below 1 where a sound row would pull harder on the slopes than it deserves."""
        return np.ones(len(rows.y))

    def for_judging(self, rows: float) -> "Law":
        return self

    def traits(self) -> list[str]:
        return []

    def scores(self, rows: Outcomes, jitter: Array | None = None) -> Array:
        """Normal scores. A whole number covers a range of them, and gets the one nearest to zero.

        With a `jitter` in (0, 1) it gets that point of its range (Dunn and Smyth 1996).
        """
        low, high = self.tails(rows)
        if jitter is not None:
            own = np.clip(low + high - 1, 0, np.minimum(low, high))
            low, high = low - (1 - jitter) * own, high - jitter * own
        return np.sign(high - low) * ndtri(np.clip(np.minimum(low, high), 1e-300, 0.5))


def _flat_in_log(gap: Array, variance: Array) -> Array:
    """Beyond their span errors thin out, but are never ruled out."""
    return -np.log(np.maximum(np.minimum(20 * np.sqrt(variance), ERROR_SPAN), 2 * np.abs(gap)))


class Classes(Law):
    """An error is the toss of a coin, so half of all errors flip a label."""

    free, blurred = 0, True

    @classmethod
    def guess(cls, rows: Outcomes, w: Array) -> Law:
        return cls(np.empty(0))

    def log_density(self, rows: Outcomes) -> Array:
        return -np.logaddexp(0, (1 - 2 * rows.y) * rows.eta / np.sqrt(1 + np.pi / 8 * rows.doubt))

    def log_error(self, rows: Outcomes) -> Array:
        return np.full(len(rows.y), np.log(0.5))

    def tails(self, rows: Outcomes) -> tuple[Array, Array]:
        chance = np.exp(self.log_density(rows))
        return np.where(rows.y == 0, chance, 1), np.where(rows.y == 0, 1, chance)


class Proportions(Law):
    """Beta-binomial. Its tails are those of a binomial with fewer trials, and the same variance."""

    free = 2

    @classmethod
    def guess(cls, rows: Outcomes, w: Array) -> Law:
        return cls(np.array([np.log(0.01), 0]))

    def _parts(self, rows: Outcomes) -> tuple[Array, ...]:
        p, q = expit(np.clip([rows.eta, -rows.eta], -30, 30))
        spread = np.exp(self.theta[0]) * (4 * p * q) ** expit(self.theta[1])
        spread += 1e-6 + np.minimum(rows.doubt * p * q, 1)
        return np.maximum(rows.exposure, 1), p, q, spread

    def log_density(self, rows: Outcomes) -> Array:
        n, p, q, spread = self._parts(rows)
        k, a, b = rows.y * n, p / spread, q / spread
        return betaln(k + a, n - k + b) - betaln(a, b) - betaln(k + 1, n - k + 1) - np.log1p(n)

    def log_error(self, rows: Outcomes) -> Array:
        return -np.log1p(np.maximum(rows.exposure, 1))

    def tails(self, rows: Outcomes) -> tuple[Array, Array]:
        n, p, q, spread = self._parts(rows)
        n = n / (1 + (n - 1) * spread / (1 + spread))
        k, rest = rows.y * n, (1 - rows.y) * n
        return betainc(rest + 1e-99, k + 1, q), betainc(k + 1e-99, rest + 1, p)


class Counts(Law):
    """Negative binomial, with extra zeros and a wider share.

    Its extra variance is a power, 1 to 2, of the mean.
    """

    free = 4

    @classmethod
    def guess(cls, rows: Outcomes, w: Array) -> Law:
        mean = bounded_exp(rows.eta) * rows.exposure
        spread = mad(np.log((rows.y * rows.exposure + 0.5) / (mean + 0.5)), w) ** 2
        return cls(np.array([np.log(spread + 1e-5), -2, -4, -2]))

    def _parts(self, rows: Outcomes) -> tuple[Array, Array, Array, float]:
        """The mean, two sizes and their shares, and the share of extra zeros."""
        zeros, wide = min(expit(self.theta[2]), 0.999), 0.01 + 0.2 * expit(self.theta[3])
        log_mean, own = (
            rows.eta + np.log(rows.exposure / (1 - zeros)),
            np.log(rows.y * rows.exposure + 0.5),
        )
        # A variance above 1 would only pile up zeros, so beyond that doubt shrinks the miss.
        log_mean = own + (log_mean - own) / np.sqrt(np.maximum(rows.doubt, 1))
        spread = bounded_exp(self.theta[0] - expit(self.theta[1]) * np.maximum(log_mean, -1))
        sizes = 1 / (np.outer([1, WIDER_COUNTS], spread) + (1e-6 + np.minimum(rows.doubt, 1)))
        return bounded_exp(log_mean), sizes, np.array([1 - wide, wide]) * (1 - zeros), zeros

    def log_density(self, rows: Outcomes) -> Array:
        (mean, size, shares, zeros), k = self._parts(rows), rows.y * rows.exposure
        each = np.log(shares[:, None] / (k + size)) - betaln(k + 1, size)
        each -= size * np.log1p(mean / size) + k * np.log1p(size / mean)
        found = np.logaddexp(*each)
        return np.where(k == 0, np.log(np.exp(found) + zeros + 1e-300), found)

    def log_error(self, rows: Outcomes) -> Array:
        (mean, size, *_), (ratio, log_width) = self._parts(rows), self.log_ratios(rows)
        return log_width + _flat_in_log(ratio, 1 / size[0] + 1 / mean)

    def log_ratios(self, rows: Outcomes) -> tuple[Array, Array]:
        k, mean = rows.y * rows.exposure, bounded_exp(rows.eta) * rows.exposure
        return np.log((k + 0.5) / (mean + 0.5)), np.log(np.log1p(1 / (k + 0.5)))

    def tails(self, rows: Outcomes) -> tuple[Array, Array]:
        (mean, size, shares, zeros), k = self._parts(rows), rows.y * rows.exposure
        low = zeros + shares @ betainc(size, k + 1, size / (size + mean))
        return low, np.where(k == 0, 1, shares @ betainc(k + 1e-99, size, mean / (size + mean)))

    def for_judging(self, rows: float) -> Law:
        common = expit(self.theta[2]) > max(EXTRA_ZEROS, 2.5 / rows)
        return self if common else Counts(np.r_[self.theta[:2], -300, self.theta[3]])

    def traits(self) -> list[str]:
        zeros = expit(self.theta[2])
        return [f"{zeros:.0%} extra zeros"] * bool(zeros > 0.05)


class Amounts(Law):
    """Prentice's (1974) generalised gamma, from the gamma through the lognormal to a power tail.

    Its spread may drift with the prediction, and a share is always lognormal.
    """

    free, whole = 4, False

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
        sd = np.sqrt(own**2 / rows.exposure + rows.doubt)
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
        return _flat_in_log(z * sd, sd**2)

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

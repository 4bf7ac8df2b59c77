"""The noise about a fitted mean, with kinder tails than the likelihood's, and that of errors."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy.special import ndtri

Array = np.ndarray

ERROR_SPAN = 10.0  # errors are flat in the logarithm, over this width or 20 sd of the noise


def bounded_exp(values: Array) -> Array:
    """Finite, and its square too, since a far row must not overflow a sum that it is not in."""
    return np.exp(np.minimum(np.maximum(values, -300), 300))


@dataclass(frozen=True)
class Outcomes:
    """Responses beside their predictions. Every array has the shape (rows,)."""

    y: Array
    eta: Array
    variance: Array  # of eta
    exposure: Array  # the trials, exposure or precision behind y
    counts: Array

    def take(self, rows: Array) -> "Outcomes":
        return Outcomes(*(values[rows] for values in vars(self).values()))


@dataclass(frozen=True)
class Law(ABC):
    name: ClassVar[str]  # in a saved file
    free: ClassVar[int]  # how many leading parameters are fitted
    is_soft: ClassVar[bool] = False  # errors look so like inliers that weights must be soft
    whole: ClassVar[bool] = True  # the response times its exposure is a whole number
    of_trials: ClassVar[bool] = False  # the response is a share of its exposure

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

    def link_variance(self, rows: Outcomes) -> Array:
        """Roughly, that of each response on the link's scale. Only its pattern matters much."""
        return 1 / rows.exposure

    def log_ratios(self, rows: Outcomes) -> tuple[Array, Array | float] | None:
        """Of each response to its mean, and the log of the width that it covers on that scale."""
        return None

    def tail_weights(self, rows: Outcomes) -> Array:
        """Below 1 where an inlier would pull harder on the slopes than it deserves."""
        return np.ones(len(rows.y))

    def for_judging(self, rows: float) -> "Law":
        return self

    def errors_in_words(self, share: float) -> str:
        return f"about {share:.1%} of errors"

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


def flat_in_log(gap: Array, variance: Array) -> Array:
    """Beyond their span errors thin out, but are never ruled out."""
    return -np.log(np.maximum(np.minimum(20 * np.sqrt(variance), ERROR_SPAN), 2 * np.abs(gap)))

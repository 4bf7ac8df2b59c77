"""A model of residuals as a mixture: lawful noise of a learned shape, and errors that lie anywhere.

Noise follows a two-piece t, which has a width of its own on each side. Its centre and its log
scale may depend on the fitted value, and its scale on the sample weight. It starts as a normal of
one spread, and gains each of these traits only if BIC pays for it.
"""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cache
from math import cosh, exp, lgamma, log, pi

import numpy as np
from scipy.special import digamma

from .._numba.mixture import mixture, scoring_step
from .settings import SETTINGS

# Where each trait's parameters are. The first three parameters are always fitted.
_CENTRE, _SCALE, _ERRORS, _SKEW, _TAILS, _WEIGHT = 0, 3, 6, 7, 8, 9
TRAITS = {
    "curved": [1, 2], "fanning": [4, 5], "skewed": [_SKEW], "heavy-tailed": [_TAILS],
    "spread by weight": [_WEIGHT],
}  # fmt: skip
NORMAL_TAILS, HEAVIEST_TAILS = 1e-4, 1 / 3  # as one over the degrees of freedom
_LOW = np.array([*[-np.inf] * 7, -1.5, NORMAL_TAILS, -1])
# The spread may not widen towards both ends of the predictions, or it would explain wrong cells.
_HIGH = np.array([*[np.inf] * 5, 0, 0, 1.5, HEAVIEST_TAILS, 1])
# A normal prior on each parameter, as its precision, keeps small samples near one normal spread.
_PRIOR = np.array([0, 1, 1, 0, 4, 16, 0, 4, 0, 1.0])
_MAX_STEPS, _NO_SYSTEM = 40, np.empty((0, 0))


@dataclass(frozen=True)
class Residuals:
    """What the noise model sees of each row, as one `table` with a column for each."""

    table: np.ndarray

    @classmethod
    def of(
        cls,
        resid: np.ndarray,
        position: np.ndarray,  # the normal score of the fitted value
        log_weight: np.ndarray,  # of a sample weight that may bear on the spread
        log_error: np.ndarray,  # the log density of an error at this residual
        counts: np.ndarray,
    ) -> "Residuals":
        return cls(np.array([resid, position, log_weight, log_error, counts], float))

    resid = property(lambda self: self.table[0])
    position = property(lambda self: self.table[1])
    log_weight = property(lambda self: self.table[2])
    log_error = property(lambda self: self.table[3])
    counts = property(lambda self: self.table[4])

    def take(self, wanted: np.ndarray) -> "Residuals":
        return Residuals(self.table.compress(wanted, axis=1))


@dataclass(frozen=True)
class Shape:
    theta: np.ndarray
    unit: float  # of the centre and the scale
    limits: np.ndarray  # the parameters' lower bounds, upper bounds and prior precisions
    floor: float  # the smallest scale, at which residuals are rounding error
    traits: tuple[str, ...] = ()

    @classmethod
    def normal(
        cls, scale: float, floor: float, errors: float, weight_power: float, df: float
    ) -> "Shape":
        """Normal noise beside a share of `errors`: a t, as its scale has only `df` to rest on."""
        theta = np.zeros(len(_PRIOR))
        theta[_ERRORS], theta[_TAILS] = log(errors / (1 - errors)), 1 / max(df, 1)
        theta[_WEIGHT] = -weight_power / 2
        limits = np.array([_LOW, _HIGH, _PRIOR])
        # Never rule out one error, or it would widen the scale.
        limits[0, _ERRORS] = -log(max(df, 2) + 5)
        # Below the floor the likelihood is flat, so the scale could never come back from there.
        unit = float(max(scale, floor))
        limits[0, _SCALE] = log(floor) - log(unit)
        return cls(theta.clip(*limits[:2]), unit, limits, float(floor))

    @property
    def error_odds(self) -> float:
        """The log odds that a row is an error, before its residual is seen."""
        return float(self.theta[_ERRORS])

    @property
    def weight_power(self) -> float:
        """The variance goes as the sample weight to the minus this: 1 for inverse variances."""
        return float(-2 * self.theta[_WEIGHT])

    @property
    def bounded_power(self) -> float:
        """As much of `weight_power` as a fit may use."""
        return min(max(self.weight_power, 0.0), 1.0)

    @property
    def parameters(self) -> int:
        return int(_free(self.traits).sum())

    @property
    def scale(self) -> float:
        """The width of the noise on its wider side, at a middling fitted value."""
        return max(self.unit * exp(self.theta[_SCALE] + abs(self.theta[_SKEW])), self.floor)

    @property
    def skew(self) -> float:
        """Half the logarithm of the width above the centre over that below it."""
        return float(self.theta[_SKEW])

    @property
    def symmetric(self) -> bool:
        return not {"curved", "fanning", "skewed"} & set(self.traits)

    def tail_weights(self, score: np.ndarray) -> np.ndarray:
        """The weights under which least squares is the t's maximum likelihood fit."""
        return np.exp(-(score**2) * self.theta[_TAILS] / (1 + self.theta[_TAILS]))

    def shape(self, position: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The centre at each position, and the widths below and above it."""
        powers = np.array([np.ones(len(position)), position, position**2 - 1])
        centre, width = (self.theta[k : k + 3] @ powers for k in (_CENTRE, _SCALE))
        below, above = (self.unit * np.exp(width + side * self.theta[_SKEW]) for side in (-1, 1))
        return self.unit * centre, below, above

    def stretched(self, score: np.ndarray, factor: float) -> np.ndarray:
        """The scores of residuals that are `factor` times as large."""
        rate = self.theta[_TAILS] / (1 + self.theta[_TAILS])
        grown = np.log1p(factor**2 * np.expm1(np.minimum(rate * score**2, 500)))
        return np.sqrt(grown / rate)

    def scores(self, rows: Residuals) -> tuple[np.ndarray, np.ndarray]:
        """Each row's score z and its noise's log density at the centre. There, z is 0.

        The log density falls by ``z^2 / 2``, so under normal noise z is the residual in scales.
        """
        work = self._evaluated(self.theta, rows, _NO_SYSTEM)[1]
        return np.sqrt(work[0]), work[1].copy()

    def _evaluated(
        self, theta: np.ndarray, rows: Residuals, system: np.ndarray
    ) -> tuple[float, np.ndarray]:
        """Run `mixture` at these parameters. Returns the log likelihood and the `work` array."""
        peak, slope = _t_peak(theta[_TAILS])
        peak, work = peak - log(cosh(theta[_SKEW])), np.empty((len(theta), rows.table.shape[1]))
        fixed = self.limits, rows.table, self.unit, self.floor
        return mixture(theta, *fixed, peak, slope, work, system), work

    def _maximised(
        self, rows: Residuals, loglik: float, system: np.ndarray, least_gain: float, *more: str
    ) -> tuple["Shape", float, np.ndarray]:
        """With `more` traits. A noise's `system` is its information beside its gradient."""
        theta, traits, (low, high, _) = self.theta, self.traits + more, self.limits
        free, step, spare = _free(traits), np.empty(len(theta)), np.empty_like(system)
        for _ in range(_MAX_STEPS):
            if scoring_step(theta, free, self.limits, system, spare, step) < least_gain:
                break
            reached = np.empty_like(system)
            for _ in range(8):
                trial = np.minimum(np.maximum(theta + step, low), high)
                if (value := self._evaluated(trial, rows, reached)[0]) > loglik:
                    break
                step /= 2
            else:
                break
            gain, theta, loglik, system = value - loglik, trial, value, reached
            if gain < least_gain / 2:
                break
        return Shape(theta, self.unit, self.limits, self.floor, traits), loglik, system

    def _promise(self, trait: str, system: np.ndarray) -> float:
        """The score test's guess of what a further trait would gain, for each of its parameters."""
        free, step = _free((*self.traits, trait)), np.empty(len(self.theta))
        gain = scoring_step(self.theta, free, self.limits, system, np.empty_like(system), step)
        return gain / len(TRAITS[trait])

    def fitted_to(
        self, rows: Residuals, among: Collection[str] = tuple(TRAITS), least_gain: float = 0.05
    ) -> "Shape":
        """Return the likeliest noise near this one, with any traits `among` these that pay.

        The search ends when a step promises less than `least_gain` in log likelihood, or gains less
        than half of that.
        """
        system = np.empty((len(self.theta), len(self.theta) + 1))
        loglik = self._evaluated(self.theta, rows, system)[0]
        noise, loglik, system = self._maximised(rows, loglik, system, least_gain)
        total, weighted = rows.counts.sum(), rows.log_weight.any()
        price, enough = log(total) / 2, total >= SETTINGS.shape_rows
        possible = {t: weighted if t == "spread by weight" else enough for t in among}
        untried = [trait for trait in among if possible[trait] and trait not in noise.traits]
        while untried:
            # Only the most promising trait is worth a fit.
            gains = {trait: noise._promise(trait, system) for trait in untried}
            trait = max(gains, key=gains.__getitem__)
            if gains[trait] < price / 3:
                break
            untried.remove(trait)
            richer = noise._maximised(rows, loglik, system, least_gain, trait)
            if richer[1] - loglik > price * len(TRAITS[trait]):
                noise, loglik, system = richer
        return noise


def _t_peak(eta: float) -> tuple[float, float]:
    """The log density at zero of a t with ``1 / eta`` degrees of freedom, and its slope in eta."""
    half, eta = 0.5 / float(eta), float(eta)
    rise = float(digamma(half + 0.5) - digamma(half))
    return lgamma(half + 0.5) - lgamma(half) + log(eta / pi) / 2, (eta - rise) / (2 * eta * eta)


@cache
def _free(traits: tuple[str, ...]) -> np.ndarray:
    fitted = [_CENTRE, _SCALE, _ERRORS, *(k for trait in traits for k in TRAITS[trait])]
    return np.isin(np.arange(len(_PRIOR)), fitted)

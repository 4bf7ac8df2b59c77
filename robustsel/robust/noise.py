"""A model of residuals as a mixture: lawful noise of a learned shape, and errors that lie anywhere.

Noise follows a two-piece t, which has a width of its own on each side. Its centre and its log
scale may depend on the fitted value, and its scale on the sample weight. It starts as a normal of
one spread, and gains each of these traits only if BIC pays for it.
"""

from dataclasses import dataclass, replace
from math import lgamma, log

import numpy as np
from scipy.special import digamma

from .._numba.mixture import mixture

# Where each trait's parameters are. The first three parameters are always fitted.
_CENTRE, _SCALE, _ERRORS, _SKEW, _TAILS, _WEIGHT = 0, 3, 6, 7, 8, 9
TRAITS = {
    "curved": [1, 2], "fanning": [4, 5], "skewed": [_SKEW], "heavy-tailed": [_TAILS],
    "spread by weight": [_WEIGHT],
}  # fmt: skip
NORMAL_TAILS, HEAVIEST_TAILS = 1e-4, 1 / 3  # as one over the degrees of freedom
_LOW = np.array([*[-np.inf] * 7, -1.5, NORMAL_TAILS, -1])
_HIGH = np.array([*[np.inf] * 6, 0, 1.5, HEAVIEST_TAILS, 1])
# A normal prior on each parameter, as its precision, keeps small samples near one normal spread.
_PRIOR = np.array([0, 1, 1, 0, 4, 16, 0, 4, 0, 1.0])
_LEAST_INFORMATION = np.diag(_PRIOR + 0.5)
SHAPE_ROWS = 60  # among fewer rows, a few errors would pass for a shape
_MAX_STEPS = 40


@dataclass(frozen=True)
class Residuals:
    """What the noise model sees of each row."""

    resid: np.ndarray
    position: np.ndarray  # the normal score of the fitted value
    log_weight: np.ndarray  # of a sample weight that may bear on the spread
    log_error: np.ndarray  # the log density of an error at this residual
    counts: np.ndarray

    def take(self, rows: np.ndarray) -> "Residuals":
        return Residuals(*(values[rows] for values in vars(self).values()))


@dataclass(frozen=True)
class Noise:
    theta: np.ndarray
    unit: float  # of the centre and the scale
    low: np.ndarray  # the parameters' lower bounds
    floor: float  # the smallest scale, at which residuals are rounding error
    traits: tuple[str, ...] = ()
    loglik: float = -np.inf

    @classmethod
    def normal(
        cls, scale: float, floor: float, errors: float, weight_power: float, df: float
    ) -> "Noise":
        """Normal noise beside a share of `errors`: a t, as its scale has only `df` to rest on."""
        theta = np.zeros(len(_PRIOR))
        theta[_ERRORS], theta[_TAILS] = np.log(errors / (1 - errors)), 1 / max(df, 1)
        theta[_WEIGHT] = -weight_power / 2
        low = _LOW.copy()
        low[_ERRORS] = -log(max(df, 2) + 5)  # never rule out one error, or it would widen the scale
        return cls(np.clip(theta, low, _HIGH), max(scale, floor), low, floor)

    @property
    def error_odds(self) -> float:
        """The log odds that a row is an error, before its residual is seen."""
        return float(self.theta[_ERRORS])

    @property
    def weight_power(self) -> float:
        """The variance goes as the sample weight to the minus this: 1 for inverse variances."""
        return float(-2 * self.theta[_WEIGHT])

    @property
    def parameters(self) -> int:
        return len(self._free())

    @property
    def scale(self) -> float:
        """The width of the noise on its wider side, at a middling fitted value."""
        return max(
            self.unit * float(np.exp(self.theta[_SCALE] + abs(self.theta[_SKEW]))), self.floor
        )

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
        _, drop, peak, _ = self._likelihood(rows)
        return np.sqrt(2 * drop), peak - np.log(self.unit)

    def _likelihood(self, rows: Residuals) -> tuple[float, np.ndarray, np.ndarray, np.ndarray]:
        eta, log_unit, n = float(self.theta[_TAILS]), log(self.unit), len(rows.resid)
        height = lgamma(0.5 / eta + 0.5) - lgamma(0.5 / eta) + log(eta / np.pi) / 2
        slope = float(digamma(0.5 / eta) - digamma(0.5 / eta + 0.5) + eta) / (2 * eta * eta)
        drop, peak, slopes = np.empty(n), np.empty(n), np.empty((len(_PRIOR), n))
        value = mixture(
            self.theta, rows.resid / self.unit, rows.position, rows.log_weight,
            rows.log_error + log_unit, rows.counts, log(self.floor) - log_unit, height, slope,
            drop, peak, slopes,
        )  # fmt: skip
        return value, drop, peak, slopes

    def _evaluate(self, rows: Residuals) -> tuple[float, np.ndarray, np.ndarray]:
        """The penalised log likelihood, its gradient, and the information in the rows."""
        value, _, _, slopes = self._likelihood(rows)
        weighted, pull = slopes * rows.counts, _PRIOR * self.theta
        information = weighted @ slopes.T + _LEAST_INFORMATION
        return value - pull @ self.theta / 2, weighted.sum(axis=1) - pull, information

    def _free(self, *more: str) -> list[int]:
        return [_CENTRE, _SCALE, _ERRORS, *(k for t in self.traits + more for k in TRAITS[t])]

    def _step(self, free: list[int], gradient: np.ndarray, information: np.ndarray) -> np.ndarray:
        """A scoring step in the `free` parameters that are not held at a bound."""
        held = np.where(gradient < 0, self.theta <= self.low, self.theta >= _HIGH)
        free, step = [k for k in free if not held[k]], np.zeros(len(gradient))
        step[free] = np.linalg.solve(information[np.ix_(free, free)], gradient[free])
        return step

    def _maximised(self, rows: Residuals) -> tuple["Noise", np.ndarray, np.ndarray]:
        noise, (value, gradient, information) = self, self._evaluate(rows)
        for _ in range(_MAX_STEPS):
            step = noise._step(noise._free(), gradient, information)
            if step @ gradient < 0.1:
                break
            for length in 0.5 ** np.arange(8) / max(np.abs(step).max(), 1):
                trial = replace(noise, theta=np.clip(noise.theta + length * step, self.low, _HIGH))
                found = trial._evaluate(rows)
                if found[0] > value:
                    noise, (value, gradient, information) = trial, found
                    break
            else:
                break
        return replace(noise, loglik=value), gradient, information

    def fitted_to(self, rows: Residuals) -> "Noise":
        """The most likely noise near this one, with any further traits that the rows support."""
        noise, gradient, information = self._maximised(rows)
        price = np.log(rows.counts.sum()) / 2
        enough = rows.counts.sum() >= SHAPE_ROWS
        possible = {t: rows.log_weight.any() if t == "spread by weight" else enough for t in TRAITS}
        untried = [trait for trait in TRAITS if possible[trait] and trait not in noise.traits]
        while untried:
            # The score test guesses each trait's gain, and only the best is worth a fit.
            gains = {
                trait: noise._step(noise._free(trait), gradient, information) @ gradient / 2
                / len(TRAITS[trait])
                for trait in untried
            }  # fmt: skip
            trait = max(gains, key=gains.__getitem__)
            if gains[trait] < price / 3:
                break
            untried.remove(trait)
            richer = replace(noise, traits=(*noise.traits, trait))._maximised(rows)
            if richer[0].loglik - noise.loglik > price * len(TRAITS[trait]):
                noise, gradient, information = richer
        return noise

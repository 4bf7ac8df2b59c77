"""The default path, on which each term's penalty comes from its posterior probability.

Each term has a priority o, and is in the model while ``o > lambda``. It then has the ridge penalty
that the posterior implies, divided by ``sqrt(1 - lambda / o)``. At a lambda of 1, a term enters if
its odds exceed LEAST_ODDS, or if it clearly improves the fit.
"""

from abc import ABC, abstractmethod
from dataclasses import replace
from math import ceil, log10

import numpy as np

from ..evidence.ridge_fit import TERM_PRICE, RidgeFit, RidgeProblem, doubt_ridge, forward_gains
from ..evidence.weigh import Standings, TermPosterior
from ..solvers.path import PathPoint

LEAST_ODDS = 2.0  # a false term in the list is taken to cost so many missed ones
NEAR_ENOUGH = 0.005, 4.0  # of the noise's sum of squares, and in noise variances
_SURE_ODDS = 5.0  # beyond these, what a term adds sets its place on the path
_PER_DECADE, _DECADES, _MOST_STEPS, _BEYOND = 5, 2, 12, 3


class EvidencePath(ABC):
    def __init__(self, weighed: Standings, forced: np.ndarray):
        """`forced` says which thetas belong to a term that must be in."""
        self.weighed, order = weighed, weighed.order
        self.chosen = chosen = order[weighed.probability[order] > 10.0**-_DECADES / 5]
        self.terms, self.columns = weighed.terms.take(chosen), weighed.terms.columns(chosen)
        (self.gram, self.cross), self.mean = weighed.sums(chosen), weighed.mean[self.columns]
        self.ridge = weighed.ridge[chosen]
        self.ridge += doubt_ridge(self.terms, self.gram, self.ridge, weighed.probability[chosen])
        self.priority = self._priorities(weighed.probability[chosen])
        self.priority[self.terms.sums(forced[self.columns] * 1.0) > 0] = np.inf

    def trace(self) -> tuple[list[PathPoint], np.ndarray, int]:
        """Return the points, their distances from the posterior mean, and the one to choose.

        That is the point at a lambda of 1, unless a longer list of terms should predict clearly
        better.
        """
        top = max(self.priority[np.isfinite(self.priority)].max(initial=0), 1.0)
        one = ceil(_PER_DECADE * log10(top))
        # Far above lambda 1 few terms are left, and the steps can be longer.
        steps = sorted({round(k * one / _MOST_STEPS) for k in range(_MOST_STEPS + 1)}, reverse=True)
        steps, one = [*steps, *range(-1, -_DECADES * _PER_DECADE - 1, -1)], len(steps) - 1
        rows = self.weighed.evidence.rows / self.weighed.design_effect
        near = max(NEAR_ENOUGH[0] * rows, NEAR_ENOUGH[1])
        points, excess = [], []
        for lam in (10 ** (step / _PER_DECADE) for step in steps):
            (inside,) = (self.priority > lam).nonzero()
            ridge = self.ridge[inside] / np.sqrt(1 - lam / self.priority[inside])
            ridge = np.maximum(ridge, 1e-16).repeat(self.terms.sizes[inside])
            # The posterior mean is that of the quadratic problem, so the same problem is set
            # against it. Bounds have no say in that, or other terms would only make up for them.
            free = RidgeProblem(self.terms.take(inside), ridge, None)
            theta, df = self._minimum(inside, free)
            points.append(self._step(lam, inside, free, theta, df))
            gap = theta - self.mean
            excess.append(float(gap @ self.gram @ gap) / self.weighed.effective_variance)
            # The path goes on a little, to show which terms come next.
            if min(excess[one:-_BEYOND], default=np.inf) < near:
                break
        later = np.array(excess[one:])
        return points, np.array(excess), one + int(np.argmax(later <= later.min() + near))

    @abstractmethod
    def _step(
        self, lam: float, inside: np.ndarray, free: RidgeProblem, theta: np.ndarray, df: float
    ) -> PathPoint:
        """Fit the terms `inside` under the ridges of `free`, whose `_minimum` is given."""

    def _minimum(self, inside: np.ndarray, ridged: RidgeProblem) -> tuple[np.ndarray, float]:
        """The thetas and the df of the quadratic problem, with only the terms `inside`."""
        at, theta = self.terms.columns(inside), np.zeros(len(self.columns))
        theta[at], df = ridged.minimum(self.gram.take(at, 0).take(at, 1), self.cross[at])
        return theta, df

    def _priorities(self, probability: np.ndarray) -> np.ndarray:
        """Each term's odds over LEAST_ODDS, or its gain in fit over TERM_PRICE if that is more."""
        odds = np.minimum(probability / (1 - probability + 1e-12) / LEAST_ODDS, _SURE_ODDS)
        mean = self.mean / self.weighed.effective_variance**0.5
        gains = forward_gains(self.terms, self.gram, self.ridge, mean, odds)
        return np.maximum(odds, gains / TERM_PRICE)


class LinearPath(EvidencePath):
    """For one linear predictor."""

    def __init__(self, weighed: TermPosterior, forced: np.ndarray, box: np.ndarray | None):
        """`box` is any (2, columns) bounds on the slopes."""
        super().__init__(weighed, forced)
        self.loss, self.problem = loss, problem = weighed.loss, weighed.problem
        self.total = float(problem.u @ problem.response**2)
        self.box, sample = None if box is None else box[:, self.columns], loss.data.sample
        level = loss.family.null_intercept(sample, sample.w * loss.v) if sample.intercept else 0.0
        self.last = RidgeFit(level, np.zeros(len(self.columns)), 0.0, 0.0)

    def _step(
        self, lam: float, inside: np.ndarray, free: RidgeProblem, theta: np.ndarray, df: float
    ) -> PathPoint:
        loss, before, at = self.loss, self.last, self.terms.columns(inside)
        ridged = free if self.box is None else replace(free, box=self.box[:, at])
        if not loss.family.least_squares:
            fit = ridged.newton(
                loss, self.problem, self.columns[at], before.level, before.theta[at]
            )
            self.last = replace(fit, theta=np.bincount(at, fit.theta, len(theta)) * 1.0)
            return self._point(lam, self.last)
        if self.box is not None:
            theta, df = self._minimum(inside, ridged)
        squares = max(self.total - theta @ (2 * self.cross - self.gram @ theta), 1e-13 * self.total)
        variance = max(squares / loss.rows, loss.data.resolution**2)
        return self._point(lam, RidgeFit(self.problem.centre, theta, df, variance))

    def _point(self, lam: float, fit: RidgeFit) -> PathPoint:
        loss, mean, slopes = self.loss, self.problem.mean, self.terms.slopes(fit.theta)
        if self.box is not None:  # a slope that a bound holds at zero comes back with rounding
            slopes[np.abs(slopes) < 1e-12 * np.abs(slopes).max(initial=0)] = 0
        coef = np.zeros(len(mean))
        coef[self.columns] = slopes
        intercept = fit.level - float(mean @ coef)
        return PathPoint(
            lam, intercept, coef, fit.variance, loss.rows, fit.df, fit.converged, False,
            loss.known_dispersion,
        )  # fmt: skip

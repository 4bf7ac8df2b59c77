"""A family's loss under fixed row weights, and the least squares problem that is like it nearby."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..core.sample import Sample
from ..families.family import Family
from .least_squares import LeastSquares
from .likelihood import Likelihood
from .standardize import StandardizedSample


@dataclass(frozen=True)
class Working:
    """One step of IRLS. Every array has the shape (rows,)."""

    u: np.ndarray  # each row's weight; over the dispersion, if that is known
    response: np.ndarray  # less any offset
    resid: np.ndarray


@dataclass(frozen=True)
class WeightedLoss:
    data: StandardizedSample
    family: Family
    v: np.ndarray  # (rows,), beside the sample's own weights
    dispersion: float = 1.0  # under least squares, the fit itself estimates it
    sensitivity: float = 1.0  # see `LinearFit`
    distinct: float = 1.0  # the share of the rows that are no copy of another

    @cached_property
    def rows(self) -> float:
        return float(self.data.sample.w @ self.v)

    @property
    def known_dispersion(self) -> float | None:
        """The dispersion, or None if each fit estimates it from its own residuals."""
        return None if self.family.least_squares else self.dispersion

    def solver(self, sample: Sample) -> LeastSquares | Likelihood:
        """Return a solver with a coarse path, to pick columns of a `sample` of the same rows."""
        data = replace(self.data, sample=sample, standardize=True)
        if self.family.least_squares:
            solver = LeastSquares(data, self.v * self.distinct)
            solver.per_decade = Likelihood.per_decade
            return solver
        return Likelihood(data, self.family, self.v, self.dispersion)

    def working(self, eta: np.ndarray) -> Working:
        """Take one step of IRLS at the linear predictor `eta`, which includes any offset."""
        sample, eta = self.data.sample, np.where(self.v > 0, eta, 0)
        information, resid = self.family.working(sample.y, eta, self.v > 0)
        u = sample.w * self.v * information / self.dispersion
        return Working(u, eta - sample.predictor(0, None) + resid, resid)

    def quadratic(self, eta: np.ndarray) -> Working:
        """As `working`, but with `least_curvature` in each row, so that terms can compete on it."""
        working, sample = self.working(eta), self.data.sample
        if self.family.least_squares:
            return working
        null, usual = self._without_slopes
        eta = np.where(self.v > 0, eta, null)  # a rejected row may be wild enough to overflow
        u = np.maximum(working.u, usual * least_curvature(eta - null))
        resid = working.resid * working.u / (u + 1e-300)  # so that each row keeps its score
        return Working(u, eta - sample.predictor(0, None) + resid, resid)

    @cached_property
    def _without_slopes(self) -> tuple[np.ndarray, np.ndarray]:
        """That fit's linear predictor, and each row's weight in it."""
        sample = self.data.sample
        null = sample.predictor(self.family.null_intercept(sample, sample.w * self.v), None)
        return null, self.working(null).u


def least_curvature(gaps: np.ndarray) -> np.ndarray:
    """The least share of its curvature that a row keeps, this far from the fit without slopes.

    Rows that are fitted almost without fail have none left, so the columns behind them would look
    uncertain however much they explain (Hauck and Donner 1977). The share falls with the gap, or a
    row that lies far out would fix a slope alone.
    """
    return np.asarray(1.5 / (3 + np.abs(gaps) ** 1.5))

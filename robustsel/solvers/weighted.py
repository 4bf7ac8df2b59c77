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

"""The path of LAD-LASSO, and of any other quantile, under fixed row weights."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np

from .._numba.descent import L1
from ..core.scales import GROSS, m_scale
from .interior_point import solve_with_ridge
from .least_squares import LeastSquares
from .losses import QuantileLoss
from .path import FinalFit, PathPoint, PathSolver, best_by_bic
from .penalties import Penalty
from .simplex import CheckProblem, Simplex
from .standardize import StandardizedSample
from .tall_simplex import TallSimplex, simplex_for

MAX_REWEIGHTINGS = 200


class QuantileSolver(PathSolver):
    """Minimises the mean of twice the check loss, under the weights ``w v``, plus a penalty."""

    loss: QuantileLoss

    def __init__(
        self, data: StandardizedSample, loss: QuantileLoss, v: np.ndarray, factor: np.ndarray
    ):
        self.data, self.loss, self.v, self.factor = data, loss, v, factor
        sample = data.sample
        self.u = sample.w * v / (sample.w @ v)
        self.lead = int(sample.intercept)
        A = np.empty((self.lead + len(factor), len(v)))
        A[: self.lead], A[self.lead :] = 1, sample.X.T
        self.problem = CheckProblem(A, sample.y, *(slope * self.u for slope in loss.slopes))

    def lambda_max(self, penalty: Penalty) -> float:
        held = (penalty.factor > 0) & self.data.sample.varying
        if not (held.any() and self.problem.y.any()):
            return 0.0
        if penalty.l1_ratio == 0:
            return float(1e3 / self.problem.y_size / (self.unit**2 * penalty.factor)[held].min())
        # One gross cell would carry the whole grid above the lambdas at which other slopes enter.
        A = self.problem.A
        gross = max(A.max(), -A.min()) > GROSS
        problem = replace(self.problem, A=A.clip(-GROSS, GROSS)) if gross else self.problem
        simplex = simplex_for(problem)
        simplex.solve(self._with_intercept(np.where(penalty.factor > 0, np.inf, 0)))
        pull = np.abs(simplex.gradient[self.lead :]) / self.unit
        return float(np.max(pull[held] / penalty.factor[held])) / penalty.l1_ratio

    def fit_path(self, penalty: Penalty, lams: Iterable[float]) -> Iterator[PathPoint]:
        simplex, coef = simplex_for(self.problem), np.zeros(len(self.problem.A))
        rows, w, scale = float(self.data.sample.w.sum()), self.data.sample.w, 0.0
        weakest = self._independence / np.max(self.unit * penalty.factor, initial=1e-300)
        for lam in lams:
            coef, df, converged = self._solve(simplex, penalty, lam, coef)
            intercept, slopes = float(coef[: self.lead].sum()), coef[self.lead :]
            l1, l2 = penalty.levels(lam)
            tall = isinstance(simplex, TallSimplex) and not l2
            resid = simplex.resid if tall else self.data.resid(intercept, slopes)
            scale = max(m_scale(resid, w, df + 1, scale if tall else 0), self.data.resolution)
            mean = max(self.loss.mean(resid, scale, self.u), self.data.resolution)
            flat = l1 <= 0.02 * weakest / rows**0.5 and (l2 * scale) ** 0.5 <= 0.03 * weakest
            yield PathPoint(lam, intercept, slopes, mean**2, rows, df, converged, bool(flat))

    def finalize(self, penalty: Penalty, point: PathPoint) -> FinalFit:
        return self.by_residual(point, self.v)

    @cached_property
    def _independence(self) -> float:
        return LeastSquares(self.data).independence

    @cached_property
    def _bend_unit(self) -> float:
        """The size of slope that means to this loss what 1 means to squared loss: 1.25 sigma."""
        lasso = Penalty("lasso", self.factor)
        return 1.25 * self.finalize(lasso, best_by_bic(self, lasso)).scale

    def _with_intercept(self, values: np.ndarray) -> np.ndarray:
        return np.concatenate([np.zeros(self.lead), values])

    def _solve(
        self, simplex: Simplex | TallSimplex, penalty: Penalty, lam: float, coef: np.ndarray
    ) -> tuple[np.ndarray, int, bool]:
        """A concave penalty is replaced by its tangent, until that stays the same."""
        l2, bend = penalty.levels(lam)[1], 1 if penalty.shape == L1 else self._bend_unit
        ridge = self._with_intercept(l2 * penalty.factor * self.unit**2)

        def tangent(coef: np.ndarray) -> np.ndarray:
            return penalty.tangent(np.abs(coef[self.lead :]) * self.unit / bend, lam)

        slope = tangent(coef)
        for _ in range(MAX_REWEIGHTINGS):
            cost = self._with_intercept(slope * self.unit)
            if l2:
                coef, through, converged = solve_with_ridge(self.problem, cost, ridge)
                df = max(through - self.lead, 0)
            else:
                coef, converged = simplex.solve(cost)
                df = int(np.count_nonzero(coef[self.lead :]))
            slope, before = tangent(coef), slope
            if np.abs(slope - before).max(initial=0) <= 1e-6 * lam:
                return coef, df, converged
        return coef, df, False

"""Penalised least squares under fixed row weights."""

from collections.abc import Iterable, Iterator
from functools import cached_property

import numpy as np
from scipy.linalg.lapack import dpstrf

from .._numba.descent import all_moments, descend
from ..core.sample import linear_part
from ..robust.standardize import StandardizedSample
from .group import descend_on_groups, shrunk_share
from .losses import SquaredLoss
from .path import FinalFit, PathPoint, PathSolver
from .penalties import Penalty

_GRAM_COLUMNS = 1_000
_BLOCK_CELLS = 1 << 18
# The largest squared change of the fit in a sweep, relative to the residual variance.
_ROUGH_TOLERANCE, _PATH_TOLERANCE, _FINAL_TOLERANCE = 1e-5, 1e-9, 1e-18
MAX_ROUNDS = 200


class LeastSquares(PathSolver):
    """Minimises ``sum(w v r^2) / (2 sum(w v))`` plus a penalty.

    If the data is to be standardised, that is done under these weights, unless `unit` fixes the
    scale on which each coefficient is penalised. A `rough` path only serves to pick columns.
    """

    loss = SquaredLoss()

    def __init__(
        self,
        data: StandardizedSample,
        v: np.ndarray | None = None,
        unit: np.ndarray | None = None,
        rough: bool = False,
    ):
        sample = data.sample
        X, p = sample.X, sample.X.shape[1]
        self.data, self.rough, self.per_decade = data, rough, 8 if rough else self.per_decade
        weights = sample.w if v is None else sample.w * v
        self.rows = float(weights.sum())
        self.u = weights / self.rows
        self.y_mean = float(self.u @ sample.y) if sample.intercept else 0.0
        self.y = sample.y - self.y_mean
        self.null = float((self.u * self.y) @ self.y)
        self.least_variance = max(1e-13 * self.null, data.resolution**2)  # below it is rounding
        self.mean, self.curvature = np.empty(p), np.empty(p)
        self.A = np.ascontiguousarray(X.T)
        all_moments(self.A, self.u, sample.intercept, self.mean, self.curvature)
        self.cross = self.A @ (self.u * self.y)
        self.gram = p <= _GRAM_COLUMNS and p < np.count_nonzero(weights)
        if self.gram and self.u.min() == self.u.max() and np.all(self.mean**2 <= self.curvature):
            self.A = X.T @ X * self.u[0] - np.outer(self.mean, self.mean)
        elif self.gram:
            self.A = self._gram(X, self.mean)
        else:
            self.inverse_u = 1 / np.where(self.u > 0, self.u, np.inf)
        if unit is None:
            unit = np.sqrt(self.curvature) if data.standardize else data.unit
        self._unit = np.where(unit > 0, unit, 1.0)
        self._spectrum = (b"", np.empty(0))
        # A concave penalty has local optima, and the order of the user's columns must not pick one.
        self.order = np.argsort(
            -np.abs(self.cross) / np.sqrt(self.curvature + 1e-300), kind="stable"
        )

    @property
    def unit(self) -> np.ndarray:
        return self._unit

    @cached_property
    def independence(self) -> float:
        """The smallest share of a column's sd that the others leave unexplained, short of none.

        Nearly collinear columns can matter together while each has only a tiny gradient.
        """
        live = np.flatnonzero(self.curvature > 0)
        if self.rough or not (self.gram and len(live)):
            return 1.0
        sd = np.sqrt(self.curvature[live])
        factor, _, rank, _ = dpstrf(self._active_gram(live) / np.outer(sd, sd), tol=1e-13)
        return float(factor[rank - 1, rank - 1])

    def t_ratios(self, point: PathPoint) -> np.ndarray:
        """Each slope of `point` over its standard error, as if its columns had been given."""
        active, ratios = np.flatnonzero(point.coef), np.zeros(len(point.coef))
        inverse = damped_solve(self._active_gram(active), np.eye(len(active)))
        variance = np.abs(inverse.diagonal()) * point.variance / max(point.rows - point.df - 1, 1)
        ratios[active] = point.coef[active] / np.sqrt(variance)
        return ratios

    def _gram(self, X: np.ndarray, mean: np.ndarray) -> np.ndarray:
        gram, root = np.zeros((len(mean), len(mean))), np.sqrt(self.u)[:, None]
        height = max(_BLOCK_CELLS // max(len(mean), 1), 1_024)
        for start in range(0, len(X), height):
            block = X[start : start + height] - mean
            block *= root[start : start + height]
            gram += block.T @ block
        return gram

    def _active_gram(self, active: np.ndarray) -> np.ndarray:
        if self.gram:
            return self.A[np.ix_(active, active)]
        return self._gram(self.A[active].T, self.mean[active])

    def _state(self, beta: np.ndarray) -> np.ndarray:
        if self.gram:
            return self.cross - self.A @ beta
        return self.u * (self.y + self.mean @ beta - linear_part(self.A.T, beta))

    def _gradient(self, state: np.ndarray) -> np.ndarray:
        return state.copy() if self.gram else self.A @ state

    def _variance(self, beta: np.ndarray, state: np.ndarray) -> float:
        if self.gram:
            variance = self.null - beta @ (self.cross + state)
        else:
            variance = state @ (state * self.inverse_u)
        return max(float(variance), self.least_variance)

    def _start(self, penalty: Penalty) -> np.ndarray:
        """Least squares on the unpenalised columns."""
        beta = np.zeros(len(self.mean))
        free = np.flatnonzero((penalty.factor == 0) & (self.curvature > 0))
        if len(free):
            beta[free] = damped_solve(self._active_gram(free), self.cross[free])
        return beta

    def lambda_max(self, penalty: Penalty) -> float:
        held = (penalty.factor > 0) & (self.curvature > 0)
        if not held.any() or self.null <= self.data.resolution**2:
            return 0.0
        if penalty.l1_ratio == 0:
            return float(1e3 * np.max((self.curvature / self.unit**2)[held] / penalty.factor[held]))
        pull = penalty.pooled(self._gradient(self._state(self._start(penalty))) / self.unit)
        return float(np.max(pull[held] / penalty.factor[held])) / penalty.l1_ratio

    def fit_path(self, penalty: Penalty, lams: Iterable[float]) -> Iterator[PathPoint]:
        beta = self._start(penalty)
        state = self._state(beta)
        gradient = self._gradient(state)
        variance, before = self._variance(beta, state), 0.0
        held = (penalty.factor > 0) & (self.curvature > 0)
        # Lambda is measured against the gradient that noise alone gives the weakest direction.
        weakest = np.min(
            np.sqrt(self.curvature[held]) / (self.unit * penalty.factor)[held], initial=np.inf
        )
        weakest *= self.independence
        tolerance = min(
            _ROUGH_TOLERANCE if self.rough else _PATH_TOLERANCE, 1e-4 * self.independence**2
        )
        for lam in lams:
            screen = penalty.l1_ratio * (max(2 * lam - before, lam / 2) if before else lam)
            tol = tolerance * variance
            converged = self._minimise(penalty, lam, screen, tol, beta, state, gradient)
            point = self._point(penalty, lam, beta, state, converged, float(weakest))
            variance, before = point.variance, lam
            yield point

    def solve(self, penalty: Penalty, lam: float, start: np.ndarray) -> PathPoint:
        """The fit at `lam`, to full precision, from the coefficients `start`."""
        beta = np.where(self.curvature > 0, start, 0.0)
        state = self._state(beta)
        tol = max(_FINAL_TOLERANCE * self._variance(beta, state), 1e-26 * self.null)
        converged = self._minimise(
            penalty, lam, penalty.l1_ratio * lam, tol, beta, state, self._gradient(state)
        )
        return self._point(penalty, lam, beta, state, converged, 0.0)

    def finalize(self, penalty: Penalty, point: PathPoint) -> FinalFit:
        return self.by_residual(self.solve(penalty, point.lam, point.coef), np.ones(len(self.u)))

    def _point(
        self,
        penalty: Penalty,
        lam: float,
        beta: np.ndarray,
        state: np.ndarray,
        converged: bool,
        weakest: float,
    ) -> PathPoint:
        variance = self._variance(beta, state)
        l1, l2 = penalty.levels(lam)
        flat = l1 <= 0.02 * weakest * (variance / self.rows) ** 0.5 and l2 <= 1e-3 * weakest**2
        df = self._ridge_df(penalty, l2, beta) if l2 else int(np.count_nonzero(beta))
        if penalty.groups is not None and df:
            df *= shrunk_share(penalty, l1, beta * self.unit)
        intercept = self.y_mean - float(self.mean @ beta)
        return PathPoint(lam, intercept, beta.copy(), variance, self.rows, df, converged, flat)

    def _ridge_df(self, penalty: Penalty, l2: float, beta: np.ndarray) -> float:
        active = np.flatnonzero((beta != 0) & (penalty.factor > 0))
        if self._spectrum[0] != active.tobytes():
            size = self.unit[active] * np.sqrt(penalty.factor[active])
            if self.gram or len(active) <= len(self.u):
                square = self._active_gram(active) / np.outer(size, size)
            else:
                rows = (self.A[active] - self.mean[active, None]) * np.sqrt(self.u) / size[:, None]
                square = rows.T @ rows
            self._spectrum = (active.tobytes(), np.maximum(np.linalg.eigvalsh(square), 0))
        values = self._spectrum[1]
        return float(np.count_nonzero(beta) - len(active) + (values / (values + l2)).sum())

    def _minimise(
        self,
        penalty: Penalty,
        lam: float,
        screen: float,
        tol: float,
        beta: np.ndarray,
        state: np.ndarray,
        gradient: np.ndarray,
    ) -> bool:
        """Coordinate descent in rounds, with an exact step whenever a round does not converge."""
        l1, l2 = penalty.levels(lam)
        if penalty.groups is not None and l1:
            return self._minimise_groups(penalty, lam, tol, beta, state)
        for _ in range(MAX_ROUNDS):
            size = int(np.count_nonzero(beta))
            sweeps = int(min(max(size, 100), 2e9 // ((size + 1) * len(state) + 1) + 3))
            if descend(
                self.A, self.gram, self.u, self.data.sample.intercept, self.mean, self.curvature,
                self.unit, penalty.factor, state, gradient, beta, self.order,
                l1, l2, float(screen), penalty.shape, float(tol), sweeps,
            ):  # fmt: skip
                return True
            self._newton(penalty, lam, beta, state)
        return False

    def _minimise_groups(
        self, penalty: Penalty, lam: float, tol: float, beta: np.ndarray, state: np.ndarray
    ) -> bool:
        """Solve on the groups that are active or want to be, until no other group does."""
        working, converged = np.zeros(len(beta), bool), True
        for _ in range(MAX_ROUNDS):
            pull = np.where(self.curvature > 0, self._gradient(state), 0) / self.unit
            wanted = penalty.pooled(pull) > penalty.levels(lam)[0] * penalty.factor
            wanted |= penalty.pooled(beta) > 0
            if converged and not (wanted & ~working).any():
                return True
            working |= wanted
            columns = np.flatnonzero(working)
            unit = np.where(self.curvature[columns] > 0, self.unit[columns], np.inf)
            gram, theta = (
                self._active_gram(columns) / np.outer(unit, unit),
                (beta * self.unit)[columns],
            )
            converged = descend_on_groups(
                gram, pull[columns], theta, penalty.columns(columns), lam, tol
            )
            beta[columns] = theta / unit
            state[:] = self._state(beta)
        return False

    def _newton(self, penalty: Penalty, lam: float, beta: np.ndarray, state: np.ndarray) -> None:
        """Solve on the active columns, where correlation makes coordinate descent crawl."""
        active = np.flatnonzero(beta)
        if not 0 < len(active) <= _GRAM_COLUMNS:
            return
        b, unit, own = beta[active], self.unit[active], penalty.columns(active)
        ridge = penalty.levels(lam)[1] * own.factor * unit**2
        threshold = own.tangent(np.abs(b) * unit, lam) * unit
        hessian = self._active_gram(active) + np.diag(ridge)
        slope = state[active] if self.gram else self.A[active] @ state
        slope = slope - ridge * b - threshold * np.sign(b)
        live = np.arange(len(b))
        for _ in range(40):
            move = damped_solve(hessian[np.ix_(live, live)], slope[live])
            # Stop where the first penalised coefficient reaches zero, and go on without it.
            crossing = np.where(threshold[live] > 0, -move / b[live], 0)
            first = int(crossing.argmax())
            move /= max(crossing[first], 1)
            b[live] += move
            slope -= hessian[:, live] @ move
            if crossing[first] < 1:
                break
            b[live[first]] = 0
            live = np.delete(live, first)
            if not len(live):
                break
        beta[active] = b
        state[:] = self._state(beta)


def damped_solve(hessian: np.ndarray, slope: np.ndarray) -> np.ndarray:
    """The Newton step, damped just enough to exist when columns are collinear."""
    return np.linalg.solve(hessian + np.diag(1e-12 * np.diag(hessian) + 1e-300), slope)

"""Penalised least squares under fixed row weights."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from math import log

import numpy as np

from .._numba.descent import descend
from .losses import SquaredLoss
from .path import FinalFit, PathPoint, PathSolver, is_flat
from .penalties import HOLDS_ALL, Penalty
from .quadratic import Quadratic, damped_solve
from .standardize import StandardizedSample

# The largest squared change of the fit in a sweep, relative to the residual variance.
_ROUGH_TOLERANCE, _PATH_TOLERANCE, _FINAL_TOLERANCE = 1e-5, 1e-9, 1e-18
_TRACED_CELLS = 200_000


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
        self.data, self.rough, self.per_decade = data, rough, 5 if rough else self.per_decade
        weights = sample.w if v is None else sample.w * v
        self.rows = float(weights.sum())
        self.u = u = weights / self.rows
        self.y_mean = float(u @ sample.y) if sample.intercept else 0.0
        y = sample.y - self.y_mean
        self.null = float((u * y) @ y)
        # Below this is rounding.
        self.least_variance = float(max(1e-13 * self.null, data.resolution**2))
        unit = data.unit if unit is None and not data.standardize else unit
        self.squares = Quadratic(sample.matrix, u, sample.intercept, unit)
        self.cross = sample.matrix.transposed_times(u * y)
        self.at_zero = self.cross if self.squares.gram else u * y
        if not self.squares.gram:
            self.inverse_u = 1 / np.where(u > 0, u, np.inf)
        self.order = self.squares.by_pull(self.cross)

    @property
    def unit(self) -> np.ndarray:
        return self.squares.unit

    @cached_property
    def independence(self) -> float:
        return 1.0 if self.rough else self.squares.independence(self.order)

    def _variance(self, beta: np.ndarray, state: np.ndarray) -> float:
        if self.squares.gram:
            variance = self.null - beta @ (self.cross + state)
        else:
            variance = state @ (state * self.inverse_u)
        return max(float(variance), self.least_variance)

    @cached_property
    def _full_fit(self) -> tuple[float, np.ndarray]:
        """The variance that a fit of all columns leaves, and what each one alone explains."""
        explained, gains = self.squares.joint_gains(self.cross)
        return max(self.null - explained, self.least_variance), gains

    def least_misfit(self) -> float:
        return max(self.rows, 2.0) * log(self._full_fit[0]) if self.squares.gram else -np.inf

    def joint_scores(self, point: PathPoint) -> np.ndarray:
        if not self.squares.gram:
            if self.rough:
                return super().joint_scores(point)
            gradient = self.squares.gradient(self.squares.moved(self.at_zero, point.coef))
            return self.rows * self.squares.pair_gains(gradient) / point.variance
        variance, gains = self._full_fit
        return max(self.rows - len(gains) - 1, 0) * gains / max(variance, 1e-300)

    def _start(self, penalty: Penalty) -> np.ndarray:
        """Fit the unpenalised columns by least squares."""
        beta = np.zeros(len(self.cross))
        if penalty.bounds is not None:
            return self.solve(penalty, HOLDS_ALL, beta).coef
        free = np.flatnonzero((penalty.factor == 0) & (self.squares.curvature > 0))
        if len(free):
            beta[free] = damped_solve(self.squares.gram_of(free), self.cross[free])
        return beta

    def lambda_max(self, penalty: Penalty) -> float:
        if self.null <= self.data.resolution**2:
            return 0.0
        beta, squares = self._start(penalty), self.squares
        return squares.lambda_max(
            penalty, beta, squares.gradient(squares.moved(self.at_zero, beta))
        )

    def fit_path(self, penalty: Penalty, lams: Iterable[float]) -> Iterator[PathPoint]:
        beta, squares = self._start(penalty), self.squares
        state = squares.moved(self.at_zero, beta)
        gradient = squares.gradient(state)
        variance = self._variance(beta, state)
        weakest = squares.weakest(penalty) * self.independence
        tolerance = min(
            _ROUGH_TOLERANCE if self.rough else _PATH_TOLERANCE, 1e-4 * self.independence**2
        )
        lams, done = np.array([0.0, *lams]), 0
        # Small problems take many lambdas in one call. The caller may not want them all.
        plain = penalty.l1_ratio == 1 and penalty.groups is None and squares.A.size < _TRACED_CELLS
        plain = plain and not squares.sparse
        stride = (
            min(_TRACED_CELLS // (2 * squares.A.size + 1) + 1, 2 * self.per_decade) if plain else 0
        )
        while done < len(lams) - 1:
            if plain:
                batch, sweeps = lams[done + 1 :][:stride], max(int(np.count_nonzero(beta)), 100)
                found, screen = np.empty((len(batch), len(beta) + 2)), _screen(*lams[done:][:2])
                count = descend(
                    *squares.arguments(penalty), state, gradient, beta, self.order, batch, 0.0,
                    screen, penalty.shape, tolerance, sweeps, variance, self.least_variance, found,
                )  # fmt: skip
                yield from self._points(penalty, batch, found[:count], weakest)
                variance, done = float(found[count - 1, 0]) if count else variance, done + count
                if count == len(batch):
                    continue
                squares.newton(penalty, lams[done + 1], beta, state)
            before, lam = lams[done : done + 2].tolist()
            screen = penalty.l1_ratio * _screen(before, lam)
            converged = squares.minimise(
                penalty, lam, screen, tolerance * variance, self.order, beta, state, gradient
            )
            point = self._point(penalty, lam, beta, state, converged, weakest)
            variance, done = point.variance, done + 1
            yield point

    def _points(
        self, penalty: Penalty, lams: np.ndarray, found: np.ndarray, weakest: float
    ) -> Iterator[PathPoint]:
        coefs, rows = found[:, 2:], self.rows
        intercepts = (self.y_mean - coefs @ self.squares.mean).tolist()
        for lam, a, b, (variance, df) in zip(
            lams.tolist(), intercepts, coefs, found[:, :2].tolist()
        ):
            flat = is_flat(penalty, lam, weakest, variance / rows)
            yield PathPoint(lam, a, b, variance, rows, int(df), True, flat)

    def solve(self, penalty: Penalty, lam: float, start: np.ndarray) -> PathPoint:
        """Fit at `lam` to full precision, starting from the coefficients `start`."""
        squares = self.squares
        beta = np.where(squares.curvature > 0, start.clip(*penalty.box), 0.0)
        state = squares.moved(self.at_zero, beta)
        tol = max(_FINAL_TOLERANCE * self._variance(beta, state), 1e-26 * self.null)
        screen, gradient = penalty.l1_ratio * lam, squares.gradient(state)
        converged = squares.minimise(penalty, lam, screen, tol, self.order, beta, state, gradient)
        return self._point(penalty, lam, beta, state, converged, 0.0)

    def polished(self, penalty: Penalty, point: PathPoint) -> PathPoint:
        """Refit `point` to full precision."""
        return self.solve(penalty, point.lam, point.coef)

    def finalize(self, penalty: Penalty, point: PathPoint) -> FinalFit:
        return self.conclude(self.polished(penalty, point))

    def conclude(self, point: PathPoint) -> FinalFit:
        return self.by_residual(point, np.ones(len(self.u)))

    def _point(
        self,
        penalty: Penalty,
        lam: float,
        beta: np.ndarray,
        state: np.ndarray,
        converged: bool,
        weakest: float,
    ) -> PathPoint:
        variance, df = self._variance(beta, state), self.squares.df(penalty, lam, beta)
        flat = is_flat(penalty, lam, weakest, variance / self.rows)
        intercept = self.y_mean - float(self.squares.mean @ beta)
        return PathPoint(lam, intercept, beta.copy(), variance, self.rows, df, converged, flat)


def _screen(before: float, lam: float) -> float:
    """The strong rule: a column whose gradient was below this is unlikely to enter at `lam`."""
    return float(max(2 * lam - before, lam / 2) if before else lam)
